"""Erasing a voice, wherever it is held. Deleting, opting out, expiring and enrolling again all come here."""

import time
from typing import Literal

import sqlalchemy as sa

from sayso.schemas.claims import Purpose
from sayso.schemas.outcomes import Reason
from sayso.store import audit, signatures
from sayso.store.cache import TemplateCache
from sayso.store.database import Database, Row, after_commit, upsert
from sayso.store.ledger import OPEN, Ledger, refusal
from sayso.store.tables import attempts, drafts, erasures, imprints, speakers, voices

Kind = Literal["speaker", "watchlist"]
_DAY_S = 86_400


class Eraser:
    def __init__(self, database: Database, cache: TemplateCache, ledger: Ledger, expire_days: float) -> None:
        self._database, self._cache, self._ledger = database, cache, ledger
        self._idle_s = expire_days * _DAY_S

    def erase(self, connection: sa.Connection, speaker: str, why: Reason, at: float | None = None) -> bool:
        """Remove a speaker whole. False if there was nothing to remove."""
        drafted = connection.execute(drafts.delete().where(drafts.c.speaker == speaker)).rowcount > 0
        connection.execute(imprints.delete().where(imprints.c.speaker == speaker))
        # Even with no row here, a backup may hold this speaker.
        note_erasure(connection, "speaker", speaker, at or time.time())
        return self.remove_template(connection, speaker, why, why) or drafted

    def remove_template(self, connection: sa.Connection, speaker: str, verifying: Reason, enrolling: Reason) -> bool:
        """Attempts in flight are refused, so that none is judged by the old template."""
        for row in connection.execute(attempts.select().where(OPEN, attempts.c.speaker == speaker)).all():
            self._ledger.close(connection, row, refusal(row, verifying if row.purpose == Purpose.VERIFY else enrolling))
        gone = speakers.delete().where(speakers.c.id == speaker).returning(speakers.c.revision)
        if (old := connection.execute(gone).first()) is None:
            return False
        forget_tries(connection, speaker)
        connection.execute(voices.delete().where(voices.c.speaker == speaker))
        signatures.put(connection, speaker)
        after_commit(connection, lambda: self._cache.drop(old.revision))
        return True

    def expires_at(self, speaker: Row) -> float | None:
        return max(speaker.enrolled_at, speaker.accepted_at or 0) + self._idle_s if speaker.revision else None

    def expire_if_idle(self, connection: sa.Connection, speaker: Row) -> bool:
        if (expiry := self.expires_at(speaker)) is None or expiry > time.time():
            return False
        self.erase(connection, speaker.id, Reason.EXPIRED)
        connection.execute(speakers.insert().values(id=speaker.id, opted_out=False, failures=0))
        audit.record(connection, audit.SAYSO, "speaker.expire", speaker.id)
        return True

    def expire_all_idle(self) -> None:
        """Those who never call again are erased too."""
        last_used = sa.func.coalesce(speakers.c.accepted_at, speakers.c.enrolled_at)
        with self._database.read() as connection:
            idle = connection.scalars(sa.select(speakers.c.id).where(last_used < time.time() - self._idle_s)).all()
        for speaker in idle:
            with self._database.write(speaker) as connection:
                if row := connection.execute(speakers.select().where(speakers.c.id == speaker)).first():
                    self.expire_if_idle(connection, row)


def forget_tries(connection: sa.Connection, speaker: str) -> None:
    """Calls in progress start afresh. The answers stay on record."""
    connection.execute(attempts.update().where(attempts.c.speaker == speaker, attempts.c.counted).values(counted=False))


def note_erasure(connection: sa.Connection, kind: Kind, name: str, at: float) -> None:
    upsert(connection, erasures, kind=kind, name=name, at=at)


def erased_at(connection: sa.Connection, kind: Kind, name: str) -> float:
    return connection.scalar(sa.select(erasures.c.at).where(erasures.c.kind == kind, erasures.c.name == name)) or 0
