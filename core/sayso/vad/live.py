"""The first phrase on a live line, where somebody is waiting for the answer."""

from sayso.audio.clock import to_samples
from sayso.schemas.arrays import Ints
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Utterance
from sayso.vad.detectors import DEFAULT
from sayso.vad.endpointer import MARGIN, Endpointer, Event, SpeechEnded, SpeechStarted, SpeechTooLong

_CUT_OFF = to_samples(0.2)  # a line that drops sooner than this after speech has dropped in the middle of it
_UNNOTICED = to_samples(0.5)  # speech may have begun this long before the endpointer says so


class LivePhrase:
    """`feed` and `finish` give the phrase, or why there is none. The audio from `rest` on belongs to the next try."""

    def __init__(self, no_input_s: float, vad: str = DEFAULT) -> None:
        self._endpointer = Endpointer(vad=vad)
        self._no_input = to_samples(no_input_s)
        self.start: int | None = None
        self.rest = 0

    @property
    def heard(self) -> int:
        return self._endpointer.heard

    @property
    def due(self) -> int | None:
        return self._endpointer.due

    def feed(self, pcm: Ints) -> Utterance | Reason | None:
        found = self._first(self._endpointer.feed(pcm))
        if found is None and self.start is None and self.heard >= self._no_input:
            self.rest = max(self.heard - _UNNOTICED, self.heard // 2)
            return Reason.NO_SPEECH
        return found

    def finish(self, *, hung_up: bool) -> Utterance | Reason:
        """Half a phrase is not scored after a hang-up, so a dropped call costs the customer no try."""
        found = self._first(self._endpointer.finish()) or Reason.NO_SPEECH
        self.rest = self.heard
        if hung_up and isinstance(found, Utterance) and self.heard - found.end < _CUT_OFF:
            return Reason.HUNG_UP
        return found

    def _first(self, events: list[Event]) -> Utterance | Reason | None:
        for event in events:
            match event:
                case SpeechStarted(at):
                    self.start = at
                case SpeechEnded(utterance):
                    self.rest = utterance.end + MARGIN
                    return utterance
                case SpeechTooLong():
                    self.rest = self.heard
                    return Reason.TOO_LONG
        return None
