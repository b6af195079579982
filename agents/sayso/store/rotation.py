"""Sealing everything again with the first key, while calls go on."""

import sqlalchemy as sa

from sayso.schemas.claims import LOCAL
from sayso.store import audit, tables, watchlist
from sayso.store.database import Database
from sayso.store.vault import Vault, retire_keys

_SEALED = (tables.voices, tables.signatures, tables.imprints, tables.drafts, tables.watchlist)
_BATCH = 200


def rotate(database: Database, vault: Vault) -> int:
    """How many rows were sealed again. It can be stopped at any point, and run again."""
    rows = 0
    while changed := sum(_pass_over(database, vault, table) for table in _SEALED):
        rows += changed
    with database.write("key") as connection:
        retire_keys(connection, vault)
        audit.record(connection, LOCAL, "key.rotate", vault.header[1:].hex(), f"{rows} records sealed again")
    return rows


def _pass_over(database: Database, vault: Vault, table: sa.Table) -> int:
    sealed, key = [column for column in table.c if isinstance(column.type, sa.LargeBinary)], list(table.primary_key)
    header = sa.literal(vault.header, sa.LargeBinary)
    stale = sa.or_(*(sa.func.substr(column, 1, len(vault.header)) != header for column in sealed))
    query, changed = sa.select(*key).where(stale).order_by(*key).limit(_BATCH), 0
    batch = query
    while True:
        with database.read() as connection:
            names = connection.execute(batch).all()
        if not names:
            return changed
        for name in names:
            subject, this = name._mapping.get("speaker", watchlist.SUBJECT), sa.tuple_(*key) == tuple(name)
            with database.write(subject) as connection:
                if row := connection.execute(sa.select(*sealed).where(this, stale)).first():
                    fresh = {column: vault.reseal(subject, value) for column, value in row._asdict().items()}
                    changed += connection.execute(table.update().where(this).values(fresh)).rowcount
        batch = query.where(sa.tuple_(*key) > tuple(names[-1]))
