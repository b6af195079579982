"""The gateway's keys. Each is 256 random bits, so a plain hash is as hard to undo as a slow one."""

import hashlib
import secrets
import time
from collections.abc import Collection

import sqlalchemy as sa

from sayso.schemas.claims import LOCAL, checked_id
from sayso.schemas.errors import BadInputError, ConflictError
from sayso.schemas.records import ApiKey, Role, moment
from sayso.store import audit
from sayso.store.database import Database
from sayso.store.tables import api_keys

FROM_SETTINGS = "SAYSO_API_KEY"


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogateescape")).hexdigest()


class ApiKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, roles: Collection[Role], actor: str = LOCAL) -> str:
        """The key itself, which cannot be had again."""
        name = checked_id(name, "key's name")
        if not roles or name in (LOCAL, audit.SAYSO, FROM_SETTINGS):
            raise BadInputError(f"a key needs a role, and a name other than {LOCAL}, {audit.SAYSO} or {FROM_SETTINGS}")
        with self._database.write("api keys") as connection:
            if connection.execute(api_keys.select().where(api_keys.c.name == name)).first():
                raise ConflictError(f"there is a key named {name} already")
            return _insert(connection, name, roles, actor)

    def create_first(self) -> str | None:
        """An administrator's key, if there is no key at all."""
        with self._database.write("api keys") as connection:
            if connection.execute(api_keys.select()).first():
                return None
            return _insert(connection, "admin", [Role.ADMIN], audit.SAYSO)

    def revoke(self, name: str, actor: str = LOCAL) -> bool:
        name = checked_id(name, "key's name")
        with self._database.write("api keys") as connection:
            if known := connection.execute(api_keys.delete().where(api_keys.c.name == name)).rowcount > 0:
                audit.record(connection, actor, "api_key.revoke", name)
            return known

    def by_hash(self) -> dict[str, ApiKey]:
        with self._database.read() as connection:
            rows = connection.execute(api_keys.select().order_by(api_keys.c.name)).all()
        return {row.hash: ApiKey(row.name, tuple(map(Role, row.roles.split())), moment(row.created_at)) for row in rows}


def _insert(connection: sa.Connection, name: str, roles: Collection[Role], actor: str) -> str:
    secret, listed = f"sayso_{secrets.token_urlsafe(32)}", " ".join(sorted(set(roles)))
    connection.execute(api_keys.insert().values(name=name, hash=hashed(secret), roles=listed, created_at=time.time()))
    audit.record(connection, actor, "api_key.create", name, listed)
    return secret
