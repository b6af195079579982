"""Templates as the scoring agent reads and writes them. Only this needs the key."""

from contextlib import suppress

import sqlalchemy as sa

from sayso.schemas.errors import UndecodableError
from sayso.schemas.speech import Utterance
from sayso.schemas.template import TAKES, TEMPLATE, Template
from sayso.store.cache import TemplateCache
from sayso.store.database import Database
from sayso.store.tables import speakers
from sayso.store.vault import Vault


class Templates:
    def __init__(self, database: Database, cache: TemplateCache, vault: Vault) -> None:
        self._database, self._cache, self._vault = database, cache, vault

    def get(self, speaker: str, revision: str) -> Template | None:
        """None once the speaker has been erased."""
        if cached := self._cache.get(revision):
            with suppress(UndecodableError):
                return TEMPLATE.decode(self._vault.open(speaker, cached))
        with self._database.read() as connection:
            row = connection.execute(
                sa.select(*speakers.c["revision", "template"]).where(speakers.c.id == speaker)
            ).first()
        if row is None or row.template is None:
            return None
        self._cache.put(row.revision, row.template)
        return TEMPLATE.decode(self._vault.open(speaker, row.template))

    def takes(self, speaker: str) -> list[Utterance] | None:
        with self._database.read() as connection:
            sealed = connection.scalar(sa.select(speakers.c.takes).where(speakers.c.id == speaker))
        return None if sealed is None else TAKES.decode(self._vault.open(speaker, sealed))

    def refresh(self, speaker: str, revision: str, template: Template) -> None:
        """Store the same enrolment as another model sees it, unless it has been replaced meanwhile."""
        with self._database.write(speaker) as connection:
            unchanged = speakers.update().where(speakers.c.id == speaker, speakers.c.revision == revision)
            connection.execute(unchanged.values(template=self.seal(speaker, template)))
        self._cache.drop(revision)

    def seal(self, speaker: str, template: Template) -> bytes:
        return self._vault.seal(speaker, TEMPLATE.encode(template))

    def seal_takes(self, speaker: str, takes: list[Utterance]) -> bytes:
        return self._vault.seal(speaker, TAKES.encode(takes))
