"""Fitting a `Calibration` to labelled trials.

The threshold comes from held-out scores: each source, or each fifth of the people, is scored by a fusion that was
fitted without it. The fusion that is kept has seen them all.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import binom

from sayso.decision.calibration import Calibration, Linear, Ratios, term_value
from sayso.decision.gates import quality_fault
from sayso.decision.tries import MAX_TRIES
from sayso.engines.matcher import Terms
from sayso.evaluation.folder import Kind, Trial
from sayso.evaluation.rates import Ranking
from sayso.evaluation.scoring import Results, scores_of
from sayso.schemas.arrays import Floats, Mask
from sayso.schemas.errors import BadInputError
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Evidence

Aim = float | Literal["eer", "oer"]

_CONFIDENCE = 0.95
_FOLDS = 5
_FEWEST_PEOPLE = 10
_FEWEST_TRIALS = 50  # of a kind, to fit a part of the fusion on it
_PULL = 2.0  # towards the starting weights, in trials
_OTHER_PHRASES = (Kind.WRONG_PHRASE, Kind.NEAR_PHRASE)


@dataclass(frozen=True)
class Scored:
    """The trials whose audio was good enough to decide on. `calls` groups their indices into calls."""

    trials: list[Trial]
    evidence: list[Evidence]
    calls: list[list[int]]

    @classmethod
    def of(cls, folders: Sequence[Results], without_source: str | None = None) -> "Scored":
        trials, evidence = list[Trial](), list[Evidence]()
        tries: dict[object, list[int]] = defaultdict(list)
        for results in folders:
            for trial, found in zip(results.folder.trials, results.evidence, strict=True):
                if trial.kind is None:
                    raise BadInputError(f"{results.folder.path / 'trials.csv'} needs a kind column to calibrate on")
                if isinstance(found, Reason) or quality_fault(found.quality, min_speech_s=0):
                    continue
                if trial.source != without_source:
                    tries[results.folder.path, trial.speaker, trial.call, trial.kind].append(len(trials))
                    trials.append(trial)
                    evidence.append(found)
        calls = [made[first : first + MAX_TRIES] for made in tries.values() for first in range(0, len(made), MAX_TRIES)]
        return cls(trials, evidence, calls)

    def where(self, *kinds: Kind) -> Mask:
        return np.array([trial.kind in kinds for trial in self.trials], bool)

    def calls_of(self, kind: Kind) -> list[list[int]]:
        return [call for call in self.calls if self.trials[call[0]].kind is kind]


@dataclass(frozen=True)
class Fit:
    """`accepted` gives, by held-out scores, how many calls of a kind were accepted and how many there were."""

    calibration: Calibration
    accepted: dict[Kind, tuple[int, int]]


def fit(scored: Scored, start: Calibration, terms: Terms, far: Aim, margin: float = 0) -> Fit:
    """Refit from `start`, for the share `far` of impostors' calls accepted; `margin` is added to the threshold.

    With `eer` or `oer`, the threshold is at that point of the single tries' errors, and the share is what follows.
    """
    _check_enough(scored)
    allowed = 0 if isinstance(far, str) else _false_accepts_allowed(scored, far)
    fusion, groups = _Fusion(scored, start, terms), _groups(scored.trials)
    held_out = {str(group): fusion.fit(groups != group) for group in np.unique(groups)}
    ratios = [held_out[group].weigh(found) for group, found in zip(groups, scored.evidence, strict=True)]

    # Trials that look like tries may be separate calls, which are less alike; so the correlation never falls.
    correlation, spread = _between_tries(scored, np.array([one.voice for one in ratios])) or (0, start.spread)
    final = replace(fusion.fit(np.ones(len(groups), bool)), spread=spread)
    final = replace(final, correlation=max(correlation, start.correlation))
    calls = {kind: _three_tries(scored.calls_of(kind), ratios, spread) for kind in Kind if scored.where(kind).any()}

    never_accepting = replace(final, threshold=math.inf)
    if isinstance(far, str):
        scores = scores_of([never_accepting.judge(one, min_speech_s=0).verdict for one in ratios])
        curve = Ranking(scores).curve(scored.where(Kind.TARGET), scored.where(Kind.IMPOSTOR))
        threshold = curve.eer_threshold if far == "eer" else curve.oer_threshold
    else:
        reached = sorted(_highest_score(never_accepting, call) for call in calls[Kind.IMPOSTOR])
        threshold = math.nextafter(reached[-1 - allowed], math.inf)
    final = replace(final, threshold=threshold + margin)
    accepted = {
        kind: (sum(any(verdict.accepted for verdict in final.play(call)) for call in made), len(made))
        for kind, made in calls.items()
    }
    admitted, impostors = accepted[Kind.IMPOSTOR]
    return Fit(replace(final, far=admitted / impostors if isinstance(far, str) else far), accepted)


def _check_enough(scored: Scored) -> None:
    people, targets = len({trial.person for trial in scored.trials}), int(scored.where(Kind.TARGET).sum())
    if people < _FEWEST_PEOPLE or targets < _FEWEST_TRIALS:
        raise BadInputError(
            f"too few trials: calibration needs {_FEWEST_PEOPLE} people and {_FEWEST_TRIALS} target trials, "
            f"and there are {people} and {targets}"
        )
    if (impostors := int(scored.where(Kind.IMPOSTOR).sum())) < _FEWEST_TRIALS:
        raise BadInputError(
            f"too few trials: calibration needs {_FEWEST_TRIALS} impostor trials, and there are {impostors}"
        )


def _false_accepts_allowed(scored: Scored, far: float) -> int:
    """The most that would still show, with 95% confidence, that the true rate is under `far`."""
    if not 0 < far <= 0.5:
        raise BadInputError("the false-accept rate must be above 0 and at most 0.5; 0.001 is one in a thousand")
    calls = len(scored.calls_of(Kind.IMPOSTOR))
    allowed = int(binom.ppf(1 - _CONFIDENCE, calls, far)) - 1 if calls else -1
    if allowed < 0:
        needed = math.ceil(math.log(1 - _CONFIDENCE) / math.log1p(-far))
        lowest = f"; these support about {min(1, 3 / calls):.2g} at the lowest" if calls else ""
        raise BadInputError(
            f"too few trials: a false-accept rate of {far:g} needs {needed} impostor calls, "
            f"and there are {calls}{lowest}"
        )
    return allowed


def _groups(trials: Sequence[Trial]) -> np.typing.NDArray[np.str_]:
    sources = np.array([trial.source for trial in trials])
    if np.unique(sources, return_counts=True)[1].max() <= 0.8 * len(trials):
        return sources
    return (np.unique([trial.person for trial in trials], return_inverse=True)[1] % _FOLDS).astype(str)


class _Fusion:
    def __init__(self, scored: Scored, start: Calibration, terms: Terms) -> None:
        targets, impostors, phrases = (
            scored.where(Kind.TARGET),
            scored.where(Kind.IMPOSTOR),
            scored.where(*_OTHER_PHRASES),
        )
        self._start = start
        self._sides = {"voice": (targets, impostors), "phrase": (targets, phrases), "blame": (phrases, impostors)}
        self._terms: dict[str, tuple[str, ...]] = terms._asdict()
        self._values = {
            term: np.array([term_value(term, found.measures) for found in scored.evidence])
            for term in set().union(*terms)
        }

    def fit(self, used: Mask) -> Calibration:
        """A part with too few trials of its kinds keeps its starting weights."""
        parts = {
            part: self._regress(part, above & used, below & used)
            for part, (above, below) in self._sides.items()
            if min((above & used).sum(), (below & used).sum()) >= _FEWEST_TRIALS
        }
        return replace(self._start, **parts)

    def _regress(self, part: str, above: Mask, below: Mask) -> Linear:
        """Logistic regression with both sides weighted equally, so that the result is a log-likelihood ratio.

        It is pulled towards the starting weights, which scikit-learn's cannot be, so few trials change little.
        """
        terms, used = self._terms[part], above | below
        values = np.array([self._values[term][used] for term in terms]).T
        start = np.array([getattr(self._start, part).get(term, 0) for term in terms])
        # Changes are found for centred terms of unit spread; the constant term takes up the centring.
        basis = np.diag(1 / np.where(values.std(0) > 1e-9, values.std(0), 1))
        basis[terms.index("1")] -= values.mean(0) * basis.diagonal() * (np.array(terms) != "1")
        signed = values * np.where(above[used], 1, -1)[:, None]
        offsets, inputs = signed @ start, signed @ basis
        weights = min(above.sum(), below.sum()) / np.where(above[used], above.sum(), below.sum())

        def cost(change: Floats) -> tuple[float, Floats]:
            margins = offsets + inputs @ change
            slope = _PULL * change - (weights * expit(-margins)) @ inputs
            return _PULL * float(change @ change) / 2 - float(weights @ log_expit(margins)), slope

        found = start + basis @ minimize(cost, np.zeros(len(terms)), jac=True, method="L-BFGS-B").x
        return dict(zip(terms, found.tolist(), strict=True))


def _between_tries(scored: Scored, voices: Floats) -> tuple[float, float] | None:
    """How alike the first two tries of a call are: their correlation, and one try's spread about the call's level."""
    pairs = [
        voices[np.array([c[:2] for c in scored.calls_of(k) if len(c) > 1], int)] for k in (Kind.TARGET, Kind.IMPOSTOR)
    ]
    if min(map(len, pairs)) < _FEWEST_TRIALS:
        return None
    correlation = max(np.corrcoef(kind.T)[0, 1] for kind in pairs)  # the cautious one: it adds up less
    return float(np.clip(correlation, 0, 1)), float(np.diff(pairs[1]).std() / math.sqrt(2))


def _three_tries(calls: list[list[int]], ratios: list[Ratios], spread: float) -> list[list[Ratios]]:
    """Tries that a call did not use are drawn at random round its last."""
    rng, played = np.random.default_rng(0), []
    for call in calls:
        last, changes = ratios[call[-1]], rng.normal(0, spread * math.sqrt(2), MAX_TRIES - len(call))
        played.append([ratios[index] for index in call] + [last._replace(voice=last.voice + c) for c in changes])
    return played


def _highest_score(calibration: Calibration, call: list[Ratios]) -> float:
    """Whether or not the call flow gives a call id, and so whether or not the tries add up."""
    verdicts = [verdict for tries in (call, *([one] for one in call[1:])) for verdict in calibration.play(tries)]
    return float(scores_of(verdicts).max())
