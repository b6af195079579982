"""The plain WebSocket: one JSON message, then binary audio; JSON events come back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from sayso.audio.live import LineDecoder
from sayso.gateway import calls, problems
from sayso.gateway.line import Line
from sayso.gateway.routing import SERVICE, Service, bearer
from sayso.gateway.tickets import ticket_for
from sayso.schemas.api import Failed, Start, Stop, StreamEvent
from sayso.schemas.errors import BadInputError, DeniedError
from sayso.schemas.records import ApiKey, Role
from sayso.store.sessions import Ticket

T = TypeVar("T")

_LARGEST_MESSAGE = 1 << 20
_ROLES = (Role.VERIFY, Role.ENROL)


@asynccontextmanager
async def accepted(request: web.Request, socket: web.WebSocketResponse, *, events: bool) -> AsyncIterator[None]:
    """Closes the socket, with the cause of any error: 1008 if it is the client's, 1013 to try again later."""
    await socket.prepare(request)
    code, text = WSCloseCode.OK, ""
    try:
        yield
    except Exception as error:
        found = problems.problem_of(error)
        retry = found.status == 429 or found.status >= 500
        code, text = WSCloseCode.TRY_AGAIN_LATER if retry else WSCloseCode.POLICY_VIOLATION, found.detail
        if events:
            await _tell(socket, Failed(found))
    await socket.close(code=code, message=text.encode("ascii", "replace")[:120])


def new_socket() -> web.WebSocketResponse:
    return web.WebSocketResponse(compress=False, max_msg_size=_LARGEST_MESSAGE + 1, timeout=2)


def parse(text: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInputError(f"not a {shape.__name__.lower()} message: {error}") from None


async def first_text(socket: web.WebSocketResponse) -> str:
    with suppress(TimeoutError):
        async with asyncio.timeout(calls.FIRST_MESSAGE_S):
            if (message := await socket.receive()).type is WSMsgType.TEXT:
                return str(message.data)
    raise BadInputError(f"a stream starts with a JSON message, within {calls.FIRST_MESSAGE_S} seconds")


async def stream(request: web.Request) -> web.WebSocketResponse:
    service, socket = request.app[SERVICE], new_socket()
    key = await service.door.admit(bearer(request), _ROLES) if "Authorization" in request.headers else None

    async def feed(line: Line) -> None:
        decoder = LineDecoder(start.encoding, start.rate)
        async for message in socket:
            if line.closed:
                continue
            if message.type is WSMsgType.BINARY:
                await line.hear(decoder.decode(message.data))
            elif message.type is WSMsgType.TEXT:
                parse(message.data, Stop)
                await line.hear(decoder.decode(b"", last=True))
                line.close(hung_up=False)

    async with accepted(request, socket, events=True):
        with service.door.stranger():
            start = parse(await first_text(socket), Start)
        with service.door.call():  # before the token is spent, so that a refused stream can be tried again
            ticket = await _ticket(service, start, key, request.remote)
            await calls.hold(service, ticket, request.transport, feed, lambda event: _tell(socket, event))
    return socket


async def _ticket(service: Service, start: Start, key: ApiKey | None, address: str | None) -> Ticket:
    if start.token is not None:
        if start != Start(token=start.token, encoding=start.encoding, rate=start.rate):
            raise BadInputError("a token's session has its own claim; send only the token, encoding and rate")
        return await calls.redeem(service, start.token, address)
    if key is None and start.key is None:
        raise DeniedError("send a session's token, or an API key")
    key = key or await service.door.admit(start.key, _ROLES)
    if start.speaker is None:
        raise BadInputError("name the speaker, or send a session's token")
    return ticket_for(start.speaker, start, key, explain=start.explain)


async def _tell(socket: web.WebSocketResponse, event: StreamEvent) -> None:
    with suppress(ConnectionError):  # the try is settled whether or not anybody still listens
        await socket.send_frame(msgspec.json.encode(event), WSMsgType.TEXT)
