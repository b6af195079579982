"""One stream's audio, between the socket that fills it and the tries that use it."""

import asyncio
import math
import time

from sayso.audio.clock import RATE, to_samples
from sayso.schemas.arrays import Tensor

TICK_S = 0.1  # calls read and send on a common beat, so that many chunks share one request to the broker

_SAMPLE = 2
_MOST_HELD = to_samples(40)  # more than a try can need; a sender who is further ahead waits
_EAGER = to_samples(1)  # this much at once is a recording, not a live line, and need not wait for the clock
_SOON = to_samples(2.5 * TICK_S)
_READING_S = 0.004  # sockets are read this long before the beat


class Line:
    """Positions are samples from the start of the stream.

    Given its `socket`, a line reads it once a tick while no phrase is about to end: five frames cost little more
    than one.
    """

    def __init__(self, socket: asyncio.ReadTransport | None = None) -> None:
        self.received = 0
        self.last_at = self._began = time.time()
        self._socket = socket
        self._nap: asyncio.TimerHandle | None = None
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
        if self._hurried():
            self._read_on()
        elif self._socket and not self._nap:
            loop = asyncio.get_running_loop()
            tick = math.floor((loop.time() + 2 * _READING_S) / TICK_S + 1) * TICK_S
            self._socket.pause_reading()
            self._nap = loop.call_at(tick - _READING_S, self._read_on)
        while self.received - self._first > _MOST_HELD and not self.closed:
            await self._await_room()

    def close(self, *, hung_up: bool) -> None:
        if not self.closed:
            self.closed, self.hung_up = True, hung_up
        self._read_on()
        self._room.set()
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    async def wait(self, until: float, sent: int, due: int | None) -> None:
        """Until the loop's time `until`, a `wake`, the sample `due`, or much more audio than has been `sent`."""
        self._wake_at = min(sent + _EAGER, due or sent + _EAGER)
        if self._hurried():
            self._read_on()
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

    def _hurried(self) -> bool:
        ahead = self.received - RATE * (self.last_at - self._began)
        return self.closed or self._wake_at - self.received < _SOON or ahead > _EAGER

    def _read_on(self) -> None:
        if self._socket and self._nap:
            self._nap.cancel()
            self._nap = None
            self._socket.resume_reading()

    async def _await_room(self) -> None:
        """A nap's end may have undone the pause that the socket's own reader asked for."""
        self._room.clear()
        if self._socket:
            self._socket.pause_reading()
        try:
            await self._room.wait()
        finally:
            if self._socket:
                self._socket.resume_reading()
