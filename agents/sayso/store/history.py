"""Past attempts: listing them, summing them up, and marking them genuine or fraudulent."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from sayso.decision.lockout import is_failure
from sayso.monitoring import metrics
from sayso.schemas.claims import LOCAL, Purpose, checked_id
from sayso.schemas.errors import ConflictError, NotFoundError
from sayso.schemas.outcomes import Decision, Outcome, Reason
from sayso.schemas.readings import Count, Overview, Reading, Slice
from sayso.schemas.records import AttemptRecord, Page, moment
from sayso.store import audit
from sayso.store.database import Database, Row, after_commit, page, upsert
from sayso.store.ledger import ANSWER, OPEN
from sayso.store.tables import attempts, feedback

_MARKED = sa.select(attempts, feedback.c.genuine).outerjoin(feedback, feedback.c.attempt == attempts.c.id)
_ORDER = attempts.c["opened_at", "id"]
_SLICES = 60
_MOST_SUMMED = 20_000


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, speaker: str | None = None, after: str | None = None, limit: int = 100) -> Page[AttemptRecord]:
        """Newest first."""
        query = _MARKED.order_by(*(column.desc() for column in _ORDER))
        if speaker is not None:
            query = query.where(attempts.c.speaker == checked_id(speaker))
        if after is not None:
            with self._database.read() as connection:
                last = _row(connection, after)
            query = query.where(sa.tuple_(*_ORDER) < (last.opened_at, last.id))
        return page(self._database, query, limit, _record, lambda record: record.id)

    def get(self, number: str) -> AttemptRecord:
        with self._database.read() as connection:
            return _record(_row(connection, number))

    def mark(self, number: str, genuine: bool, actor: str = LOCAL) -> None:
        """A later mark replaces an earlier one."""
        with self._database.write(number) as connection:
            row = _row(connection, number)
            if not isinstance(answer := _record(row).answer, Decision):
                raise ConflictError("only a settled verification can be marked")
            accepted = True if answer.accepted else False if is_failure(answer) else None
            mark = {"at": time.time(), "engine": row.engine, "genuine": genuine, "accepted": accepted}
            upsert(connection, feedback, attempt=row.id, **mark)
            action = "attempt.genuine" if genuine else "attempt.fraudulent"
            audit.record(connection, actor, action, row.speaker, f"attempt {row.id}")
            if not genuine and row.genuine is not False and accepted is not None:
                after_commit(connection, lambda: metrics.count_impostor(row.engine, "feedback", accepted))

    def overview(self, window_s: int, readings: list[Reading]) -> Overview:
        slice_s = window_s // _SLICES
        last = int(time.time() // slice_s)
        first = last - _SLICES + 1
        verifying = attempts.c.purpose == Purpose.VERIFY.value
        recent = (
            sa.select(*attempts.c["opened_at", "reason", "latency"])
            .where(verifying, ~OPEN, attempts.c.opened_at >= first * slice_s)
            .order_by(attempts.c.opened_at.desc())
            .limit(_MOST_SUMMED)
        )
        with self._database.read() as connection:
            rows = connection.execute(recent).all()
            live = connection.scalar(sa.select(sa.func.count()).where(attempts.c.deadline > time.time())) or 0
        sliced: dict[int, list[Row]] = defaultdict(list)
        for row in rows:
            sliced[int(row[0] // slice_s)].append(row)
        slices = []
        for number in range(first, last + 1):
            outcomes: Counter[Outcome] = Counter()
            for found in _counts(sliced[number]):
                outcomes[found.outcome] += found.count
            slices.append(Slice(moment(number * slice_s), dict(outcomes), *_latencies(sliced[number])))
        median, p99 = _latencies(rows)
        return Overview(
            window_s=slice_s * _SLICES,
            slice_s=slice_s,
            slices=slices,
            counts=_counts(rows),
            median_s=median,
            p99_s=p99,
            live_calls=live,
            partial=len(rows) == _MOST_SUMMED,
            readings=readings,
        )


def _counts(rows: Sequence[Row]) -> list[Count]:
    reasons = ((name and Reason(name), count) for name, count in Counter(row[1] for row in rows).most_common())
    return [Count(reason.outcome if reason else Outcome.ACCEPT, reason, count) for reason, count in reasons]


def _latencies(rows: Sequence[Row]) -> tuple[float | None, float | None]:
    if not (known := [row[2] for row in rows if row[2] is not None]):
        return None, None
    median, p99 = np.percentile(known, [50, 99], method="higher").tolist()
    return median, p99


def _row(connection: sa.Connection, number: str) -> Row:
    row = connection.execute(_MARKED.where(attempts.c.id == checked_id(number, "attempt id"))).first()
    if row is None:
        raise NotFoundError("there is no such attempt")
    return row


def _record(row: Row) -> AttemptRecord:
    return AttemptRecord(
        id=row.id,
        purpose=Purpose(row.purpose),
        speaker=row.speaker,
        call_id=row.call_id,
        actor=row.actor,
        opened_at=moment(row.opened_at),
        latency_s=row.latency,
        answer=row.answer and ANSWER.decode(row.answer),
        genuine=row.genuine,
    )
