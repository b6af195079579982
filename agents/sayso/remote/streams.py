"""One live stream to a gateway."""

from collections.abc import AsyncIterator

import aiohttp
import msgspec

from sayso.schemas.api import Decided, Failed, Stop, StreamEvent, error_of
from sayso.schemas.errors import ServiceError

_EVENT: msgspec.json.Decoder[StreamEvent] = msgspec.json.Decoder(StreamEvent)


class Stream:
    """Send audio as it comes, and iterate over the events meanwhile. They end after the final decision."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, audio: bytes) -> None:
        """Audio that comes after the gateway has closed the stream is dropped; the events tell why it did."""
        try:
            await self._socket.send_bytes(audio)
        except ConnectionError:
            return

    async def stop(self) -> None:
        """There is no more audio."""
        try:
            await self._socket.send_str(msgspec.json.encode(Stop(event="stop")).decode())
        except ConnectionError:
            return

    async def __aiter__(self) -> AsyncIterator[StreamEvent]:
        over = False
        async for message in self._socket:
            if message.type is aiohttp.WSMsgType.TEXT:
                if isinstance(event := _EVENT.decode(message.data), Failed):
                    raise error_of(event.problem)
                yield event
                over |= isinstance(event, Decided) and event.final
        if not over:
            raise ServiceError("the stream closed before its final decision")
