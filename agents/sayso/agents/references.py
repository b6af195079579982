"""What the scoring agent compares a call with: one template, everybody's, or the watchlist's."""

import logging
import time

from sayso.engines.engine import Engine
from sayso.engines.watchlist import Watchlist
from sayso.schemas.errors import UndecodableError
from sayso.schemas.messages import Features
from sayso.schemas.speech import Speech
from sayso.schemas.template import Template
from sayso.store import signatures, watchlist
from sayso.store.database import Row
from sayso.store.store import Store
from sayso.store.templates import Templates

log = logging.getLogger(__name__)

_CATCH_UP_S = 4  # other calls wait meanwhile
_BATCH = 100


class References:
    """Another model's template is never scored: it is made again from the stored takes."""

    def __init__(self, templates: Templates) -> None:
        self._templates = templates

    def get(self, engine: Engine, speaker: str, revision: str) -> Template | None:
        template = self._templates.get(speaker, revision)
        return template and self._current(engine, speaker, revision, template)

    def some(self, engine: Engine, speakers: list[str]) -> dict[str, Template]:
        stored = ((row, self._templates.open(row.id, row.template)) for row in self._templates.some(speakers))
        found = ((row.id, self._current(engine, row.id, row.revision, one)) for row, one in stored)
        return {speaker: template for speaker, template in found if template}

    def _current(self, engine: Engine, speaker: str, revision: str, template: Template) -> Template | None:
        if template.engine != engine.name:  # enrolled again meanwhile
            return None
        if template.model == engine.model:
            return template
        if (takes := self._templates.takes(speaker)) is None:
            return None
        self._templates.refresh(speaker, revision, template := engine.rebuild(takes))
        return template


class Directory:
    """One engine's speakers, in memory. After the first search, each reads only what has changed."""

    def __init__(self, engine: Engine, stored: signatures.Signatures, references: References) -> None:
        self._engine, self._stored, self._references = engine, stored, references
        self._gallery, self._seen = engine.gallery(), signatures.START

    def __len__(self) -> int:
        return len(self._gallery)

    def catch_up(self) -> bool:
        """False if there was too much to do at once. What has been done is kept."""
        deadline = time.monotonic() + _CATCH_UP_S
        while rows := self._stored.changes(self._seen):
            for row in rows:
                if time.monotonic() > deadline:
                    return False
                try:
                    self._apply(row)
                except UndecodableError as error:  # one damaged record must not stop every search
                    log.error("a speaker is left out of identification: %s", error)
                self._seen = row.serial, row.speaker
        return True

    def nearest(self, speech: Speech) -> dict[str, Template]:
        shortlist = self._gallery.shortlist(self._engine.signature(speech), self._engine.shortlist_size)
        return self._references.some(self._engine, shortlist)

    def _apply(self, row: Row) -> None:
        engine, speaker = self._engine, row.speaker
        if row.engine != engine.name:
            self._gallery.drop(speaker)
        elif row.model == engine.model:
            self._gallery.put(speaker, self._stored.open(speaker, row.sealed))
        elif template := self._references.some(engine, [speaker]).get(speaker):
            self._gallery.put(speaker, signature := engine.signature(template))
            self._stored.fill(row, engine.model, signature)


class Screen:
    """The watchlist, in memory. Each attempt says which version it must be checked against."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self._entries, self._templates, self._engine = store.watchlist, store.templates, engine
        self._list, self._version = Watchlist(engine), 0
        self._added: dict[str, float] = {}

    def match(self, message: Features) -> str | None:
        if message.attempt.watchlist > self._version:
            self._catch_up()
            self._version = message.attempt.watchlist
        heard = (take for take in message.screening or message.takes if isinstance(take, Speech))
        return next(filter(None, map(self._list.match, heard)), None) if self._added else None

    def _catch_up(self) -> None:
        stored = self._entries.versions()
        for name in self._added.keys() - stored.keys():
            self._list.drop(name)
            del self._added[name]
        changed = [name for name, added_at in stored.items() if self._added.get(name) != added_at]
        for first in range(0, len(changed), _BATCH):
            for row in self._entries.some(changed[first : first + _BATCH]):
                template = self._templates.open(watchlist.SUBJECT, row.template)
                if template.model != self._engine.model:
                    template = self._engine.rebuild(self._templates.open_takes(watchlist.SUBJECT, row.takes))
                self._list.put(row.name, template)
                self._added[row.name] = row.added_at
