"""One process's handles on the database and the cache. Those that need the key are opened on first use."""

from functools import cached_property

from sayso.settings import Settings
from sayso.store.api_keys import ApiKeys
from sayso.store.audit import Audit
from sayso.store.cache import TemplateCache
from sayso.store.claims import Claims
from sayso.store.database import Database
from sayso.store.enrolments import Enrolments
from sayso.store.erasure import Eraser
from sayso.store.history import History
from sayso.store.ledger import Ledger
from sayso.store.outbox import Outbox
from sayso.store.readings import Readings
from sayso.store.sessions import Sessions
from sayso.store.signatures import Signatures
from sayso.store.speakers import Speakers
from sayso.store.templates import Templates
from sayso.store.vault import Vault
from sayso.store.verdicts import Verdicts
from sayso.store.watchlist import Entries


class Store:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.cache = TemplateCache(settings)
        self.database = database = Database(settings)
        self.ledger = Ledger(database, notify=settings.webhook_url is not None)
        self.eraser = Eraser(database, self.cache, self.ledger, settings.expire_days)
        self.claims = Claims(settings, database, self.ledger, self.eraser)
        self.sessions = Sessions(database, self.claims.longest_live_try_s)
        self.speakers = Speakers(database, self.eraser)
        self.watchlist = Entries(database, self.ledger)
        self.history = History(database)
        self.readings = Readings(database)
        self.api_keys = ApiKeys(database)
        self.outbox = Outbox(database)
        self.audit = Audit(database)

    @cached_property
    def vault(self) -> Vault:
        return Vault.unlock(self._settings, self.database)

    @cached_property
    def templates(self) -> Templates:
        return Templates(self.database, self.cache, self.vault)

    @cached_property
    def signatures(self) -> Signatures:
        return Signatures(self.database, self.vault)

    @cached_property
    def enrolments(self) -> Enrolments:
        return Enrolments(self.database, self.ledger, self.eraser, self.vault)

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts(self.database, self.ledger, self.eraser, self.cache, self.vault)

    def close(self) -> None:
        self.cache.close()
        self.database.close()
