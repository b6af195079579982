"""The client for programs without an event loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sayso.client.asynchronous import AsyncSayso
from sayso.schemas.errors import SaysoError
from sayso.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncSayso, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Sayso", P], T]:
    @wraps(method)
    def call(self: "Sayso", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._gate:
            if self._closed:
                raise SaysoError("this client is closed")
            answer = asyncio.run_coroutine_threadsafe(method(self._client, *args, **kwargs), self._loop)
        return answer.result()

    return call


class Sayso:
    """`AsyncSayso` on a thread of its own. Any number of threads may share one. Close it, or use `with`."""

    enroll = _blocking(AsyncSayso.enroll)
    verify = _blocking(AsyncSayso.verify)

    def __init__(self, settings: Settings | None = None) -> None:
        self._client, self._closing = AsyncSayso(settings), asyncio.Event()
        self._gate, self._closed = threading.Lock(), False
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(started)), name="sayso", daemon=True)
        self._thread.start()
        self._loop = started.result()
        self.speakers = self._client.speakers

    def close(self) -> None:
        """Calls in flight get their answers first."""
        with self._gate:
            if not self._closed:
                self._closed = True
                self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        try:
            await self._client.__aenter__()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(asyncio.get_running_loop())
        await self._closing.wait()
        await self._client.__aexit__()
