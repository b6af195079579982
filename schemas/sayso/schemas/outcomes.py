"""What Sayso answers."""

from enum import StrEnum
from typing import Self

import msgspec


class Outcome(StrEnum):
    ACCEPT = "accept"
    RETRY = "retry"
    REJECT = "reject"
    UNAVAILABLE = "unavailable"


class Reason(StrEnum):
    """Why a caller was not accepted. Each reason belongs to one outcome."""

    outcome: Outcome

    def __new__(cls, name: str, outcome: Outcome = Outcome.UNAVAILABLE) -> Self:
        reason = str.__new__(cls, name)
        reason._value_, reason.outcome = name, outcome
        return reason

    INCONCLUSIVE = "inconclusive", Outcome.RETRY
    NO_SPEECH = "no_speech", Outcome.RETRY
    TOO_SHORT = "too_short", Outcome.RETRY
    TOO_LONG = "too_long", Outcome.RETRY
    TOO_NOISY = "too_noisy", Outcome.RETRY
    CLIPPED = "clipped", Outcome.RETRY
    MORE_TAKES = "more_takes", Outcome.RETRY
    UNKNOWN = "unknown", Outcome.REJECT
    VOICE_MISMATCH = "voice_mismatch", Outcome.REJECT
    WRONG_PHRASE = "wrong_phrase", Outcome.REJECT
    REPLAY = "replay", Outcome.REJECT
    WATCHLIST = "watchlist", Outcome.REJECT
    FACTOR_FAILED = "factor_failed", Outcome.REJECT
    FACTOR_MISSING = "factor_missing"
    NOT_ENROLLED = "not_enrolled"
    ALREADY_ENROLLED = "already_enrolled"
    OPTED_OUT = "opted_out"
    EXPIRED = "expired"
    LOCKED = "locked"
    HUNG_UP = "hung_up"
    ENGINE_MISMATCH = "engine_mismatch"
    TIMEOUT = "timeout"
    ERROR = "error"


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """An engine's judgement of one try. `score` is a natural-log likelihood ratio; None where nothing was compared."""

    outcome: Outcome
    reason: Reason | None
    score: float | None = None
    threshold: float | None = None
    speech_start_s: float | None = None
    speech_end_s: float | None = None

    @classmethod
    def refusal(cls, reason: Reason) -> "Verdict":
        return Verdict(outcome=reason.outcome, reason=reason)

    def overruled(self, reason: Reason) -> Self:
        """The same measurements, with another answer."""
        return msgspec.structs.replace(self, outcome=reason.outcome, reason=reason)

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.ACCEPT


class Decision(Verdict, frozen=True, kw_only=True, tag="decision"):
    """The verdict on one attempt at verification."""

    speaker: str
    engine: str
    attempt_id: str
    call_id: str


class Match(msgspec.Struct, frozen=True):
    speaker: str
    score: float


class Identification(Verdict, frozen=True, kw_only=True, tag="identification"):
    """Who is speaking. Unless `speaker` passed the threshold it is null, and the best `matches` are not told."""

    speaker: str | None = None
    matches: tuple[Match, ...] = ()
    engine: str
    attempt_id: str


_TAKE_FAULTS = {
    Reason.NO_SPEECH: "holds no speech",
    Reason.TOO_SHORT: "is too short",
    Reason.TOO_LONG: "is too long",
    Reason.TOO_NOISY: "is too noisy",
    Reason.CLIPPED: "is clipped",
    Reason.VOICE_MISMATCH: "does not sound like the same person as the other takes",
    Reason.WRONG_PHRASE: "is not the same phrase as the other takes",
    Reason.REPLAY: "is a copy of an earlier take",
}


class TakeProblem(msgspec.Struct, frozen=True):
    """Why one enrolment take, counted from 1, must be spoken again."""

    take: int
    reason: Reason

    def __str__(self) -> str:
        return f"take {self.take} {_TAKE_FAULTS[self.reason]} ({self.reason})"


class Enrolment(msgspec.Struct, frozen=True, kw_only=True, tag="enrolment"):
    """The answer to an enrolment. Unless `enrolled`, any earlier template stands and `reason` says why.

    Take by take, the reason is `more_takes` until `takes_needed` more good ones have come.
    """

    enrolled: bool
    reason: Reason | None
    problems: tuple[TakeProblem, ...] = ()
    takes_needed: int = 0
    speaker: str
    engine: str
    attempt_id: str


Answer = Decision | Enrolment | Identification


def outcome_of(answer: Answer) -> Outcome:
    return answer.reason.outcome if answer.reason else Outcome.ACCEPT
