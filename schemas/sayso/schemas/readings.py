"""What is measured of a running service."""

from datetime import datetime
from typing import Literal, get_args

import msgspec

from sayso.schemas.outcomes import Outcome, Reason

FarMethod = Literal["same_phrase", "voice_only", "feedback"]
FAR_METHODS: tuple[FarMethod, ...] = get_args(FarMethod)


class Rate(msgspec.Struct, frozen=True):
    """A share of `trials`, with one-sided 95% bounds."""

    value: float
    low: float
    high: float
    trials: int


class Twins(msgspec.Struct, frozen=True):
    """Two enrolments that may be one person. Once that has shown twice, they are `left_out` of the FAR."""

    speakers: tuple[str, str]
    trials: int
    accepted: int
    score: float
    left_out: bool


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """One engine's live error rates, at the threshold in force: the calibrated one plus the guard's `tightening`."""

    engine: str
    calibration: str
    at: float
    target: float
    threshold: float
    tightening: float = 0
    far: dict[FarMethod, Rate] = {}
    frr: Rate | None = None
    twins: list[Twins] = []


class Count(msgspec.Struct, frozen=True):
    outcome: Outcome
    reason: Reason | None
    count: int


class Slice(msgspec.Struct, frozen=True):
    """The verifications settled in one stretch of time. Latency runs from the last audio to the stored decision."""

    start: datetime
    outcomes: dict[Outcome, int]
    median_s: float | None
    p99_s: float | None


class Overview(msgspec.Struct, frozen=True, kw_only=True):
    """The last `window_s` seconds over all gateways, or if `partial`, the newest 20,000 verifications in them.

    `lag` is the messages that wait for each stage, and `live_calls` the tries that are being listened to or scored.
    """

    window_s: int
    slice_s: int
    slices: list[Slice]
    counts: list[Count]
    median_s: float | None
    p99_s: float | None
    live_calls: int
    partial: bool = False
    readings: list[Reading]
    lag: dict[str, int] = {}
