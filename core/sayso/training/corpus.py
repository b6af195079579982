"""A speech corpus on disk; docs/training.md gives the layout."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile as sf

from sayso.schemas.arrays import Floats

# Everyone in these two spoke into the same microphone, so they are kept back to check the speaker network.
HELD_OUT = ("an4", "emodb")
UNNAMED = ("wakeword",)  # no speaker ids


@cache
def _recording(path: Path) -> Floats:
    return np.asarray(sf.read(path, dtype="float32")[0])


@dataclass(frozen=True)
class Clip:
    file: Path
    start: int
    end: int
    source: str
    speaker: str
    session: str
    word: str

    @property
    def samples(self) -> Floats:
        return _recording(self.file)[self.start : self.end]


@dataclass(frozen=True)
class Corpus:
    """The training side of a corpus. Nothing here can reach the development speakers or noises."""

    root: Path

    def clips(self) -> list[Clip]:
        folder = self.root / "train"
        with (folder / "clips.csv").open(newline="", encoding="utf-8") as file:
            return [
                Clip(
                    folder / r["file"],
                    int(r["start"]),
                    int(r["end"]),
                    r["source"],
                    r["speaker"],
                    r["session"],
                    r["word"],
                )
                for r in csv.DictReader(file)
            ]

    def noises(self) -> list[Floats]:
        return [_recording(path) for path in sorted((self.root / "noise" / "train").iterdir())]

    def rooms(self) -> list[Floats]:
        return [_recording(path) for path in sorted((self.root / "rooms").iterdir())]
