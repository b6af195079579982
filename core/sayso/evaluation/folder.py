"""A folder of calls with `enroll.csv` and `trials.csv`, and the lists that are written back."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from sayso.schemas.errors import BadInputError

_COLUMNS = ("speaker", "audio")
_MOST_TITLE_LINES = 100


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
        for _, row in read_rows(path / "enroll.csv", _COLUMNS):
            takes[row["speaker"]].append(row["audio"])
        trials = [_trial(place, row) for place, row in read_rows(path / "trials.csv", _COLUMNS)]
        if unknown := next((trial.speaker for trial in trials if trial.speaker not in takes), None):
            raise BadInputError(f"{path / 'trials.csv'} claims the speaker {unknown!r}, who is not in enroll.csv")
        return cls(path, dict(takes), trials)

    @property
    def recordings(self) -> list[str]:
        enrolled = (audio for takes in self.takes.values() for audio in takes)
        return list(dict.fromkeys([*enrolled, *(trial.audio for trial in self.trials)]))


class Place(NamedTuple):
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"


def _trial(place: Place, row: dict[str, str]) -> Trial:
    try:
        kind = Kind(row["kind"].lower().replace("_", "-").replace(" ", "-")) if "kind" in row else None
    except ValueError:
        raise BadInputError(f"{place}: the kind {row['kind']!r} is not one of {', '.join(Kind)}") from None
    person = row.get("person") or row["speaker"]
    caller = row.get("caller") or (row["audio"] if kind is Kind.IMPOSTOR else person)
    return Trial(row["speaker"], row["audio"], kind, person, caller, row.get("source", ""), row.get("call") or caller)


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[Place, dict[str, str]]]:
    """Each row of a CSV list that is not blank: where it stands, and its cells by their column's lower-case name.

    The header is the first line that names all of `columns`, and every row must fill those. The whole list is checked
    before the first row is given, so that no batch stops half done.
    """
    needed = [column.lower() for column in columns]
    header, lines = _table(path, needed)
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise BadInputError(f"{path}: two columns are named {twice}")
    rows = []
    for number, cells in lines:
        place, row = Place(path, number), dict(zip(header, cells + [""] * len(header), strict=False))
        if any(cells[len(header) :]):
            raise BadInputError(f"{place}: there are more cells than columns; quote any that holds the separator")
        if empty := next((name for name in needed if not row[name]), None):
            raise BadInputError(f"{place}: the column {empty} is empty")
        rows.append((place, row))
    if not rows:
        raise BadInputError(f"{path}: there are no rows below the header")
    yield from rows


def _table(path: Path, needed: list[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the numbered rows below it. A title or Excel's `sep=` line may stand above."""
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BadInputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    for above, line in enumerate(lines[:_MOST_TITLE_LINES]):
        reader = csv.reader(lines[above:], delimiter=max(",;\t", key=line.count), skipinitialspace=True)
        try:
            header = [name.strip().lower() for name in next(reader)]
            if set(needed) <= set(header):
                rows = [(above + reader.line_num, [cell.strip() for cell in row]) for row in reader]
                return header, [(number, cells) for number, cells in rows if any(cells)]
        except csv.Error as error:
            raise BadInputError(f"{path}, line {above + reader.line_num}: {error}") from error
    raise BadInputError(f"{path}: needs a first line that names the columns {' and '.join(needed)}")


def write_list(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow([f"'{c}" if isinstance(c, str) and c.startswith(tuple("=+-@\t\r")) else c for c in row])
