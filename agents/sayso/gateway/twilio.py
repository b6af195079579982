"""Twilio's Media Streams. Nothing is sent back: closing the socket resumes the call's script."""

from typing import Annotated

import msgspec
from aiohttp import WSMsgType, web
from twilio.request_validator import RequestValidator, get_signature_algorithm

from sayso.audio.clock import RATE, to_samples
from sayso.audio.live import LineDecoder
from sayso.gateway import calls, websocket
from sayso.gateway.line import Line
from sayso.gateway.routing import SERVICE
from sayso.schemas.errors import BadInputError, DeniedError, ForbiddenError
from sayso.settings import Settings

PATH = "/v1/twilio"

_JITTER = to_samples(0.015)  # less than one packet
_LONGEST_GAP = to_samples(2)


class Format(msgspec.Struct, rename="camel"):
    encoding: str = "audio/x-mulaw"
    sample_rate: int = RATE


class Opening(msgspec.Struct, rename="camel"):
    custom_parameters: dict[str, str] = {}
    media_format: Format = msgspec.field(default_factory=Format)


class Media(msgspec.Struct):
    payload: bytes
    track: str = "inbound"
    timestamp: Annotated[int, msgspec.Meta(ge=0, le=10**12)] | None = None


class Message(msgspec.Struct):
    """Events that are not ours to act on, such as `dtmf` and `mark`, are passed over."""

    event: str
    start: Opening | None = None
    media: Media | None = None


_MESSAGE = msgspec.json.Decoder(Message, strict=False)  # Twilio writes its numbers as strings


def parse(text: str | bytes) -> Message:
    try:
        return _MESSAGE.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadInputError(f"not a Media Streams message: {error}") from None


class Track:
    """The caller's side, with silence where Twilio has dropped audio."""

    def __init__(self) -> None:
        self._decoder = LineDecoder("mulaw", RATE)
        self._expected: int | None = None

    def decode(self, media: Media) -> bytes:
        if media.track != "inbound":
            return b""
        gap = 0
        if media.timestamp is not None:
            at = media.timestamp * RATE // 1000
            gap = 0 if self._expected is None else at - self._expected
            self._expected = at + len(media.payload)
        silence = bytes(2 * min(gap, _LONGEST_GAP)) if gap > _JITTER else b""
        return silence + self._decoder.decode(media.payload)


async def stream(request: web.Request) -> web.WebSocketResponse:
    service, socket = request.app[SERVICE], websocket.new_socket()
    _check_signature(request, service.pipeline.settings)

    async def feed(line: Line) -> None:
        track = Track()
        async for frame in socket:
            if frame.type is not WSMsgType.TEXT or (message := parse(frame.data)).event == "stop":
                return
            if message.media:
                await line.hear(track.decode(message.media))

    async with websocket.accepted(request, socket, events=False):
        with service.door.stranger():
            if (first := parse(await websocket.first_text(socket))).event == "connected":
                first = parse(await websocket.first_text(socket))
        if first.start is None or first.start.media_format != Format():
            raise BadInputError("expected a start message for 8 kHz mu-law audio")
        if (token := first.start.custom_parameters.get("token")) is None:
            raise DeniedError("the stream has no parameter named token")
        with service.door.call():
            await calls.hold(service, await calls.redeem(service, token, request.remote), request.transport, feed)
    return socket


def _check_signature(request: web.Request, settings: Settings) -> None:
    """It covers the public address, which only the operator knows. Twilio sometimes signs it with a final slash."""
    if not (settings.twilio_auth_token and settings.public_url):
        raise ForbiddenError("Twilio streams need SAYSO_TWILIO_AUTH_TOKEN and SAYSO_PUBLIC_URL on the gateway")
    validator = RequestValidator(settings.twilio_auth_token.get_secret_value())
    algorithm = get_signature_algorithm(request.headers.get("X-Twilio-Webhooks-Signature-Settings"))
    address = "ws" + settings.public_url.removeprefix("http").rstrip("/") + PATH
    signature = request.headers.get("X-Twilio-Signature", "")
    if not any(validator.validate(url, {}, signature, algorithm) for url in (address, address + "/")):
        raise ForbiddenError(f"X-Twilio-Signature is not that of {address}")
