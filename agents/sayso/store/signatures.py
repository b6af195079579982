"""The short vectors that identification searches, in the order in which they changed."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from sayso.schemas.arrays import Floats
from sayso.store.database import Database, Row, count_up, upsert
from sayso.store.tables import signatures
from sayso.store.vault import Vault

Place = tuple[int, str]
START: Place = (0, "")

_ORDER = signatures.c["serial", "speaker"]
_CHANGES = (
    signatures.select()
    .where(sa.tuple_(*_ORDER) > sa.tuple_(sa.bindparam("seen", type_=sa.BigInteger), sa.bindparam("last")))
    .order_by(*_ORDER)
    .limit(5000)
)


def put(
    connection: sa.Connection,
    speaker: str,
    engine: str | None = None,
    model: str | None = None,
    sealed: bytes | None = None,
) -> None:
    """With no engine, the speaker is gone. With no signature, the first worker that wants it makes it."""
    serial = count_up(connection, "signatures")
    upsert(connection, signatures, speaker=speaker, serial=serial, engine=engine, model=model, sealed=sealed)


class Signatures:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database, self._vault = database, vault

    def changes(self, after: Place) -> Sequence[Row]:
        """The next batch; empty once there are no more."""
        with self._database.read() as connection:
            return connection.execute(_CHANGES, {"seen": after[0], "last": after[1]}).all()

    def fill(self, row: Row, model: str, signature: Floats) -> None:
        """Save other workers from making it too, unless the speaker has changed meanwhile."""
        with self._database.write(row.speaker) as connection:
            unchanged = signatures.update().where(
                signatures.c.speaker == row.speaker, signatures.c.serial == row.serial
            )
            connection.execute(unchanged.values(model=model, sealed=self.seal(row.speaker, signature)))

    def seal(self, speaker: str, signature: Floats) -> bytes:
        return self._vault.seal(speaker, signature.astype("<f4").tobytes())

    def open(self, speaker: str, sealed: bytes) -> Floats:
        return np.frombuffer(self._vault.open(speaker, sealed), "<f4")
