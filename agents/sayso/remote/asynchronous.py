"""The asyncio client of a gateway."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from sayso.remote.streams import Stream
from sayso.schemas.api import Decided, Feedback, Problem, Start, StreamEvent, error_of
from sayso.schemas.errors import BadInputError, NotFoundError, ServiceError
from sayso.schemas.factors import Factor, write_factors
from sayso.schemas.outcomes import Decision, Enrolment, Identification
from sayso.schemas.readings import Overview
from sayso.schemas.records import AttemptRecord, AuditEntry, Page, Session, SigningKey, Speaker, WatchEntry
from sayso.settings import Settings

T = TypeVar("T")
File = str | os.PathLike[str] | bytes
"""A path, or the bytes of an audio file."""
Factors = Mapping[str, Factor] | None

_PATIENCE = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=120)


class AsyncClient:
    """Use as `async with AsyncClient() as sayso:`. The defaults are `SAYSO_URL` and `SAYSO_API_KEY`."""

    def __init__(self, url: str | None = None, key: str | None = None, *, tls: ssl.SSLContext | None = None) -> None:
        settings = Settings(url=url) if url else Settings()
        self._url, self._tls = settings.url.rstrip("/"), tls or True
        self._key = key or (settings.api_key.get_secret_value() if settings.api_key else None)

    async def __aenter__(self) -> Self:
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, ssl=self._tls), timeout=_PATIENCE)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def enroll(
        self,
        speaker: str,
        takes: Sequence[File],
        *,
        replace: bool = False,
        engine: str | None = None,
        consent: str | None = None,
        phrase: str | None = None,
        channel: int | None = None,
        request_id: str | None = None,
    ) -> Enrolment:
        query = {"replace": replace, "engine": engine, "consent": consent, "phrase": phrase, "channel": channel}
        return await self._upload(("speakers", speaker, "enrollments"), Enrolment, query, takes, request_id)

    async def add_take(
        self,
        speaker: str,
        audio: File,
        *,
        call_id: str | None = None,
        replace: bool = False,
        engine: str | None = None,
        consent: str | None = None,
        phrase: str | None = None,
        channel: int | None = None,
        request_id: str | None = None,
    ) -> Enrolment:
        query = {"call_id": call_id, "replace": replace, "engine": engine, "consent": consent, "phrase": phrase}
        path = "speakers", speaker, "takes"
        return await self._upload(path, Enrolment, query | {"channel": channel}, [audio], request_id)

    async def verify(
        self,
        speaker: str,
        audio: File,
        *,
        call_id: str | None = None,
        factors: Factors = None,
        engine: str | None = None,
        channel: int | None = None,
        request_id: str | None = None,
    ) -> Decision:
        """Repeating a request with its `request_id` gives the first answer again, and is not a second try."""
        query = {"call_id": call_id, "factor": write_factors(factors or {}), "engine": engine, "channel": channel}
        return await self._upload(("speakers", speaker, "verifications"), Decision, query, [audio], request_id)

    async def identify(self, audio: File, *, engine: str | None = None, channel: int | None = None) -> Identification:
        return await self._upload(("identifications",), Identification, {"engine": engine, "channel": channel}, [audio])

    async def speakers(self, after: str | None = None, limit: int = 100) -> Page[Speaker]:
        return await self._ask("GET", ("speakers",), Page[Speaker], {"after": after, "limit": limit})

    async def speaker(self, speaker: str) -> Speaker | None:
        try:
            return await self._ask("GET", ("speakers", speaker), Speaker)
        except NotFoundError:
            return None

    async def delete(self, speaker: str) -> bool:
        return await self._change("DELETE", "speakers", speaker)

    async def opt_out(self, speaker: str) -> None:
        await self._request("POST", ("speakers", speaker, "opt-out"))

    async def unlock(self, speaker: str) -> bool:
        return await self._change("POST", "speakers", speaker, "unlock")

    async def open_session(
        self,
        speaker: str,
        *,
        purpose: Literal["verify", "enrol"] = "verify",
        call_id: str | None = None,
        tries: int | None = None,
        factors: Factors = None,
        replace: bool = False,
        engine: str | None = None,
        consent: str | None = None,
        phrase: str | None = None,
    ) -> Session:
        query = {"purpose": purpose, "call_id": call_id, "tries": tries, "factor": write_factors(factors or {})}
        enrolling = {"replace": replace, "engine": engine, "consent": consent, "phrase": phrase}
        return await self._ask("POST", ("speakers", speaker, "sessions"), Session, {**query, **enrolling})

    async def session(self, session_id: str, *, wait: float = 0) -> Session:
        """Waits up to `wait` seconds for the session to be over."""
        return await self._ask("GET", ("sessions", session_id), Session, {"wait": wait})

    async def add_factor(self, session_id: str, name: str, factor: Factor) -> None:
        await self._request("PUT", ("sessions", session_id, "factors", name), body=msgspec.json.encode(factor))

    async def watch(self, name: str, recordings: Sequence[File], *, channel: int | None = None) -> Enrolment:
        return await self._upload(("watchlist", name), Enrolment, {"channel": channel}, recordings)

    async def unwatch(self, name: str) -> bool:
        return await self._change("DELETE", "watchlist", name)

    async def watchlist(self, after: str | None = None, limit: int = 100) -> Page[WatchEntry]:
        return await self._ask("GET", ("watchlist",), Page[WatchEntry], {"after": after, "limit": limit})

    async def attempts(
        self, speaker: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[AttemptRecord]:
        return await self._ask(
            "GET", ("attempts",), Page[AttemptRecord], {"speaker": speaker, "after": after, "limit": limit}
        )

    async def attempt(self, attempt_id: str) -> AttemptRecord:
        return await self._ask("GET", ("attempts", attempt_id), AttemptRecord)

    async def mark(self, attempt_id: str, *, genuine: bool) -> None:
        await self._request(
            "PUT", ("attempts", attempt_id, "feedback"), body=msgspec.json.encode(Feedback(genuine=genuine))
        )

    async def audit(self, speaker: str | None = None, after: str | None = None, limit: int = 100) -> Page[AuditEntry]:
        return await self._ask(
            "GET", ("audit",), Page[AuditEntry], {"speaker": speaker, "after": after, "limit": limit}
        )

    async def overview(self, window_s: int = 300) -> Overview:
        return await self._ask("GET", ("overview",), Overview, {"window_s": window_s})

    async def signing_keys(self) -> list[SigningKey]:
        return await self._ask("GET", ("signing-keys",), list[SigningKey])

    @asynccontextmanager
    async def stream(self, start: Start) -> AsyncIterator[Stream]:
        """`start` names a speaker, or holds a session's token. Leaving the block early is a hang-up."""
        with self._reaching():
            socket = await self._http.ws_connect(
                self._address(("stream",)), headers={} if start.token else self._bearer
            )
        async with socket:
            with self._reaching():
                await socket.send_str(msgspec.json.encode(start).decode())
            yield Stream(socket)

    async def listen(
        self, start: Start, audio: Iterable[bytes], on_event: Callable[[StreamEvent], object] | None = None
    ) -> list[Decided]:
        """Stream from a source that may block, such as a socket or a microphone, until the final decision."""

        async def feed(stream: Stream) -> None:
            pieces = iter(audio)
            try:
                while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
                    await stream.send(piece)
            finally:
                await stream.stop()

        decisions = []
        async with self.stream(start) as stream:
            feeding = asyncio.create_task(feed(stream))
            try:
                async for event in stream:
                    if on_event:
                        on_event(event)
                    if isinstance(event, Decided):
                        decisions.append(event)
            finally:
                if not feeding.cancel():
                    feeding.result()
        return decisions

    @property
    def _bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def _address(self, path: Sequence[str]) -> URL:
        if not all(isinstance(part, str) and part for part in path):
            raise BadInputError("an id or a name is text, and cannot be empty")
        parts = (quote(part, safe="", errors="surrogatepass") for part in path)
        return URL(f"{self._url}/v1/{'/'.join(parts)}", encoded=True)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.WSServerHandshakeError as error:
            raise error_of(Problem(type="", title="", status=error.status, detail=f"status {error.status}")) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ServiceError(f"cannot use the gateway at {self._url}: {error or 'no answer'}") from error

    async def _change(self, method: str, *path: str) -> bool:
        try:
            await self._request(method, path)
        except NotFoundError:
            return False
        return True

    async def _ask(self, method: str, path: Sequence[str], shape: type[T], query: Mapping[str, Any] | None = None) -> T:
        return msgspec.json.decode(await self._request(method, path, query), type=shape)

    async def _upload(
        self,
        path: Sequence[str],
        shape: type[T],
        query: Mapping[str, Any],
        files: Sequence[File],
        request_id: str | None = None,
    ) -> T:
        if isinstance(files, str | bytes | os.PathLike):
            raise BadInputError("give a list of takes")
        form = aiohttp.FormData(default_to_multipart=True)
        for file in files:
            content, name = await asyncio.to_thread(_read, file)
            form.add_field("audio", content, filename=name)
        headers = {"Idempotency-Key": request_id} if request_id else {}
        return msgspec.json.decode(await self._request("POST", path, query, form, headers), type=shape)

    async def _request(
        self,
        method: str,
        path: Sequence[str],
        query: Mapping[str, Any] | None = None,
        body: bytes | aiohttp.FormData | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        given = {
            name: str(v).lower() if isinstance(v, bool) else v for name, v in (query or {}).items() if v is not None
        }
        address, headers = self._address(path), {**self._bearer, **(headers or {})}
        with self._reaching():
            async with self._http.request(method, address, params=given, data=body, headers=headers) as reply:
                content = await reply.read()
        if reply.ok:
            return content
        if reply.content_type != "application/problem+json":
            raise ServiceError(f"cannot use the gateway at {self._url}: status {reply.status}")
        problem = msgspec.json.decode(content, type=Problem)
        if problem.enrolment:  # an outcome is never an exception
            return msgspec.json.encode(problem.enrolment)
        raise error_of(problem)


def _read(file: File) -> tuple[bytes, str]:
    if isinstance(file, bytes):
        return file, "audio"
    try:
        return Path(file).read_bytes(), Path(file).name
    except OSError as error:
        raise BadInputError(f"{file}: {error.strerror}") from error
