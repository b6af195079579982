"""What a load test found."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Self

import msgspec
import numpy as np

from sayso.load.callers import Call
from sayso.load.usage import Usage
from sayso.schemas.outcomes import Decision, Reason

_CHEAP = (Reason.REPLAY, Reason.WATCHLIST)
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}


class Process(msgspec.Struct, frozen=True):
    role: str
    cpu_ms_per_call: float
    resident_mb: float
    growth_mb: float


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Latency and CPU are over the calls that were really scored. Calls held are counted once the first can end.

    `sender_late_ms` is the 99th percentile of how far the load generator itself fell behind real time.
    """

    calls: int
    scored_share: float
    refused: int
    lost: int
    duplicated: int
    held_mean: float
    held_peak: int
    decisions_per_s: float
    latency_ms: dict[str, float]
    silence_wait_ms: float
    sender_late_ms: float
    outcomes: dict[str, int]
    processes: list[Process]

    @classmethod
    def of(cls, calls: Sequence[Call], before: dict[str, Usage], after: dict[str, Usage]) -> Self:
        scored = [call for call in calls if _scored(call)]
        latencies = [1000 * call.latency_s for call in scored if call.latency_s is not None]
        answers = [answer for call in calls for answer in call.answers]
        first, last = min(call.began_at for call in calls), max(call.began_at for call in calls)
        full = first + min(max(call.planned.recording.seconds for call in calls), (last - first) / 2)
        moments = np.linspace(full, last, 1000)
        began, ended = (np.sort([getattr(call, edge) for call in calls]) for edge in ("began_at", "ended_at"))
        held = np.searchsorted(began, moments, "right") - np.searchsorted(ended, moments)
        decided = sum(full <= (call.decided_at or 0) <= last for call in calls)
        return cls(
            calls=len(calls),
            scored_share=round(len(scored) / len(calls), 4),
            refused=sum(call.refused for call in calls),
            lost=sum(not call.answers and not call.refused for call in calls),
            duplicated=len(answers) - len({answer.attempt_id for answer in answers}),
            held_mean=round(float(held.mean()), 1),
            held_peak=int(held.max()),
            decisions_per_s=round(decided / (last - full), 1) if last > full else 0,
            latency_ms={name: _percentile(latencies, share) for name, share in _PERCENTILES.items() if latencies},
            silence_wait_ms=round(1000 * fmean(call.planned.recording.wait_s for call in calls)),
            sender_late_ms=_percentile([1000 * call.late_s for call in calls], 99),
            outcomes=dict(Counter(str(answer.reason or "accept") for answer in answers).most_common()),
            processes=[
                Process(
                    now.role,
                    round(1000 * (now.cpu_s - before[address].cpu_s) / max(1, len(scored)), 2),
                    round(now.resident_bytes / 1e6),
                    round((now.resident_bytes - before[address].resident_bytes) / 1e6, 1),
                )
                for address, now in after.items()
                if address in before
            ],
        )

    def __str__(self) -> str:
        latency = ", ".join(f"{name} {value:g} ms" for name, value in self.latency_ms.items())
        lines = [
            f"calls       {self.calls}: {self.scored_share:.1%} scored, {self.refused} refused at the door, "
            f"{self.lost} lost, {self.duplicated} duplicated",
            f"held        {self.held_mean:g} at once, {self.held_peak} at the peak",
            f"decisions   {self.decisions_per_s:g} a second: "
            + ", ".join(f"{n} {k}" for k, n in self.outcomes.items()),
            f"latency     {latency or 'no call was scored'}",
            f"            after a wait for silence of {self.silence_wait_ms:g} ms",
            f"sender      {self.sender_late_ms:g} ms behind real time at p99",
        ]
        for one in self.processes:
            memory = f"{one.resident_mb:g} MB ({one.growth_mb:+g})"
            lines.append(f"{one.role:<12}{one.cpu_ms_per_call:g} ms of CPU a call, {memory}")
        return "\n".join(lines)


def _scored(call: Call) -> bool:
    return any(isinstance(one, Decision) and one.score is not None and one.reason not in _CHEAP for one in call.answers)


def _percentile(values: Sequence[float], share: float) -> float:
    return round(float(np.percentile(values, share, method="higher")), 1)
