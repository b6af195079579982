"""One process's handles on the database and the cache."""

from functools import cached_property

from sayso.settings import Settings
from sayso.store.attempts import Attempts
from sayso.store.cache import TemplateCache
from sayso.store.database import Database
from sayso.store.speakers import Speakers
from sayso.store.templates import Templates
from sayso.store.vault import Vault


class Store:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.cache = TemplateCache(settings)
        self.database = Database(settings)
        self.attempts = Attempts(self.database, self.cache)
        self.speakers = Speakers(self.database, self.attempts)

    @cached_property
    def templates(self) -> Templates:
        return Templates(self.database, self.cache, Vault.unlock(self._settings, self.database))

    def close(self) -> None:
        self.cache.close()
        self.database.close()
