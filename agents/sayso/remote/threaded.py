"""An asyncio client on a thread of its own, for programs without an event loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from sayso.schemas.errors import SaysoError

P = ParamSpec("P")
T = TypeVar("T")
C = TypeVar("C", bound=AbstractAsyncContextManager[Any])


class Threaded(Generic[C]):
    def __init__(self, client: C) -> None:
        self._client, self._closing = client, asyncio.Event()
        self._gate, self._closed = threading.Lock(), False
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(started)), name="sayso", daemon=True)
        self._thread.start()
        self._loop = started.result()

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

    def _run(self, start: Callable[[C], Coroutine[Any, Any, T]]) -> T:
        with self._gate:
            if self._closed:
                raise SaysoError("this client is closed")
            answer = asyncio.run_coroutine_threadsafe(self._tracked(start), self._loop)
        return answer.result()

    async def _tracked(self, start: Callable[[C], Coroutine[Any, Any, T]]) -> T:
        self._calls.add(call := asyncio.create_task(start(self._client)))
        call.add_done_callback(self._calls.discard)
        return await call

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        self._calls: set[asyncio.Task[Any]] = set()
        try:
            await self._client.__aenter__()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(asyncio.get_running_loop())
        await self._closing.wait()
        await asyncio.gather(*self._calls, return_exceptions=True)
        await self._client.__aexit__(None, None, None)


def blocking(method: Callable[Concatenate[C, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Threaded[C], P], T]:
    @wraps(method)
    def call(self: Threaded[C], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(lambda client: method(client, *args, **kwargs))

    return call
