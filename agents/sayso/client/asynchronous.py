"""The asyncio client."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from sayso.audio.files import AudioFile, read_audio
from sayso.audio.pcm import to_pcm
from sayso.client.pipeline import Pipeline
from sayso.engines.catalogue import DEFAULT
from sayso.schemas.arrays import Ints
from sayso.schemas.claims import Claim, Details, Purpose
from sayso.schemas.errors import BadInputError
from sayso.schemas.factors import Factor
from sayso.schemas.outcomes import Answer, Decision, Enrolment, Identification
from sayso.settings import Settings
from sayso.store.speakers import Speakers
from sayso.store.watchlist import Entries

Audio = AudioFile | tuple[NDArray[Any], int]
"""A path, the bytes of an audio file, or (samples, sample rate)."""


class AsyncSayso:
    """Use as `async with AsyncSayso() as sayso:`. Many calls may be in flight at once.

    Without `warm`, the first call loads the models. That is sooner done if it is the only call.
    """

    speakers: Speakers
    watchlist: Entries

    def __init__(self, settings: Settings | None = None, *, warm: bool = True) -> None:
        self.settings = settings or Settings()
        self._pipeline = Pipeline(self.settings, warm=warm)

    async def __aenter__(self) -> Self:
        store = (await self._pipeline.__aenter__()).store
        self.speakers, self.watchlist = store.speakers, store.watchlist
        return self

    async def __aexit__(self, *_: object) -> None:
        """Calls in flight get their answers first."""
        await self._pipeline.__aexit__()

    async def enroll(
        self,
        speaker: str,
        takes: Sequence[Audio],
        *,
        replace: bool = False,
        engine: str = DEFAULT,
        consent: str | None = None,
        phrase: str | None = None,
        channel: int | None = None,
    ) -> Enrolment:
        """Make a template from 3 to 10 takes of one phrase. An enrolled speaker is refused unless `replace`."""
        claim = Claim(
            speaker=speaker,
            purpose=Purpose.ENROL,
            engine=engine,
            takes=_count(takes),
            replace=replace,
            details=Details(consent=consent, phrase=phrase),
        )
        return cast(Enrolment, await self._attempt(claim, takes, channel))

    async def add_take(
        self,
        speaker: str,
        audio: Audio,
        *,
        call_id: str | None = None,
        replace: bool = False,
        engine: str = DEFAULT,
        consent: str | None = None,
        phrase: str | None = None,
        channel: int | None = None,
    ) -> Enrolment:
        """Enrol take by take: the answer's `takes_needed` counts down, and the last good take enrols."""
        details = Details(consent=consent, phrase=phrase)
        claim = Claim(
            speaker=speaker, purpose=Purpose.TAKE, engine=engine, call_id=call_id, replace=replace, details=details
        )
        return cast(Enrolment, await self._attempt(claim, [audio], channel))

    async def verify(
        self,
        speaker: str,
        audio: Audio,
        *,
        call_id: str | None = None,
        factors: Mapping[str, Factor] | None = None,
        request_id: str | None = None,
        engine: str | None = None,
        channel: int | None = None,
    ) -> Decision:
        """Judge one try. Tries that share a `call_id` add up their evidence; a call has three at most.

        Repeating a request with its `request_id` gives the first answer again, and is not a second try.
        """
        details = Details(factors=dict(factors or {}))
        claim = Claim(speaker=speaker, engine=engine, call_id=call_id, details=details, request_id=request_id)
        return cast(Decision, await self._attempt(claim, [audio], channel))

    async def identify(self, audio: Audio, *, engine: str = DEFAULT, channel: int | None = None) -> Identification:
        """Search everybody enrolled with `engine` for this voice and phrase."""
        claim = Claim(purpose=Purpose.IDENTIFY, engine=engine)
        return cast(Identification, await self._attempt(claim, [audio], channel))

    async def watch(self, name: str, recordings: Sequence[Audio], *, channel: int | None = None) -> Enrolment:
        """Put a fraudster on the watchlist, from 1 to 10 recordings. An entry of the same name is replaced."""
        claim = Claim(purpose=Purpose.WATCH, engine=DEFAULT, takes=_count(recordings), details=Details(entry=name))
        return cast(Enrolment, await self._attempt(claim, recordings, channel))

    async def _attempt(self, claim: Claim, takes: Sequence[Audio], channel: int | None) -> Answer:
        return (await self._pipeline.recorded(claim, lambda: [_samples(take, channel) for take in takes])).answer


def _count(takes: Sequence[Audio]) -> int:
    return 0 if isinstance(takes, str | bytes | os.PathLike) else len(takes)


def _samples(audio: Audio, channel: int | None) -> Ints:
    match audio:
        case str() | bytes() | os.PathLike():
            return read_audio(audio, channel)
        case (np.ndarray() as samples, int() | np.integer() as rate):
            return to_pcm(samples, int(rate), channel)
    raise BadInputError("audio is a path, a file's bytes, or an array with its sample rate, as (samples, rate)")
