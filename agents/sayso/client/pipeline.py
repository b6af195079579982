"""Sending attempts through the agents and waiting for their answers. The Python API and the gateway both use this."""

import asyncio
import hashlib
import itertools
import logging
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar

import msgspec

from sayso.agents import topics
from sayso.agents.post import announce
from sayso.audio.clock import RATE
from sayso.client.links import embedded_link, kafka_link
from sayso.engines.catalogue import DEFAULT, check_name
from sayso.monitoring import logs
from sayso.schemas.arrays import Ints, Tensor
from sayso.schemas.claims import Claim, Purpose, checked
from sayso.schemas.errors import BadInputError, SaysoError, ServiceError
from sayso.schemas.messages import MAX_TAKES, MIN_TAKES, Answered, Attempt, Chunk, Refused, Reply
from sayso.schemas.outcomes import Answer, Reason
from sayso.settings import Settings
from sayso.store.claims import Repeated
from sayso.store.store import Store

log = logging.getLogger(__name__)
T = TypeVar("T")

LONGEST_CHUNK = 4 * RATE
_POLL_S = 0.05
_LATE_S = 1.0  # replies this late mean that the workers are behind
_LATE_REPLIES = 5  # so many in that time; one slow request must not shut the door on everybody


def prepared(claim: Claim) -> Claim:
    """The claim as it is stored, or BadInputError."""
    fewest = MIN_TAKES if claim.purpose is Purpose.ENROL else 1
    if not fewest <= claim.takes <= MAX_TAKES:
        what = "a watchlist entry" if claim.purpose is Purpose.WATCH else "an enrolment"
        raise BadInputError(f"{what} needs a list of {fewest} to {MAX_TAKES} takes")
    if claim.engine is not None:
        check_name(claim.engine)
    return checked(claim)


