"""The far ends of the three protocols. Each streams samples to a session, and returns when the gateway closes."""

import asyncio
import base64
import itertools
import struct
import uuid
from contextlib import suppress

import aiohttp
from twilio.request_validator import RequestValidator

from sayso.audio.live import encode_mulaw

TWILIO_URL = "wss://voice.bank.example/sayso/v1/twilio"


def pieces(data, sizes):
    at = 0
    for size in itertools.cycle(sizes):
        if at >= len(data):
            return
        yield at, data[at : at + size]
        at += size


async def websocket(gateway, token, samples, *, sizes=(160,), hang_up=False):
    async with aiohttp.ClientSession() as http, http.ws_connect(f"{gateway.url}/v1/stream") as socket:
        await socket.send_json({"token": token})
        with suppress(ConnectionError):
            for _, piece in pieces(encode_mulaw(samples), sizes):
                await socket.send_bytes(piece)
        return [] if hang_up else [message.json() async for message in socket]


def twilio_headers(url=TWILIO_URL, secret="a-twilio-token"):
    return {"X-Twilio-Signature": RequestValidator(secret).compute_signature(url, {})}


async def twilio(gateway, token, samples, *, sizes=(160,), hang_up=False, dropped=range(0)):
    async with (
        aiohttp.ClientSession() as http,
        http.ws_connect(f"{gateway.url}/v1/twilio", headers=twilio_headers()) as socket,
    ):
        numbers = itertools.count(1)

        async def send(event, **body):
            await socket.send_json(
                {"event": event, "sequenceNumber": str(next(numbers)), "streamSid": "MZ1", event: body}
            )

        await socket.send_json({"event": "connected", "protocol": "Call", "version": "1.0.0"})
        form = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
        await send("start", callSid="CA1", tracks=["inbound"], customParameters={"token": token}, mediaFormat=form)
        with suppress(ConnectionError):
            await send("dtmf", track="inbound_track", digit="1")
            for chunk, (at, piece) in enumerate(pieces(encode_mulaw(samples), sizes), 1):
                place = {"chunk": str(chunk), "timestamp": str(at // 8)}
                if at not in dropped:
                    await send("media", track="inbound", payload=base64.b64encode(piece).decode(), **place)
                await send("media", track="outbound", payload=base64.b64encode(piece[::-1]).decode(), **place)
            if hang_up:
                await send("stop", callSid="CA1")
        closing = await socket.receive()
        assert closing.type is not aiohttp.WSMsgType.TEXT, "Twilio refuses messages other than its own"
        return closing.data


def frame(kind, payload=b""):
    return struct.pack(">BH", kind, len(payload)) + payload


async def audiosocket(gateway, token, samples, *, sizes=(160,), hang_up=False, kind=0x10):
    """What came back. The bytes are cut anywhere, as TCP may cut them."""
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.audiosocket_port)
    audio = (frame(kind, piece.astype("<i2").tobytes()) for _, piece in pieces(samples, sizes))
    stream = b"".join([frame(0x01, uuid.UUID(token).bytes), frame(0x03, b"1"), *audio, frame(0x00) * hang_up])
    for _, piece in pieces(stream, (1, 2, 700, 323)):
        writer.write(piece)
        await writer.drain()
        await asyncio.sleep(0)
    received = await reader.read()
    writer.close()
    return received
