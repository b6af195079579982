"""The figures of an evaluation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sayso.evaluation.folder import Kind, Trial
from sayso.evaluation.rates import Curve, Estimate, Ranking, resample_people
from sayso.evaluation.scoring import Results, scores_of
from sayso.schemas.arrays import Mask
from sayso.schemas.outcomes import Reason, Verdict

ALL_OTHERS = "all non-targets"


@dataclass(frozen=True)
class KindSummary:
    """`curve`, `eer` and `min_dcf` are against the targets, so the targets' own row has none."""

    trials: int
    accepted: Estimate
    curve: Curve | None = None
    eer: Estimate | None = None
    min_dcf: Estimate | None = None


@dataclass(frozen=True)
class Summary:
    kinds: dict[str, KindSummary]
    people: int
    failures_to_enrol: Counter[Reason]
    failures_to_acquire: Counter[Reason]
    calls: int

    @classmethod
    def of(cls, results: Results, verdicts: Sequence[Verdict]) -> Self:
        trials = results.folder.trials
        # A call is one recording, however many claims it is tried against.
        faults = {trial.audio: results.fault(trial.audio) for trial in trials}
        return cls(
            kinds=_summarise_kinds(trials, verdicts),
            people=len({trial.person for trial in trials}),
            failures_to_enrol=Counter(problems[0].reason for problems in results.refused.values()),
            failures_to_acquire=Counter(reason for reason in faults.values() if reason),
            calls=len(faults),
        )


def kind_masks(trials: Sequence[Trial]) -> dict[str, Mask]:
    """The trials of each kind that is present, and of all the non-target kinds together if there are several."""
    kinds = np.array([trial.kind or "" for trial in trials])
    masks: dict[str, Mask] = {kind: kinds == kind for kind in Kind if kind in kinds}
    if len(masks.keys() - {Kind.TARGET}) > 1:
        masks[ALL_OTHERS] = kinds != Kind.TARGET
    return masks


def _summarise_kinds(trials: Sequence[Trial], verdicts: Sequence[Verdict]) -> dict[str, KindSummary]:
    masks, ranking = kind_masks(trials), Ranking(scores_of(verdicts))
    accepted, targets = np.array([verdict.accepted for verdict in verdicts]), masks.get(Kind.TARGET)
    shares: dict[str, list[float]] = {kind: [] for kind in masks}
    costs: dict[str, list[tuple[float, float]]] = {kind: [] for kind in masks}
    for weights in resample_people(trials):
        for kind, mask in masks.items():
            if (drawn := weights * mask).any():
                shares[kind].append(float(np.average(accepted, weights=drawn)))
                if targets is not None and kind != Kind.TARGET and weights[targets].any():
                    curve = ranking.curve(weights * targets, drawn)
                    costs[kind].append((curve.eer, curve.min_dcf))

    def summarise(kind: str, mask: Mask) -> KindSummary:
        share = Estimate.of(float(accepted[mask].mean()), shares[kind])
        if targets is None or kind == Kind.TARGET:
            return KindSummary(int(mask.sum()), share)
        curve = ranking.curve(targets, mask)
        eer = Estimate.of(curve.eer, [eer for eer, _ in costs[kind]])
        return KindSummary(
            int(mask.sum()), share, curve, eer, Estimate.of(curve.min_dcf, [cost for _, cost in costs[kind]])
        )

    return {kind: summarise(kind, mask) for kind, mask in masks.items()}
