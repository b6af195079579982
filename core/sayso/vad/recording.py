"""The phrase in a recording, which has a known end and may hold other sounds."""

import numpy as np

from sayso.audio.clock import to_samples
from sayso.schemas.arrays import Ints
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Utterance
from sayso.vad.detectors import DEFAULT
from sayso.vad.endpointer import Endpointer, Event, SpeechEnded, SpeechTooLong

_PAUSE_MS = 1500  # nobody is waiting on the line, so a slow speaker may take this long between words
_SECOND_LOOK = to_samples(5)
_SECOND_LOOK_BIAS = 2.0


class PhraseFinder:
    """Keeps the utterance with the most speech.

    One short word can sound like a bark, so a brief recording that seems to hold nothing gets a more lenient look.
    """

    def __init__(self, *, vad: str = DEFAULT) -> None:
        self._vad = vad
        self._brief: list[Ints] = []
        self._endpointer = Endpointer(_PAUSE_MS, vad=vad)
        self._best: Utterance | Reason = Reason.NO_SPEECH

    @property
    def heard(self) -> int:
        return self._endpointer.heard

    def feed(self, pcm: Ints) -> None:
        self._consider(self._endpointer.feed(pcm))
        if self.heard <= _SECOND_LOOK:
            self._brief.append(pcm)

    def finish(self) -> Utterance | Reason:
        self._consider(self._endpointer.finish())
        if self._best is Reason.NO_SPEECH and 0 < self.heard <= _SECOND_LOOK:
            lenient = Endpointer(_PAUSE_MS, _SECOND_LOOK_BIAS, vad=self._vad)
            self._consider(lenient.feed(np.concatenate(self._brief)) + lenient.finish())
        return self._best

    def _consider(self, events: list[Event]) -> None:
        for event in events:
            match event, self._best:
                case SpeechTooLong(), _:
                    self._best = Reason.TOO_LONG
                case SpeechEnded(utterance), Reason.NO_SPEECH:
                    self._best = utterance
                case SpeechEnded(utterance), Utterance() as best if utterance.spoken > best.spoken:
                    self._best = utterance


def find_phrase(pcm: Ints, *, vad: str = DEFAULT) -> Utterance | Reason:
    finder = PhraseFinder(vad=vad)
    finder.feed(pcm)
    return finder.finish()


def warm_up(*, vad: str = DEFAULT) -> None:
    """Load the weights and compile the kernels now, so that no caller waits for it."""
    find_phrase(np.zeros(to_samples(0.1), np.int16), vad=vad)
