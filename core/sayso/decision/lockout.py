"""How many guesses a claimed identity gets."""

from sayso.schemas.outcomes import Outcome, Reason, Verdict

MAX_FAILURES = 5
_FIRST_LOCK_S = 300
_LONGEST_LOCK_S = 86_400


def is_failure(verdict: Verdict) -> bool:
    """Audio too poor to be accepted whoever spoke is no guess, and costs the customer nothing."""
    return verdict.outcome is Outcome.REJECT or verdict.reason is Reason.INCONCLUSIVE


def locked_until(failures: int, failed_at: float | None) -> float:
    """The lock starts at the fifth failure in a row, and doubles with each one after."""
    if failed_at is None or failures < MAX_FAILURES:
        return 0
    return failed_at + min(_LONGEST_LOCK_S, _FIRST_LOCK_S << min(failures - MAX_FAILURES, 16))


def tries_left(failures: int, failed_at: float | None, now: float) -> int:
    return 0 if now < locked_until(failures, failed_at) else max(1, MAX_FAILURES - failures)
