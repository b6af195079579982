"""Sealed templates in Redis, by revision. A miss, a flush or an outage only costs a read from SQL."""

import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sayso.monitoring.metrics import CACHE_LOOKUPS
from sayso.schemas.errors import BadInputError
from sayso.settings import Settings

if TYPE_CHECKING:
    from redis import Redis

log = logging.getLogger(__name__)

_KEEP_S = 3600
_PATIENCE_S = 0.25
_REST_S = 5  # after a failure, so that a dead Redis does not slow every call


class TemplateCache:
    """Without `SAYSO_REDIS` it holds nothing."""

    def __init__(self, settings: Settings) -> None:
        self._prefix = f"{settings.namespace}:template:"
        self._resting_until = 0.0
        self._redis: Redis | None = None
        if settings.redis:
            import redis  # a tenth of a second that the embedded default does without

            self._failure = redis.RedisError
            try:
                self._redis = redis.Redis.from_url(
                    settings.redis.get_secret_value(), socket_timeout=_PATIENCE_S, socket_connect_timeout=_PATIENCE_S
                )
            except ValueError:
                raise BadInputError("SAYSO_REDIS: give redis://host:port/db") from None

    def get(self, revision: str) -> bytes | None:
        sealed: bytes | None = self._ask(lambda redis: redis.get(self._prefix + revision))
        if self._redis:
            CACHE_LOOKUPS.labels("hit" if sealed else "miss").inc()
        return sealed

    def put(self, revision: str, sealed: bytes) -> None:
        self._ask(lambda redis: redis.set(self._prefix + revision, sealed, ex=_KEEP_S))

    def drop(self, revision: str | None) -> None:
        if revision:
            self._resting_until = 0  # an erasure is worth a wait
            self._ask(lambda redis: redis.delete(self._prefix + revision))

    def close(self) -> None:
        if self._redis:
            self._redis.close()

    def _ask(self, command: Callable[["Redis"], Any]) -> Any:
        if self._redis is None or time.monotonic() < self._resting_until:
            return None
        try:
            return command(self._redis)
        except self._failure as error:
            log.warning("Redis cannot be used, so templates come from SQL: %s", error)
            self._resting_until = time.monotonic() + _REST_S
            return None
