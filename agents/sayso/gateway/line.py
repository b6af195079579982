"""One stream's audio, between the socket that fills it and the tries that use it."""

import asyncio
import time

from sayso.audio.clock import to_samples
from sayso.schemas.arrays import Tensor

_SAMPLE = 2
_MOST_HELD = to_samples(40)  # twice what a try can need; a sender who is further ahead waits
_EAGER = to_samples(1)  # this much at once is a recording, not a live line, and need not wait for the clock


class Line:
    """Positions are samples from the start of the stream."""

    def __init__(self) -> None:
        self.received = 0
        self.last_at = time.time()
        self.closed = self.hung_up = False
        self._held = bytearray()
        self._first = 0
        self._wake_at = _EAGER
        self._changed, self._room = asyncio.Event(), asyncio.Event()

    async def hear(self, pcm: bytes) -> None:
        self._held += pcm
        self.received += len(pcm) // _SAMPLE
        self.last_at = time.time()
        if self.received >= self._wake_at:
            self.wake()
        while self.received - self._first > _MOST_HELD and not self.closed:
            self._room.clear()
            await self._room.wait()

    def close(self, *, hung_up: bool) -> None:
        if not self.closed:
            self.closed, self.hung_up = True, hung_up
        self._room.set()
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    async def wait(self, until: float, sent: int, due: int | None) -> None:
        """Until the loop's time `until`, a `wake`, the sample `due`, or much more audio than has been `sent`."""
        self._wake_at = min(sent + _EAGER, due or sent + _EAGER)
        timer = asyncio.get_running_loop().call_at(until, self.wake)
        await self._changed.wait()
        timer.cancel()
        self._changed.clear()

    def eager(self, sent: int) -> bool:
        return self.received - sent >= _EAGER

    def between(self, start: int, end: int) -> Tensor:
        data = self._held[_SAMPLE * (start - self._first) : _SAMPLE * (end - self._first)]
        return Tensor("<i2", (end - start,), bytes(data))

    def forget(self, before: int) -> None:
        del self._held[: _SAMPLE * (before - self._first)]
        self._first = before
        self._room.set()
