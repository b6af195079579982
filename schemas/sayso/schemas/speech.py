"""A spoken passphrase, at each step from audio to evidence. Times are in samples at 8 kHz from the call's start."""

import msgspec

from sayso.schemas.arrays import Tensor


class Utterance(msgspec.Struct, frozen=True):
    """The audio of one phrase, with a margin on each side. It starts at `offset`; `bursts` are its spoken stretches."""

    offset: int
    pcm: Tensor
    bursts: tuple[tuple[int, int], ...]

    @property
    def start(self) -> int:
        return self.bursts[0][0]

    @property
    def end(self) -> int:
        return self.bursts[-1][1]

    @property
    def spoken(self) -> int:
        return sum(end - start for start, end in self.bursts)


class Quality(msgspec.Struct, frozen=True):
    start: int
    end: int
    spoken_s: float
    snr_db: float
    clipped_share: float


class Speech(msgspec.Struct, frozen=True):
    """An utterance as features, to be compared only with a template of the same `model`.

    An enrolment take keeps its `utterance`, which is checked for copies and stored.
    """

    model: str
    quality: Quality
    arrays: dict[str, Tensor]
    utterance: Utterance | None = None


class Evidence(msgspec.Struct, frozen=True):
    """What the matchers found, by name, before it is weighed."""

    model: str
    quality: Quality
    measures: dict[str, float]
