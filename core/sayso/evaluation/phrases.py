"""One folder scored by many engines, with each recording's phrase found once."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sayso.audio.files import read_audio
from sayso.engines.engine import Engine
from sayso.evaluation.folder import Folder
from sayso.evaluation.scoring import Results
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Evidence, Speech, Utterance
from sayso.schemas.template import Template
from sayso.vad.recording import find_phrase


@dataclass(frozen=True)
class Enrolled:
    """Every speaker whose takes hold speech has a template: nobody is refused for an odd take or a copy."""

    folder: Folder
    engine: Engine
    heard: dict[str, Speech | Reason]
    templates: dict[str, Template]

    def comparer(self) -> Callable[[str, str], Evidence | Reason]:
        """From a speaker and a recording's name."""
        loaded = {speaker: self.engine.load(template) for speaker, template in self.templates.items()}

        def compare(speaker: str, audio: str) -> Evidence | Reason:
            speech = self.heard[audio]
            if speaker not in loaded:
                return Reason.NOT_ENROLLED
            return speech if isinstance(speech, Reason) else self.engine.compare(loaded[speaker], speech)

        return compare

    def results(self) -> Results:
        compare = self.comparer()
        evidence = [compare(trial.speaker, trial.audio) for trial in self.folder.trials]
        return Results(self.folder, self.engine, self.heard, {}, evidence)


@dataclass(frozen=True)
class Phrases:
    folder: Folder
    found: dict[str, Utterance | Reason]

    @classmethod
    def read(cls, path: Path) -> Self:
        folder = Folder.read(path)
        return cls(folder, {name: find_phrase(read_audio(path / name)) for name in folder.recordings})

    def enrol(self, engine: Engine) -> Enrolled:
        heard = {name: engine.describe(phrase) for name, phrase in self.found.items()}
        templates = {}
        for speaker, names in self.folder.takes.items():
            takes = [speech for name in names if isinstance(speech := heard[name], Speech)]
            if len(takes) == len(names):
                templates[speaker] = engine.template(takes)
        return Enrolled(self.folder, engine, heard, templates)
