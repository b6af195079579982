"""Error rates, and intervals that allow for the same people appearing in many trials."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sayso.evaluation.folder import Trial
from sayso.schemas.arrays import Floats, Mask

_FALSE_ACCEPT_WEIGHT = 9.9  # NIST's costs: a miss 10, a false accept 1, a target prior of 0.01


class Curve(NamedTuple):
    """The share of targets below each threshold, and of the others at or above it."""

    thresholds: Floats
    misses: Floats
    false_accepts: Floats

    @property
    def eer(self) -> float:
        return float(np.maximum(self.misses, self.false_accepts).min())

    @property
    def eer_threshold(self) -> float:
        """Where the two rates are nearest to equal."""
        return float(self.thresholds[np.abs(self.misses - self.false_accepts).argmin()])

    @property
    def oer_threshold(self) -> float:
        """Where their sum is least: Orság's optimal error rate."""
        return float(self.thresholds[(self.misses + self.false_accepts).argmin()])

    @property
    def min_dcf(self) -> float:
        return float((self.misses + _FALSE_ACCEPT_WEIGHT * self.false_accepts).min())


class Ranking:
    """Scores sorted once, for any number of curves. A trial with no score ranks lowest: refusing is never free."""

    def __init__(self, scores: Floats) -> None:
        thresholds, self._ranks = np.unique(np.where(np.isfinite(scores), scores, -np.inf), return_inverse=True)
        self._thresholds = np.append(thresholds, np.inf)

    def curve(self, targets: Floats | Mask, others: Floats | Mask) -> Curve:
        """`targets` and `others` say how many times each trial counts on that side."""
        below = [np.append(0, np.bincount(self._ranks, counts).cumsum()) / counts.sum() for counts in (targets, others)]
        return Curve(self._thresholds, below[0], 1 - below[1])


def resample_people(trials: Sequence[Trial], rounds: int = 300) -> Iterator[Floats]:
    """Bootstrap weights for the trials: people are drawn again, both as the one claimed and as the caller."""
    names, numbers = np.unique([(trial.person, trial.caller) for trial in trials], return_inverse=True)
    person, caller = numbers.reshape(-1, 2).T
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        counts = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names)).astype(float)
        yield counts[person] * np.where(person == caller, 1, counts[caller])


class Estimate(NamedTuple):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, resampled: Sequence[float]) -> "Estimate":
        low, high = np.percentile(resampled or [value], [2.5, 97.5], method="nearest")
        return cls(value, float(low), float(high))
