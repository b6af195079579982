"""Templates as the scoring agent reads and writes them."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import sqlalchemy as sa

from sayso.schemas.errors import UndecodableError
from sayso.schemas.speech import Utterance
from sayso.schemas.template import TAKES, TEMPLATE, Template
from sayso.store.cache import TemplateCache
from sayso.store.database import Database, Row
from sayso.store.tables import speakers, voices
from sayso.store.vault import Vault

_SEALED = sa.select(speakers.c.id, speakers.c.revision, voices.c.template).join(
    voices, voices.c.speaker == speakers.c.id
)
_ONE = _SEALED.where(speakers.c.id == sa.bindparam("claimed"))
_NEXT = (
    sa.select(speakers.c.id)
    .where(speakers.c.engine == sa.bindparam("engine"), speakers.c.id > sa.bindparam("after"))
    .order_by(speakers.c.id)
    .limit(sa.bindparam("count"))
)
_NEXT_WITH_PHRASE = _NEXT.where(speakers.c.phrase == sa.bindparam("phrase"))


class Templates:
    def __init__(self, database: Database, cache: TemplateCache, vault: Vault) -> None:
        self._database, self._cache, self._vault = database, cache, vault

    def get(self, speaker: str, revision: str) -> Template | None:
        """None once the speaker has been erased."""
        if cached := self._cache.get(revision):
            with suppress(UndecodableError):
                return self.open(speaker, cached)
        with self._database.read() as connection:
            row = connection.execute(_ONE, {"claimed": speaker}).first()
        if row is None:
            return None
        self._cache.put(row.revision, row.template)
        return self.open(speaker, row.template)

    def some(self, wanted: Collection[str]) -> Sequence[Row]:
        """The `id`, `revision` and sealed `template` of those who are still enrolled, by id."""
        with self._database.read() as connection:
            return connection.execute(_SEALED.where(speakers.c.id.in_(wanted)).order_by(speakers.c.id)).all()

    def following(self, after: str, count: int, engine: str, phrase: str | None) -> Sequence[Row]:
        """As `some`, for the next speakers by id; with no `phrase`, whatever they say."""
        with self._database.read() as connection:
            query, about = _NEXT if phrase is None else _NEXT_WITH_PHRASE, {"engine": engine, "phrase": phrase}
            # The ids first: a join would walk through all the voices before them.
            chosen = connection.scalars(query, {**about, "after": after, "count": count}).all()
        return self.some(chosen)

    def takes(self, speaker: str) -> list[Utterance] | None:
        with self._database.read() as connection:
            sealed = connection.scalar(sa.select(voices.c.takes).where(voices.c.speaker == speaker))
        return None if sealed is None else self.open_takes(speaker, sealed)

    def refresh(self, speaker: str, revision: str, template: Template) -> None:
        """Store the same enrolment as another model sees it, unless it has been replaced meanwhile."""
        unchanged = sa.exists().where(speakers.c.id == speaker, speakers.c.revision == revision)
        with self._database.write(speaker) as connection:
            stored = voices.update().where(voices.c.speaker == speaker, unchanged)
            connection.execute(stored.values(template=self.seal(speaker, template)))
        self._cache.drop(revision)

    def seal(self, subject: str, template: Template) -> bytes:
        return self._vault.seal(subject, TEMPLATE.encode(template))

    def open(self, subject: str, sealed: bytes) -> Template:
        return TEMPLATE.decode(self._vault.open(subject, sealed))

    def seal_takes(self, subject: str, takes: list[Utterance]) -> bytes:
        return self._vault.seal(subject, TAKES.encode(takes))

    def open_takes(self, subject: str, sealed: bytes) -> list[Utterance]:
        return TAKES.decode(self._vault.open(subject, sealed))
