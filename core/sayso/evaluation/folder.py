"""A folder of calls with `enroll.csv` and `trials.csv`, and the lists that are written back."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from sayso.schemas.errors import BadInputError


class Kind(StrEnum):
    TARGET = "target"
    IMPOSTOR = "impostor"
    WRONG_PHRASE = "wrong-phrase"
    NEAR_PHRASE = "near-phrase"


@dataclass(frozen=True)
class Trial:
    """`person` is who is claimed and `caller` who speaks. Tries that share a `call` were made one after another."""

    speaker: str
    audio: str
    kind: Kind | None
    person: str
    caller: str
    source: str
    call: str


@dataclass(frozen=True)
class Folder:
    path: Path
    takes: dict[str, list[str]]
    trials: list[Trial]

    @classmethod
    def read(cls, path: Path) -> Self:
        takes: dict[str, list[str]] = defaultdict(list)
        for _, row in _rows(path / "enroll.csv"):
            takes[row["speaker"]].append(row["audio"])
        trials = [_trial(place, row) for place, row in _rows(path / "trials.csv")]
        if unknown := next((trial.speaker for trial in trials if trial.speaker not in takes), None):
            raise BadInputError(f"{path / 'trials.csv'} claims the speaker {unknown!r}, who is not in enroll.csv")
        return cls(path, dict(takes), trials)

    @property
    def recordings(self) -> list[str]:
        enrolled = (audio for takes in self.takes.values() for audio in takes)
        return list(dict.fromkeys([*enrolled, *(trial.audio for trial in self.trials)]))


def _trial(place: str, row: dict[str, str]) -> Trial:
    try:
        kind = Kind(row["kind"].lower().replace("_", "-").replace(" ", "-")) if "kind" in row else None
    except ValueError:
        raise BadInputError(f"{place}: the kind {row['kind']!r} is not one of {', '.join(Kind)}") from None
    person = row.get("person") or row["speaker"]
    caller = row.get("caller") or (row["audio"] if kind is Kind.IMPOSTOR else person)
    return Trial(row["speaker"], row["audio"], kind, person, caller, row.get("source", ""), row.get("call") or caller)


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row that is not blank, with where it stands."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BadInputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    reader = csv.reader(
        lines, delimiter=max(",;\t", key=next(filter(str.strip, lines), "").count), skipinitialspace=True
    )
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise BadInputError(f"{path}, line {reader.line_num}: {error}") from error
    header = [name.lower() for name in rows[0][1]] if rows else []
    if not {"speaker", "audio"} <= set(header) or len(rows) < 2:
        raise BadInputError(f"{path}: needs a first line that names the columns speaker and audio, and rows below it")
    for number, cells in rows[1:]:
        row = dict(zip(header, cells + [""] * len(header), strict=False))
        if not (row["speaker"] and row["audio"]) or any(cells[len(header) :]):
            raise BadInputError(f"{path}, line {number}: needs a speaker, an audio file and no more cells than columns")
        yield f"{path}, line {number}", row


def write_list(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow([f"'{c}" if isinstance(c, str) and c.startswith(tuple("=+-@\t\r")) else c for c in row])
