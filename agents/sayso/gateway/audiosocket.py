"""Asterisk's AudioSocket. Its one credential is the UUID, which is a session's token."""

import asyncio
import logging
import struct
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

from sayso.audio.clock import RATE
from sayso.audio.live import LineDecoder
from sayso.gateway import calls, problems
from sayso.gateway.line import Line
from sayso.gateway.routing import Service
from sayso.schemas.errors import BadInputError

log = logging.getLogger(__name__)

_HEADER = struct.Struct(">BH")
_HANG_UP, _ID, _ERROR = 0x00, 0x01, 0xFF
_RATES = dict(enumerate((RATE, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000), 0x10))
_SILENCE = _HEADER.pack(0x10, 320) + bytes(320)
_QUIET_S = 0.7  # Asterisk drops the whole call after two seconds with no frame either way
_PARTING_S = 2


class Frame(NamedTuple):
    kind: int
    payload: bytes


class Parser:
    """Bytes in, frames out. It holds at most one frame, whose length is 16 bits."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, data: bytes) -> list[Frame]:
        self._held += data
        frames, at = [], 0
        while len(self._held) - at >= _HEADER.size:
            kind, length = _HEADER.unpack_from(self._held, at)
            if (end := at + _HEADER.size + length) > len(self._held):
                break
            frames.append(Frame(kind, bytes(self._held[at + _HEADER.size : end])))
            at = end
        del self._held[:at]
        return frames


class Audio:
    """The rate is each frame's own, and changes if the call's codec does. Key presses and the like give nothing."""

    def __init__(self) -> None:
        self._kind, self._decoder = 0x10, LineDecoder("pcm16", RATE)

    def decode(self, frame: Frame) -> bytes:
        if frame.kind not in _RATES:
            return b""
        if frame.kind != self._kind:
            self._kind, self._decoder = frame.kind, LineDecoder("pcm16", _RATES[frame.kind])
        return self._decoder.decode(frame.payload)


async def serve(service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    frames = _frames(reader)

    async def feed(line: Line) -> None:
        audio, keeping = Audio(), asyncio.create_task(keep_alive(line))
        try:
            async for frame in frames:
                if frame.kind in (_HANG_UP, _ERROR):
                    return
                if pcm := audio.decode(frame):
                    await line.hear(pcm)
        finally:
            keeping.cancel()

    async def keep_alive(line: Line) -> None:
        while True:
            await asyncio.sleep(_QUIET_S)
            if time.time() - line.last_at > _QUIET_S:
                writer.write(_SILENCE)

    try:
        with service.door.stranger():
            token = await _token(frames)
        with service.door.call():
            peer = writer.get_extra_info("peername")
            await calls.hold(service, await calls.redeem(service, token, peer and peer[0]), writer.transport, feed)
    except Exception as error:
        log.warning("an AudioSocket stream was refused or failed: %s", problems.problem_of(error).detail)
    # Asterisk goes on with the dialplan after this frame, but hangs up on the caller if one of its writes fails first.
    with suppress(OSError, TimeoutError, RuntimeError):
        writer.write(_HEADER.pack(_HANG_UP, 0))
        writer.write_eof()
        async with asyncio.timeout(_PARTING_S):
            while await reader.read(1 << 16):
                pass
    writer.close()


async def _frames(reader: asyncio.StreamReader) -> AsyncIterator[Frame]:
    parser = Parser()
    while data := await reader.read(1 << 16):
        for frame in parser.feed(data):
            yield frame


async def _token(frames: AsyncIterator[Frame]) -> str:
    with suppress(TimeoutError, ConnectionError):
        async with asyncio.timeout(calls.FIRST_MESSAGE_S):
            if (frame := await anext(frames, None)) and frame.kind == _ID and len(frame.payload) == 16:
                return str(uuid.UUID(bytes=frame.payload))
    raise BadInputError(f"a stream starts with its UUID, within {calls.FIRST_MESSAGE_S} seconds")
