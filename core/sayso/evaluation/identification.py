"""Error rates of identification, where the caller claims to be nobody."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sayso.evaluation.folder import Kind, Trial
from sayso.evaluation.phrases import Enrolled
from sayso.evaluation.rates import Curve, Ranking
from sayso.schemas.arrays import Floats
from sayso.schemas.speech import Evidence, Speech


def identification_curves(trials: Sequence[Trial], scores: Floats) -> tuple[Curve, Curve]:
    """Each call against everybody enrolled with its phrase: by the thesis's measure, and as an open set.

    The thesis's callers are all enrolled: a false accept is a wrong winner over the threshold, and a miss is any
    winner under it. In the open set, a wrong winner is a miss too, and each caller also rings as a stranger.
    """
    own: dict[str, float] = {}
    rivals: dict[str, float] = defaultdict(lambda: -np.inf)
    for trial, score in zip(trials, scores.tolist(), strict=True):
        if trial.kind is Kind.TARGET:
            own[trial.audio] = score
        elif trial.kind is Kind.IMPOSTOR:
            rivals[trial.audio] = max(rivals[trial.audio], score)
    mine, theirs = np.array([(score, rivals[audio]) for audio, score in own.items()]).T
    right, first = mine > theirs, np.arange(2 * len(own)) < len(own)
    closed = np.concatenate([np.maximum(mine, theirs), np.where(right, -np.inf, theirs)])
    opened = np.concatenate([np.where(right, mine, -np.inf), theirs])
    return Ranking(closed).curve(first, ~first), Ranking(opened).curve(first, ~first)


class Search(NamedTuple):
    """Shares of the target calls. `strangers` were named as somebody once all their own enrolments were dropped."""

    enrolled: int
    nearest: float
    shortlisted: float
    first: float
    named: float
    misnamed: float
    strangers: float


def search(enrolled: Enrolled, as_if: int = 0) -> Search:
    """The steps of `sayso identify` over the whole folder; the threshold is for `as_if` speakers, if that is more."""
    engine, trials, compare = enrolled.engine, enrolled.folder.trials, enrolled.comparer()
    person, gallery = {trial.speaker: trial.person for trial in trials}, engine.gallery()
    for speaker, template in enrolled.templates.items():
        gallery.put(speaker, engine.signature(template))

    def best(audio: str, speakers: list[str]) -> tuple[str, bool]:
        evidence = {who: found for who in speakers if isinstance(found := compare(who, audio), Evidence)}
        ranked = engine.rank(evidence, max(len(gallery), as_if), min_speech_s=0)
        return (ranked[0][0], ranked[0][1].accepted) if ranked else ("", False)

    targets, counts = [trial for trial in trials if trial.kind is Kind.TARGET], np.zeros(6)
    for trial in targets:
        if isinstance(speech := enrolled.heard[trial.audio], Speech):
            order = gallery.shortlist(engine.signature(speech), len(gallery))
            shortlist, others = order[: engine.shortlist_size], [s for s in order if person.get(s) != trial.person]
            winner, accepted = best(trial.audio, shortlist)
            counts += [
                person.get(order[0]) == trial.person,
                trial.speaker in shortlist,
                winner == trial.speaker,
                accepted and winner == trial.speaker,
                accepted and person.get(winner) != trial.person,
                best(trial.audio, others[: engine.shortlist_size])[1],
            ]
    return Search(len(gallery), *(counts / len(targets)).tolist())
