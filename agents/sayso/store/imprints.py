"""What is remembered of each speaker's recordings, so that a replay of one is known."""

import time
from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa

from sayso.schemas.template import TAKES
from sayso.scoring.replay import imprint
from sayso.store.database import Row
from sayso.store.tables import imprints, voices
from sayso.store.vault import Vault

Kind = Literal["take", "accepted", "failed"]
# Counted apart, so that a fraudster cannot push the customer's calls out with calls of his own.
_KEPT = {"accepted": 40, "failed": 10}
_OF_SPEAKER = imprints.select().where(imprints.c.speaker == sa.bindparam("claimed")).order_by(imprints.c.at)
_INSERT = imprints.insert()


class Imprints:
    """One speaker's, within a transaction that holds that speaker's lock."""

    def __init__(self, connection: sa.Connection, vault: Vault, speaker: str) -> None:
        self._connection, self._vault, self._speaker = connection, vault, speaker
        self._rows = self._read()
        if not any(row.kind == "take" for row in self._rows):
            self._remember_takes()

    def all(self) -> list[bytes]:
        return [self._vault.open(self._speaker, row.sealed) for row in self._rows]

    def remember(self, name: str, kind: Kind, made: bytes) -> None:
        self._connection.execute(_INSERT, self._row(name, kind, made))
        if old := [row.id for row in self._rows if row.kind == kind][: 1 - _KEPT[kind]]:
            self._connection.execute(
                imprints.delete().where(imprints.c.speaker == self._speaker, imprints.c.id.in_(old))
            )

    def _remember_takes(self) -> None:
        sealed = self._connection.scalar(sa.select(voices.c.takes).where(voices.c.speaker == self._speaker))
        if sealed is not None:
            takes = TAKES.decode(self._vault.open(self._speaker, sealed))
            rows = [self._row(f"{time.time_ns()}.{n}", "take", imprint(take)) for n, take in enumerate(takes)]
            self._connection.execute(_INSERT, rows)
            self._rows = self._read()

    def _read(self) -> Sequence[Row]:
        return self._connection.execute(_OF_SPEAKER, {"claimed": self._speaker}).all()

    def _row(self, name: str, kind: Kind, made: bytes) -> dict[str, object]:
        sealed = self._vault.seal(self._speaker, made)
        return {"speaker": self._speaker, "id": name, "kind": kind, "at": time.time(), "sealed": sealed}


def retire_takes(connection: sa.Connection, speaker: str) -> None:
    """A replaced enrolment's takes are still recordings of this customer."""
    connection.execute(
        imprints.update().where(imprints.c.speaker == speaker, imprints.c.kind == "take").values(kind="accepted")
    )
