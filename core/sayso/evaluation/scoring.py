"""Scoring every trial in a folder with the functions that the agents call."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed

from sayso.audio.clock import to_seconds
from sayso.audio.files import read_audio
from sayso.decision.gates import quality_fault
from sayso.engines.engine import Engine
from sayso.evaluation.folder import Folder, write_list
from sayso.schemas.arrays import Floats
from sayso.schemas.errors import BadInputError
from sayso.schemas.messages import MAX_TAKES, MIN_TAKES
from sayso.schemas.outcomes import Reason, TakeProblem, Verdict
from sayso.schemas.speech import Evidence, Speech
from sayso.schemas.template import Template
from sayso.vad import detectors
from sayso.vad.recording import find_phrase

T = TypeVar("T")
Track = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Wraps work in a progress bar: (items, how many, a label)."""

_Refusal = tuple[TakeProblem, ...]


@dataclass(frozen=True)
class Results:
    """`evidence` follows the folder's trials. Where nothing was compared, it holds the reason."""

    folder: Folder
    engine: Engine
    heard: dict[str, Speech | Reason]
    refused: dict[str, _Refusal]
    evidence: list[Evidence | Reason]

    def fault(self, audio: str) -> Reason | None:
        """Why a recording could not be accepted whoever spoke."""
        speech = self.heard[audio]
        return speech if isinstance(speech, Reason) else quality_fault(speech.quality, min_speech_s=0)

    def verdicts(self) -> list[Verdict]:
        """Each trial alone: no lockout, no earlier tries and no minimum length."""
        return [
            Verdict.refusal(found) if isinstance(found, Reason) else self.engine.judge(found, min_speech_s=0).verdict
            for found in self.evidence
        ]


def scores_of(verdicts: Sequence[Verdict]) -> Floats:
    return np.array([-np.inf if verdict.score is None else verdict.score for verdict in verdicts])


def untracked(items: Iterable[T], total: int, label: str) -> Iterable[T]:
    return items


def score_folder(
    folder: Folder,
    engine: Engine,
    jobs: int = 1,
    channel: int | None = None,
    track: Track = untracked,
    *,
    vad: str = detectors.DEFAULT,
) -> Results:
    detectors.check_name(vad)
    for speaker, takes in folder.takes.items():
        if not MIN_TAKES <= len(takes) <= MAX_TAKES:
            raise BadInputError(f"enroll.csv gives {speaker!r} {len(takes)} takes, not {MIN_TAKES} to {MAX_TAKES}")
    claims: dict[str, list[int]] = defaultdict(list)
    for number, trial in enumerate(folder.trials):
        claims[trial.speaker].append(number)

    with Parallel(jobs, return_as="generator") as parallel:
        names, enrolled = folder.recordings, {name for takes in folder.takes.values() for name in takes}
        hearing = parallel(delayed(_hear)(engine, folder.path / name, channel, name in enrolled, vad) for name in names)
        heard = dict(zip(names, track(hearing, len(names), "Listening"), strict=True))
        work = (
            delayed(_score_claim)(
                engine, [heard[a] for a in takes], [heard[folder.trials[n].audio] for n in claims[speaker]]
            )
            for speaker, takes in folder.takes.items()
        )
        scored = dict(zip(folder.takes, track(parallel(work), len(folder.takes), "Scoring"), strict=True))

    found = {n: one for speaker, (_, many) in scored.items() for n, one in zip(claims[speaker], many, strict=True)}
    refused = {speaker: problems for speaker, (problems, _) in scored.items() if problems}
    return Results(folder, engine, heard, refused, [found[number] for number in range(len(folder.trials))])


def _hear(engine: Engine, path: Path, channel: int | None, enrolling: bool, vad: str) -> Speech | Reason:
    return engine.describe(find_phrase(read_audio(path, channel), vad=vad), enrolling=enrolling)


def _score_claim(
    engine: Engine, takes: list[Speech | Reason], calls: list[Speech | Reason]
) -> tuple[_Refusal, list[Evidence | Reason]]:
    template = engine.enrol(takes, min_speech_s=0)
    if not isinstance(template, Template):
        return template, [Reason.NOT_ENROLLED] * len(calls)
    reference = engine.load(template)
    return (), [call if isinstance(call, Reason) else engine.compare(reference, call) for call in calls]


def write_lists(results: Results, verdicts: Sequence[Verdict], out: Path) -> None:
    trials = zip(results.folder.trials, verdicts, strict=True)
    rows = ((trial.speaker, trial.audio, verdict.score, verdict.outcome) for trial, verdict in trials)
    write_list(out / "scores.csv", ("speaker", "audio", "score", "outcome"), rows)
    edges = (
        (name, None, None) if isinstance(s, Reason) else (name, to_seconds(s.quality.start), to_seconds(s.quality.end))
        for name, s in results.heard.items()
    )
    write_list(out / "endpoints.csv", ("audio", "speech_start_s", "speech_end_s"), edges)
