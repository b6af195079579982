"""Adding up the tries in one call."""

from collections.abc import Sequence
from typing import NamedTuple

from sayso.schemas.outcomes import Verdict

MAX_TRIES = 3


class Judgement(NamedTuple):
    """`weight` is what this try alone says of the voice; the call's later tries add to it."""

    verdict: Verdict
    weight: float | None


def accumulate(weights: Sequence[float], correlation: float) -> float:
    """The log-likelihood ratio of several tries. They share a line and a day, so n of them count as fewer than n.

    A weight that repeats exactly comes from the very same samples, as in a retried request, and adds nothing.
    """
    distinct = set(weights)
    return sum(distinct) / (1 + (len(distinct) - 1) * correlation)
