"""The live false-accept rate, from shadow trials, and the threshold that would bring it back to its target.

Each ordered pair of speakers counts once, however often it was tried. So a frequent caller weighs no more than
anybody else, and the interval is as wide as the number of pairs warrants, not the number of trials.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from scipy.special import betaincinv

from sayso.schemas.readings import Rate, Twins

_CONFIDENCE = 0.95
_LIKE_THE_OWNER = -2.5  # an impostor who gets in does so narrowly, far below the score on his own template
_STEP = 0.1
_SLACK = 0.5  # or the threshold would move, and be audited, with every turn of the window


class Pair(NamedTuple):
    """A pair with at least one false accept. `scores` and `own` are for those of its `trials` that were accepted."""

    caller: str
    other: str
    trials: int
    scores: list[float]
    own: list[float]


def rate(errors: float, units: int, trials: int) -> Rate:
    """Clopper and Pearson's bounds on `errors` out of `units` independent ones."""
    low = betaincinv(errors, units - errors + 1, 1 - _CONFIDENCE) if errors > 0 else 0
    high = betaincinv(errors + 1, units - errors, _CONFIDENCE) if errors < units else 1
    return Rate(errors / units, float(low), float(high), trials)


def twins(accepted: Sequence[Pair]) -> list[Twins]:
    """Pairs where one's calls mostly score on the other's template about as well as on their own."""
    either_way: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    for pair in accepted:
        either_way[min(pair[:2]), max(pair[:2])].append(pair)
    found = []
    for speakers, pairs in either_way.items():
        trials, scores = sum(pair.trials for pair in pairs), [score for pair in pairs for score in pair.scores]
        shortfall = fmean(scores) - fmean(own for pair in pairs for own in pair.own)
        if 2 * len(scores) >= trials and shortfall > _LIKE_THE_OWNER:
            found.append(Twins(speakers, trials, len(scores), fmean(scores), left_out=len(scores) > 1))
    return sorted(found, key=lambda pair: (-pair.accepted, -pair.score))


class Shadows:
    """One window's trials by one method: so many `pairs` and `trials` in all, among them those `accepted`."""

    def __init__(self, pairs: int, trials: int, accepted: Sequence[Pair]) -> None:
        self.twins = twins(accepted)
        same_person = {frozenset(pair.speakers) for pair in self.twins if pair.left_out}
        kept = [pair for pair in accepted if frozenset(pair[:2]) not in same_person]
        self._pairs = pairs - len(accepted) + len(kept)
        self._trials = trials - sum(pair.trials for pair in accepted) + sum(pair.trials for pair in kept)
        self._weights = sorted(((score, 1 / pair.trials) for pair in kept for score in pair.scores), reverse=True)

    def far(self, threshold: float) -> Rate | None:
        errors = sum(weight for score, weight in self._weights if score >= threshold)
        return rate(min(errors, self._pairs), self._pairs, self._trials) if self._pairs else None

    def tightening(self, calibrated: float, target: float, present: float, most: float) -> float:
        """It starts when the rate at the calibrated threshold is clearly too high, and ends when it is not high.

        It rises at once. It falls only on enough trials to show the target, so a quiet day does not undo it.
        """
        unguarded = self.far(calibrated)
        if not present and (unguarded is None or unguarded.low <= target):
            return 0
        needed = self._needed(calibrated, target)
        may_fall = self._trials * target >= 1 and (not needed or needed <= present - _SLACK)
        return min(most, needed if may_fall else max(needed, present))

    def _needed(self, calibrated: float, target: float) -> float:
        errors = 0.0
        for score, weight in self._weights:
            errors += weight
            if errors > target * self._pairs:
                return max(0, round(((score - calibrated) // _STEP + 1) * _STEP, 1))
        return 0
