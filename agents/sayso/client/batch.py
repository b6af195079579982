"""Enrolling many speakers from a CSV list. A bad take or file fails its own speaker, and nobody else."""

import asyncio
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from sayso.client.asynchronous import AsyncSayso
from sayso.evaluation.folder import read_rows
from sayso.schemas.errors import BadInputError, SaysoError

_AT_ONCE = 4


class Result(NamedTuple):
    """For one row. `result` is `enrolled`, a refusal's reason, `bad_input` or `error`."""

    line: int
    speaker: str
    audio: str
    result: str
    detail: str


async def enrol_list(sayso: AsyncSayso, path: Path, *, replace: bool, engine: str, channel: int | None) -> list[Result]:
    """The list has a row for each take: `speaker`, `audio` relative to the list, and perhaps `consent` and `phrase`."""
    speakers: dict[str, list[tuple[int, dict[str, str]]]] = defaultdict(list)
    for place, row in read_rows(path, ("speaker", "audio")):
        speakers[row["speaker"]].append((place.line, row))
    turn = asyncio.Semaphore(_AT_ONCE)

    async def enrol(speaker: str, rows: list[tuple[int, dict[str, str]]]) -> list[Result]:
        details = [""] * len(rows)
        try:
            labels = {name: _agreed(name, [row.get(name) for _, row in rows]) for name in ("consent", "phrase")}
            takes = [path.parent / row["audio"] for _, row in rows]
            async with turn:
                answer = await sayso.enroll(speaker, takes, replace=replace, engine=engine, channel=channel, **labels)
            result = str(answer.reason or "enrolled")
            for problem in answer.problems:
                details[problem.take - 1] = str(problem)
        except SaysoError as error:
            result, details = "bad_input" if isinstance(error, BadInputError) else "error", [str(error)] * len(rows)
        return [Result(n, speaker, row["audio"], result, text) for (n, row), text in zip(rows, details, strict=True)]

    done = await asyncio.gather(*(enrol(speaker, rows) for speaker, rows in speakers.items()))
    return sorted(result for results in done for result in results)


def _agreed(column: str, cells: list[str | None]) -> str | None:
    if len(given := set(filter(None, cells))) > 1:
        raise BadInputError(f"this speaker's rows disagree about the {column}")
    return next(iter(given), None)
