"""Who is enrolled, and what an operator can do about it."""

import time
import unicodedata
from datetime import UTC, datetime
from typing import Literal

import msgspec
import sqlalchemy as sa

from sayso.decision import lockout
from sayso.schemas.errors import BadInputError
from sayso.schemas.outcomes import Reason
from sayso.store.attempts import Attempts, Row
from sayso.store.database import Database
from sayso.store.tables import speakers

_SUMMARY = sa.select(*speakers.c["id", "opted_out", "engine", "enrolled_at", "accepted_at", "failures", "failed_at"])
_LONGEST_ID = 128


class Speaker(msgspec.Struct, frozen=True):
    id: str
    status: Literal["enrolled", "locked", "opted_out"]
    engine: str | None
    enrolled_at: datetime | None
    accepted_at: datetime | None
    failures: int
    locked_until: datetime | None


def checked_id(text: str, what: str = "speaker") -> str:
    """Ids are the bank's own text. Only the two Unicode spellings of an accent are made one."""
    name = unicodedata.normalize("NFC", text) if isinstance(text, str) else ""
    if not 0 < len(name) <= _LONGEST_ID or not name.isprintable() or name != name.strip():
        raise BadInputError(f"a {what} id is 1 to {_LONGEST_ID} printable characters, with no space at either end")
    return name


class Speakers:
    def __init__(self, database: Database, attempts: Attempts) -> None:
        self._database, self._attempts = database, attempts

    def list(self) -> list[Speaker]:
        with self._database.read() as connection:
            return [_summary(row) for row in connection.execute(_SUMMARY.order_by(speakers.c.id))]

    def get(self, speaker: str) -> Speaker | None:
        with self._database.read() as connection:
            row = connection.execute(_SUMMARY.where(speakers.c.id == checked_id(speaker))).first()
        return _summary(row) if row else None

    def delete(self, speaker: str) -> bool:
        """Erase the template and takes, or lift an opt-out. False if there was nothing to erase."""
        speaker = checked_id(speaker)
        with self._database.write(speaker) as connection:
            return self._attempts.erase(connection, speaker, Reason.NOT_ENROLLED, Reason.NOT_ENROLLED)

    def opt_out(self, speaker: str) -> None:
        """Erase the template and takes, and refuse to enrol this speaker again."""
        speaker = checked_id(speaker)
        with self._database.write(speaker) as connection:
            self._attempts.erase(connection, speaker, Reason.OPTED_OUT, Reason.OPTED_OUT)
            connection.execute(speakers.insert().values(id=speaker, opted_out=True, failures=0))

    def unlock(self, speaker: str) -> bool:
        """Forget the failed tries. False if the speaker is unknown."""
        speaker = checked_id(speaker)
        with self._database.write(speaker) as connection:
            self._attempts.forget_tries(connection, speaker)
            cleared = speakers.update().where(speakers.c.id == speaker).values(failures=0, failed_at=None)
            return connection.execute(cleared).rowcount > 0


def _summary(row: Row) -> Speaker:
    until = lockout.locked_until(row.failures, row.failed_at)
    locked = until > time.time()
    return Speaker(
        id=row.id,
        status="opted_out" if row.opted_out else "locked" if locked else "enrolled",
        engine=row.engine,
        enrolled_at=_moment(row.enrolled_at),
        accepted_at=_moment(row.accepted_at),
        failures=row.failures,
        locked_until=_moment(until if locked else None),
    )


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(round(seconds), UTC)
