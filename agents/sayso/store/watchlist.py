"""The voices of known fraudsters. Its counter moves with each change, which tells the workers to look again."""

import time
from collections.abc import Collection, Sequence

import msgspec
import sqlalchemy as sa

from sayso.schemas.claims import LOCAL, checked_id
from sayso.schemas.messages import Enrolled
from sayso.schemas.outcomes import Answer
from sayso.schemas.records import Page, WatchEntry, moment
from sayso.store import audit
from sayso.store.database import Database, Row, count_up, page, upsert
from sayso.store.erasure import note_erasure
from sayso.store.ledger import DETAILS, Ledger, enrolment
from sayso.store.tables import watchlist

SUBJECT = ""  # what an entry is sealed for and locked by: no speaker has this id
_NAMES = sa.select(*watchlist.c["name", "added_at"])


class Entries:
    def __init__(self, database: Database, ledger: Ledger) -> None:
        self._database, self._ledger = database, ledger

    def page(self, after: str | None = None, limit: int = 100) -> Page[WatchEntry]:
        query = _NAMES.order_by(watchlist.c.name)
        if after is not None:
            query = query.where(watchlist.c.name > checked_id(after, "watchlist name"))
        return page(
            self._database, query, limit, lambda row: WatchEntry(row.name, moment(row.added_at)), lambda one: one.name
        )

    def remove(self, name: str, actor: str = LOCAL) -> bool:
        """False if there is no such entry."""
        name = checked_id(name, "watchlist name")
        with self._database.write(SUBJECT) as connection:
            if removed := erase(connection, name, time.time()):
                audit.record(connection, actor, "watchlist.remove", name)
            return removed

    def add(self, message: Enrolled) -> Answer:
        """An entry of the same name is replaced."""

        def apply(connection: sa.Connection, row: Row) -> Answer:
            name = str(DETAILS.decode(row.details).entry)
            put(connection, name, time.time(), message.template, message.takes)
            audit.record(connection, row.actor, "watchlist.add", name)
            answer = msgspec.structs.replace(enrolment(row, None), speaker=name)
            return self._ledger.close(connection, row, answer, message)

        return self._ledger.settle(message, apply)

    def versions(self) -> dict[str, float]:
        with self._database.read() as connection:
            return {row.name: row.added_at for row in connection.execute(_NAMES)}

    def some(self, names: Collection[str]) -> Sequence[Row]:
        with self._database.read() as connection:
            return connection.execute(watchlist.select().where(watchlist.c.name.in_(names))).all()


def put(connection: sa.Connection, name: str, added_at: float, template: bytes, takes: bytes) -> None:
    upsert(connection, watchlist, name=name, added_at=added_at, template=template, takes=takes)
    count_up(connection, "watchlist")


def erase(connection: sa.Connection, name: str, at: float) -> bool:
    note_erasure(connection, "watchlist", name, at)
    if removed := connection.execute(watchlist.delete().where(watchlist.c.name == name)).rowcount > 0:
        count_up(connection, "watchlist")
    return removed