class Pipeline:
    """Use with `async with`. `warm` loads the models at the start, and not in the first call."""

    store: Store

    def __init__(self, settings: Settings, *, warm: bool = True) -> None:
        self.settings, self._warm = settings, warm
        self.awaited = 0  # attempts whose audio is all sent
        self._late_at = deque([0.0] * _LATE_REPLIES, _LATE_REPLIES)
        self._open = False
        self._calls: set[asyncio.Task[Any]] = set()
        self._followers: dict[str, Callable[[Reply], None]] = {}

    async def __aenter__(self) -> Self:
        settings = self.settings
        async with AsyncExitStack() as cleanup:
            self.store = store = await asyncio.to_thread(Store, settings)
            cleanup.callback(store.close)
            self.link = await cleanup.enter_async_context(
                kafka_link(settings, store, self._deliver)
                if settings.kafka
                else embedded_link(settings, store, self._deliver, self._warm)
            )
            self._cleanup, self._open = cleanup.pop_all(), True
        return self

    async def __aexit__(self, *_: object) -> None:
        """Calls in flight get their answers first."""
        self._open = False
        if self._calls:
            await asyncio.wait(self._calls)
        await self._cleanup.aclose()

    @property
    def behind(self) -> bool:
        return time.time() - self._late_at[0] < _LATE_S

    async def to_the_end(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Runs on even if the caller is cancelled, so that a hang-up leaves no try reserved."""
        if not self._open:
            raise SaysoError("this client is closed, or was never opened with `async with`")
        call = asyncio.create_task(start())
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return await asyncio.shield(call)

    async def recorded(self, claim: Claim, decode: Callable[[], Sequence[Ints]]) -> Answered:
        """One attempt on whole recordings, which `decode` gives."""
        claim = prepared(claim)

        def prepare() -> tuple[Sequence[Ints], Attempt | Answer | Repeated]:
            recordings = decode()  # first, so that bad audio reserves nothing
            digest = _digest(claim, recordings) if claim.request_id else None
            return recordings, self.store.claims.reserve(claim, DEFAULT, self.link.reply, digest)

        async def run() -> Answered:
            recordings, found = await asyncio.to_thread(prepare)
            if isinstance(found, Attempt):
                return await self._stream(found, recordings)
            if isinstance(found, Repeated):
                return Answered(await self._first_answer(found), time.time())
            return await self._announce(claim.purpose, found)

        return await self.to_the_end(run)

    async def reserve_live(self, claim: Claim) -> Attempt | Answered:
        found = await asyncio.to_thread(self.store.claims.reserve, claim, DEFAULT, self.link.reply)
        if isinstance(found, Repeated):
            raise BadInputError("a stream cannot be repeated, so it takes no request id")
        return found if isinstance(found, Attempt) else await self._announce(claim.purpose, found)

    @contextmanager
    def following(self, attempt: Attempt, follower: Callable[[Reply], None]) -> Iterator[None]:
        self._followers[attempt.id] = follower
        log.info("reserved", extra=logs.about(attempt, stage="client", purpose=attempt.purpose))
        try:
            yield
        finally:
            del self._followers[attempt.id]

    @contextmanager
    def awaiting(self) -> Iterator[None]:
        self.awaited += 1
        try:
            yield
        finally:
            self.awaited -= 1

    async def send(self, chunk: Chunk) -> None:
        async with topics.reaching_kafka(self.settings):
            await self.link.post.send(topics.AUDIO, chunk.attempt.id, chunk)

    async def give_up(self, attempt: Attempt, reason: Reason) -> Answered:
        """If the decision agent settled the attempt first, its answer stands."""
        answer = await asyncio.to_thread(self.store.ledger.refuse, Refused(attempt, time.time(), reason))
        return await self._announce(attempt.purpose, answer)

    async def _stream(self, attempt: Attempt, recordings: Sequence[Ints]) -> Answered:
        answer = asyncio.Future[Answered]()

        def follow(reply: Reply) -> None:
            if isinstance(reply, Answered) and not answer.done():
                answer.set_result(reply)

        with self.following(attempt, follow), self.awaiting():
            try:
                async with asyncio.timeout(attempt.deadline - time.time()):
                    for chunk in _chunks(attempt, recordings):
                        await self.send(chunk)
                    return await answer
            except TimeoutError:
                return await self.give_up(attempt, Reason.TIMEOUT)
            except ServiceError:
                await asyncio.to_thread(self.store.ledger.refuse, Refused(attempt, time.time(), Reason.ERROR))
                raise

    async def _first_answer(self, earlier: Repeated) -> Answer:
        """The first request may be with another gateway, so only the database can tell."""
        answer = earlier.answer
        while answer is None:
            await asyncio.sleep(_POLL_S)
            answer = await asyncio.to_thread(self.store.ledger.answer, earlier.id)
        return answer

    async def _announce(self, purpose: Purpose, answer: Answer) -> Answered:
        """Publish an answer that this client settled. It is already stored, so a broker's fault cannot change it."""
        answered = Answered(answer, time.time())
        with suppress(ServiceError):
            async with topics.reaching_kafka(self.settings):
                await announce(self.link.post, purpose, None, answered)
        return answered

    def _deliver(self, reply: Reply) -> None:
        if follower := self._followers.get(reply.attempt_id):
            if (now := time.time()) - reply.heard_at > _LATE_S:
                self._late_at.append(now)
            follower(reply)


def _digest(claim: Claim, recordings: Sequence[Ints]) -> str:
    digest = hashlib.sha256(msgspec.json.encode((claim, [len(pcm) for pcm in recordings]), order="sorted"))
    for pcm in recordings:
        digest.update(pcm.tobytes())
    return digest.hexdigest()[:32]


def _chunks(attempt: Attempt, recordings: Sequence[Ints]) -> Iterator[Chunk]:
    sequence = itertools.count()
    for pcm in recordings:
        for start in range(0, len(pcm), LONGEST_CHUNK):
            piece = Tensor.of(pcm[start : start + LONGEST_CHUNK], "<i2")
            yield Chunk(attempt, time.time(), next(sequence), piece, ends_take=start + LONGEST_CHUNK >= len(pcm))
