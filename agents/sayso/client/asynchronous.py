"""The asyncio client."""

import asyncio
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from sayso.agents import topics
from sayso.audio.clock import RATE
from sayso.audio.files import AudioFile, read_audio
from sayso.audio.pcm import to_pcm
from sayso.client.links import embedded_link, kafka_link
from sayso.engines.catalogue import DEFAULT, check_name
from sayso.schemas.arrays import Ints, Tensor
from sayso.schemas.errors import BadInputError, SaysoError, ServiceError
from sayso.schemas.messages import MAX_TAKES, MIN_TAKES, Attempt, Chunk, Refused
from sayso.schemas.outcomes import Answer, Decision, Enrolment, Reason
from sayso.settings import Settings
from sayso.store.attempts import Claim
from sayso.store.speakers import Speakers, checked_id
from sayso.store.store import Store

Audio = AudioFile | tuple[NDArray[Any], int]
"""A path, the bytes of an audio file, or (samples, sample rate)."""

_CHUNK = 4 * RATE


class AsyncSayso:
    """Use as `async with AsyncSayso() as sayso:`. Many calls may be in flight at once."""

    speakers: Speakers

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._open = False
        self._calls: set[asyncio.Task[Answer]] = set()
        self._waiting: dict[str, asyncio.Future[Answer]] = {}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as cleanup:
            store = await asyncio.to_thread(Store, self.settings)
            cleanup.callback(store.close)
            self.speakers, self._attempts = store.speakers, store.attempts
            kafka = self.settings.kafka
            link = (
                kafka_link(self.settings, self._deliver)
                if kafka
                else embedded_link(self.settings, store, self._deliver)
            )
            self._send = await cleanup.enter_async_context(link)
            self._cleanup, self._open = cleanup.pop_all(), True
        return self

    async def __aexit__(self, *_: object) -> None:
        """Calls in flight get their answers first."""
        self._open = False
        if self._calls:
            await asyncio.wait(self._calls)
        await self._cleanup.aclose()

    async def enroll(
        self,
        speaker: str,
        takes: Sequence[Audio],
        *,
        replace: bool = False,
        engine: str = DEFAULT,
        channel: int | None = None,
    ) -> Enrolment:
        """Make a template from 3 to 10 takes of one phrase. An enrolled speaker is refused unless `replace`."""
        if isinstance(takes, str | bytes | os.PathLike) or not MIN_TAKES <= len(takes) <= MAX_TAKES:
            raise BadInputError(f"an enrolment needs a list of {MIN_TAKES} to {MAX_TAKES} takes")
        claim = Claim(checked_id(speaker), check_name(engine), takes=len(takes), enrolling=True, replace=replace)
        return cast(Enrolment, await self._attempt(claim, takes, channel))

    async def verify(
        self,
        speaker: str,
        audio: Audio,
        *,
        call_id: str | None = None,
        engine: str | None = None,
        channel: int | None = None,
    ) -> Decision:
        """Judge one try. Tries that share a `call_id` add up their evidence; a call has three at most."""
        call_id = None if call_id is None else checked_id(call_id, "call")
        claim = Claim(checked_id(speaker), engine and check_name(engine), call_id)
        return cast(Decision, await self._attempt(claim, [audio], channel))

    async def _attempt(self, claim: Claim, takes: Sequence[Audio], channel: int | None) -> Answer:
        """Runs to its end even if the caller is cancelled, so that a hang-up leaves no try reserved."""
        if not self._open:
            raise SaysoError("this client is closed, or was never opened with `async with`")
        call = asyncio.create_task(self._run(claim, takes, channel))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return await asyncio.shield(call)

    async def _run(self, claim: Claim, takes: Sequence[Audio], channel: int | None) -> Answer:
        def prepare() -> tuple[list[Ints], Attempt | Answer]:
            recordings = [_samples(take, channel) for take in takes]  # first, so that bad audio reserves nothing
            return recordings, self._attempts.reserve(claim, DEFAULT, self.settings.timeout_s)

        recordings, attempt = await asyncio.to_thread(prepare)
        if not isinstance(attempt, Attempt):
            return await self._announce(attempt)
        answer = self._waiting[attempt.id] = asyncio.Future[Answer]()
        try:
            async with asyncio.timeout(attempt.deadline - time.time()):
                for chunk in _chunks(attempt, recordings):
                    await self._send(topics.AUDIO, attempt.id, chunk)
                return await answer
        except TimeoutError:
            return await self._announce(await self._give_up(attempt, Reason.TIMEOUT))
        except ServiceError:
            await self._give_up(attempt, Reason.ERROR)
            raise
        finally:
            del self._waiting[attempt.id]

    async def _give_up(self, attempt: Attempt, reason: Reason) -> Answer:
        """If the decision agent settled the attempt first, its answer stands."""
        return await asyncio.to_thread(self._attempts.refuse, Refused(attempt, time.time(), reason))

    async def _announce(self, answer: Answer) -> Answer:
        """Publish an answer that this client settled. It is already stored, so a broker's fault cannot change it."""
        with suppress(ServiceError):
            await self._send(topics.DECISIONS, answer.attempt_id, answer)
        return answer

    def _deliver(self, answer: Answer) -> None:
        waiting = self._waiting.get(answer.attempt_id)
        if waiting and not waiting.done():
            waiting.set_result(answer)


def _samples(audio: Audio, channel: int | None) -> Ints:
    match audio:
        case str() | bytes() | os.PathLike():
            return read_audio(audio, channel)
        case (np.ndarray() as samples, int() | np.integer() as rate):
            return to_pcm(samples, int(rate), channel)
    raise BadInputError("audio is a path, a file's bytes, or an array with its sample rate, as (samples, rate)")


def _chunks(attempt: Attempt, recordings: list[Ints]) -> Iterator[Chunk]:
    sequence = itertools.count()
    for pcm in recordings:
        for start in range(0, len(pcm), _CHUNK):
            piece = Tensor.of(pcm[start : start + _CHUNK], "<i2")
            yield Chunk(attempt, time.time(), next(sequence), piece, ends_take=start + _CHUNK >= len(pcm))
