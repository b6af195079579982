"""Who may come in, and how many. Everything here answers at once: nobody queues at the door."""

import asyncio
import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from aiolimiter import AsyncLimiter
from cachetools import LRUCache

from sayso.client.pipeline import Pipeline
from sayso.monitoring import metrics
from sayso.schemas.errors import BusyError, DeniedError, ForbiddenError, TooFastError
from sayso.schemas.records import ApiKey, Role
from sayso.store.api_keys import FROM_SETTINGS, hashed

_KEYS_FRESH_S = 2  # how long a revoked key still works
_KEYS_RECHECK_S = 0.1  # so that a new key works at once, and wrong ones cannot keep the database busy
_MOST_AWAITED = 256
_UPLOAD_BYTES = 512 << 20


class Door:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._settings = pipeline, pipeline.settings
        own = self._settings.api_key
        self._own = {hashed(own.get_secret_value()): ApiKey(FROM_SETTINGS, (Role.ADMIN,))} if own else {}
        self._keys: dict[str, ApiKey] = {}
        self._read_at, self._reading = -math.inf, asyncio.Lock()
        self._rates: LRUCache[str, AsyncLimiter] = LRUCache(10_000)
        self._bytes = 0
        self.calls = self.strangers = 0
        self.closing = False

    async def admit(self, secret: str | None, roles: Collection[Role]) -> ApiKey:
        """The key must have one of `roles`, or be an administrator's."""
        if not secret:
            raise DeniedError("send an API key, as Authorization: Bearer KEY")
        digest = hashed(secret)
        if (key := self._own.get(digest) or await self._stored(digest)) is None:
            raise DeniedError("this API key is unknown or revoked")
        await self.pace(f"key {key.name}")
        require(key, roles)
        return key

    async def pace(self, client: str) -> None:
        if (rate := self._rates.get(client)) is None:
            rate = self._rates[client] = AsyncLimiter(self._settings.max_requests_per_s, 1)
        if not rate.has_capacity():
            metrics.REFUSALS.labels("rate").inc()
            raise TooFastError(f"the limit is {self._settings.max_requests_per_s} requests a second")
        await rate.acquire()

    @contextmanager
    def call(self, upload_bytes: int = 0) -> Iterator[None]:
        """Room for one stream or upload."""
        if self.closing or self.calls >= self._settings.max_calls:
            _refuse("calls", f"this gateway is stopping, or holds its limit of {self._settings.max_calls} calls")
        if self._pipeline.behind or self._pipeline.awaited >= _MOST_AWAITED:
            _refuse("behind", "the workers are behind")
        if self._bytes and self._bytes + upload_bytes > _UPLOAD_BYTES:
            _refuse("memory", "too many large uploads are in progress")
        self.calls += 1
        self._bytes += upload_bytes
        try:
            yield
        finally:
            self.calls -= 1
            self._bytes -= upload_bytes

    @contextmanager
    def stranger(self) -> Iterator[None]:
        """Room for a connection that has yet to show a key or token. These can never crowd out a call in progress."""
        if self.strangers >= self._settings.max_calls:
            _refuse("calls", "too many streams have yet to start")
        self.strangers += 1
        try:
            yield
        finally:
            self.strangers -= 1

    async def _stored(self, digest: str) -> ApiKey | None:
        async with self._reading:
            if time.monotonic() - self._read_at > (_KEYS_FRESH_S if digest in self._keys else _KEYS_RECHECK_S):
                self._keys = await asyncio.to_thread(self._pipeline.store.api_keys.by_hash)
                self._read_at = time.monotonic()
        return self._keys.get(digest)


def require(key: ApiKey, roles: Collection[Role]) -> None:
    if Role.ADMIN not in key.roles and not set(key.roles) & set(roles):
        raise ForbiddenError(f"this needs a key with the role {' or '.join(dict.fromkeys([*roles, Role.ADMIN]))}")


def _refuse(limit: str, why: str) -> None:
    metrics.REFUSALS.labels(limit).inc()
    raise BusyError(f"{why}; try again shortly")
