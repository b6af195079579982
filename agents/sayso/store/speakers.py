"""Who is enrolled, and what an operator can do about it."""

import time

import sqlalchemy as sa

from sayso.decision import lockout
from sayso.schemas.claims import LOCAL, checked_id
from sayso.schemas.outcomes import Reason
from sayso.schemas.records import Page, Speaker, moment
from sayso.store import audit
from sayso.store.database import Database, Row, page
from sayso.store.erasure import Eraser, forget_tries
from sayso.store.tables import speakers

_IN_ORDER = speakers.select().order_by(speakers.c.id)


class Speakers:
    def __init__(self, database: Database, eraser: Eraser) -> None:
        self._database, self._eraser = database, eraser

    def page(self, after: str | None = None, limit: int = 100) -> Page[Speaker]:
        query = _IN_ORDER if after is None else _IN_ORDER.where(speakers.c.id > checked_id(after))
        return page(self._database, query, limit, self._summary, lambda speaker: speaker.id)

    def list(self) -> list[Speaker]:
        with self._database.read() as connection:
            return [self._summary(row) for row in connection.execute(_IN_ORDER)]

    def get(self, speaker: str) -> Speaker | None:
        with self._database.read() as connection:
            row = connection.execute(speakers.select().where(speakers.c.id == checked_id(speaker))).first()
        return self._summary(row) if row else None

    def delete(self, speaker: str, actor: str = LOCAL) -> bool:
        """Erase the template and takes, or lift an opt-out. False if there was nothing to erase."""
        speaker = checked_id(speaker)
        with self._database.write(speaker) as connection:
            if known := self._eraser.erase(connection, speaker, Reason.NOT_ENROLLED):
                audit.record(connection, actor, "speaker.delete", speaker)
            return known

    def opt_out(self, speaker: str, actor: str = LOCAL) -> None:
        """Erase the template and takes, and refuse to enrol this speaker again."""
        speaker = checked_id(speaker)
        with self._database.write(speaker) as connection:
            self._eraser.erase(connection, speaker, Reason.OPTED_OUT)
            block(connection, speaker)
            audit.record(connection, actor, "speaker.opt_out", speaker)

    def unlock(self, speaker: str, actor: str = LOCAL) -> bool:
        """Forget the failed tries. False if the speaker is unknown."""
        speaker = checked_id(speaker)
        with self._database.write(speaker) as connection:
            forget_tries(connection, speaker)
            cleared = speakers.update().where(speakers.c.id == speaker).values(failures=0, failed_at=None)
            if known := connection.execute(cleared).rowcount > 0:
                audit.record(connection, actor, "speaker.unlock", speaker)
            return known

    def _summary(self, row: Row) -> Speaker:
        until, expiry = lockout.locked_until(row.failures, row.failed_at), self._eraser.expires_at(row)
        locked, expired = until > time.time(), (expiry or 0) <= time.time()
        return Speaker(
            id=row.id,
            status="opted_out" if row.opted_out else "expired" if expired else "locked" if locked else "enrolled",
            engine=row.engine,
            enrolled_at=moment(row.enrolled_at),
            accepted_at=moment(row.accepted_at),
            failures=row.failures,
            locked_until=moment(until if locked else None),
            expires_at=moment(expiry),
            consent=row.consent,
            phrase=row.phrase,
        )


def block(connection: sa.Connection, speaker: str) -> None:
    connection.execute(speakers.insert().values(id=speaker, opted_out=True, failures=0))
