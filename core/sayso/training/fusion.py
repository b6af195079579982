"""The shipped calibration, fitted on trials of speakers whom no network has heard."""

from collections.abc import Sequence
from pathlib import Path

from sayso.decision.calibration import Calibration
from sayso.engines.default import DefaultMatcher
from sayso.engines.engine import Engine
from sayso.evaluation.calibrating import Scored, fit
from sayso.evaluation.folder import Folder
from sayso.evaluation.scoring import Results, score_folder

FAR = 0.001


def blank(model: str) -> Calibration:
    return Calibration(model=model, far=FAR, threshold=0, voice={}, phrase={}, blame={}, correlation=0, spread=0)


def score(folders: Sequence[Path]) -> list[Results]:
    matcher = DefaultMatcher()
    return [score_folder(Folder.read(folder), Engine(matcher, blank(matcher.model)), jobs=-1) for folder in folders]


def train(results: Sequence[Results], without_source: str | None = None) -> Calibration:
    """Starts from no weights, so that a source which is left out has no say at all."""
    matcher = results[0].engine.matcher
    return fit(Scored.of(results, without_source), blank(matcher.model), matcher.terms, FAR).calibration
