"""Answers that the webhook has yet to take. They are queued with the answer itself, so none is lost."""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from sayso.store.database import Database, Row
from sayso.store.tables import attempts, outbox

_FIRST_WAIT_S = 10  # longer than a delivery may take, so that two workers do not send one answer at once
_LONGEST_WAIT_S = 3600
MOST_TRIES = 32  # about a day


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def lease(self, count: int) -> Sequence[Row]:
        """The `attempt`, `answer` and earlier `tries` of those that are due. Each comes again unless `done`."""
        now = time.time()
        due = sa.select(outbox, attempts.c.answer).join(attempts, attempts.c.id == outbox.c.attempt)
        due = due.where(outbox.c.due_at <= now).order_by(outbox.c.due_at).limit(count)
        with self._database.write("outbox") as connection:
            if rows := connection.execute(due).all():
                later = [
                    {"id": row.attempt, "due_at": now + min(_LONGEST_WAIT_S, _FIRST_WAIT_S << row.tries)}
                    for row in rows
                ]
                again = outbox.update().where(outbox.c.attempt == sa.bindparam("id")).values(tries=outbox.c.tries + 1)
                connection.execute(again, later)
            return rows

    def done(self, numbers: Sequence[str]) -> None:
        with self._database.write("outbox") as connection:
            connection.execute(outbox.delete().where(outbox.c.attempt.in_(numbers)))
