"""Who did what. Entries are only ever added, in the transaction of the change that they describe."""

import time

import sqlalchemy as sa

from sayso.schemas.claims import checked_id
from sayso.schemas.errors import BadInputError
from sayso.schemas.records import AuditEntry, Page, moment
from sayso.store.database import Database, page
from sayso.store.tables import audit

SAYSO = "sayso"  # the actor of what the service does by itself
_INSERT = audit.insert()


def record(connection: sa.Connection, actor: str, action: str, subject: str, detail: str = "") -> None:
    entry = {"at": time.time(), "actor": actor, "action": action, "subject": subject, "detail": detail}
    connection.execute(_INSERT, entry)


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, subject: str | None = None, after: str | None = None, limit: int = 100) -> Page[AuditEntry]:
        """Newest first."""
        query = audit.select().order_by(audit.c.number.desc())
        if subject is not None:
            query = query.where(audit.c.subject == checked_id(subject))
        if after is not None:
            if not (after.isascii() and after.isdecimal() and len(after) < 19):
                raise BadInputError("after must be the next of an earlier page")
            query = query.where(audit.c.number < int(after))
        return page(
            self._database,
            query,
            limit,
            lambda row: AuditEntry(row.number, moment(row.at), row.actor, row.action, row.subject, row.detail),
            lambda entry: str(entry.number),
        )
