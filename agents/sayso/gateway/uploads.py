"""Reading request bodies, within a limit of size and of time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from sayso.audio.files import read_audio
from sayso.schemas.arrays import Ints
from sayso.schemas.errors import BadInputError

_SLOWEST_S = 60
_PIECE = 1 << 16
# Headerless audio can only be known by what the client calls it.
_NAMES = {"audio/basic": "audio.ulaw", "audio/pcmu": "audio.ulaw", "audio/x-mulaw": "audio.ulaw"}
_NAMES |= {"audio/pcma": "audio.alaw", "audio/x-alaw": "audio.alaw"}
_NAMES |= {"audio/x-slin": "audio.sln", "audio/x-slin16": "audio.sln16"}
HEADERLESS_TYPES = tuple(_NAMES)


class Upload(NamedTuple):
    name: str
    content: bytes

    def samples(self, channel: int | None) -> Ints:
        return read_audio(self.content, channel, name=self.name)


def expected_size(request: web.Request, limit: int) -> int:
    """A body that says it is too large is refused before any of it is read."""
    if request.content_length is not None and request.content_length > limit:
        raise _too_large(limit)
    unknown = request.content_length is None or "Content-Encoding" in request.headers
    return limit if unknown else request.content_length or 0


async def read_body(request: web.Request, limit: int) -> bytes:
    async with _reading():
        return await _drain(request.content.read, limit, limit)


async def read_files(request: web.Request, limit: int, most: int) -> list[Upload]:
    """The parts named `audio` of a multipart body, or else the body itself."""
    if not request.content_type.startswith("multipart/"):
        return [Upload(_NAMES.get(request.content_type, "audio"), await read_body(request, limit))]
    files: list[Upload] = []
    async with _reading():
        async for part in await request.multipart():
            if not isinstance(part, BodyPartReader) or part.name != "audio":
                raise BadInputError("every part must be named audio; options go in the query")
            if len(files) == most:
                raise BadInputError(f"send at most {most} audio {'parts' if most > 1 else 'part'}")
            content = await _drain(part.read_chunk, limit - sum(len(file.content) for file in files), limit)
            files.append(Upload(part.filename or f"part {len(files) + 1}", content))
    if not files:
        raise BadInputError("the body has no part named audio")
    return files


@asynccontextmanager
async def _reading() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_SLOWEST_S):
            yield
    except TimeoutError:
        raise web.HTTPRequestTimeout(text=f"the body did not arrive within {_SLOWEST_S} seconds") from None
    except BadInputError:
        raise
    # aiohttp has no one exception for a malformed multipart body.
    except (ValueError, AssertionError, RuntimeError, HttpProcessingError, web.RequestPayloadError, OSError) as error:
        raise BadInputError(f"the body is malformed or cut short ({error})") from None


async def _drain(read: Callable[[int], Awaitable[bytes]], room: int, limit: int) -> bytes:
    content = bytearray()
    while piece := await read(_PIECE):
        content += piece
        if len(content) > room:
            raise _too_large(limit)
    return bytes(content)


def _too_large(limit: int) -> web.HTTPException:
    return web.HTTPRequestEntityTooLarge(limit, 0, text=f"the body is larger than the limit of {limit} bytes")
