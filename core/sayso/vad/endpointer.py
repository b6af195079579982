"""Where a phrase starts and ends. Samples in, events out; any chunking of the same audio gives the same events."""

from dataclasses import dataclass

import numpy as np

from sayso.audio.clock import to_samples
from sayso.audio.pcm import to_floats
from sayso.schemas.arrays import Ints, Tensor
from sayso.schemas.speech import Utterance
from sayso.vad.detectors import DEFAULT, Detector, new_detector

MAX_PHRASE = to_samples(10)
MARGIN = to_samples(0.24)  # kept on each side, for weak consonants and to measure the noise

_BURST_EVIDENCE = 8.0  # summed log-odds that make a burst count; a click or a tone's onset falls short
_EVIDENCE_STEP = to_samples(0.02)  # a detector with shorter steps needs more of them
_STRAY_GAP = to_samples(0.2)
_STRAY_SHARE = 0.45


@dataclass(frozen=True)
class SpeechStarted:
    at: int


@dataclass(frozen=True)
class SpeechEnded:
    utterance: Utterance


@dataclass(frozen=True)
class SpeechTooLong:
    """Speech passed `MAX_PHRASE`. The rest of it, up to the next pause, is ignored."""


Event = SpeechStarted | SpeechEnded | SpeechTooLong


@dataclass
class _Burst:
    start: int
    end: int
    evidence: float = 0.0
    peak: float = 0.0


class Endpointer:
    """One call's state: never more audio than the longest phrase, the pause after it and the margins."""

    def __init__(self, pause_ms: int = 700, bias: float = 0.35, *, vad: str | Detector = DEFAULT) -> None:
        """`bias` is added to the detector's log-odds; a frame is speech where the sum is positive."""
        self._bias = bias
        self._pause = max(to_samples(pause_ms / 1000), MARGIN)
        self._detect = new_detector(vad) if isinstance(vad, str) else vad
        self._step, self._lookahead = self._detect.step, self._detect.lookahead
        self._centre = (self._detect.window - self._step) // 2  # where a frame's own step starts within its window
        self._enough = _BURST_EVIDENCE * _EVIDENCE_STEP / self._step
        self._audio: Ints = np.empty(0, np.int16)
        self._audio_start = 0
        self._steps = 0
        self._rising: _Burst | None = None  # the burst in progress, whether or not it counts yet
        self._bursts: list[_Burst] = []
        self._overrun = False

    @property
    def heard(self) -> int:
        """Samples fed so far."""
        return self._audio_start + len(self._audio)

    @property
    def due(self) -> int | None:
        """How many samples will have been fed when the phrase in progress ends, if no more speech comes."""
        if not self._bursts:
            return None
        step = -((self._centre - self._bursts[-1].end - self._pause) // self._step) + self._lookahead
        # A sound too slight to count may still hold the end up, a step at a time.
        return max(step, self._steps) * self._step + self._detect.window

    def feed(self, pcm: Ints) -> list[Event]:
        self._audio = np.concatenate([self._audio, pcm], dtype=np.int16)
        events = self._advance(self._audio[self._steps * self._step - self._audio_start :])
        oldest = self._bursts[0] if self._bursts else self._rising
        needed = oldest.start if oldest and not self._overrun else (self._steps - self._lookahead) * self._step
        drop = max(0, needed - MARGIN - self._audio_start)
        self._audio, self._audio_start = self._audio[drop:].copy(), self._audio_start + drop
        return events

    def finish(self) -> list[Event]:
        """The stream has closed: end any phrase in progress."""
        # A detector may look ahead, so the last frames are judged against a reflection of themselves.
        unseen = self._audio[self._steps * self._step - self._audio_start :]
        events = self._advance(np.concatenate([unseen, self._audio[: -(self._lookahead + 1) * self._step : -1]]))
        return events + self._close()

    def _advance(self, pcm: Ints) -> list[Event]:
        events: list[Event] = []
        for log_odds in (self._detect(to_floats(pcm)) + self._bias).tolist():
            at = (self._steps - self._lookahead) * self._step + self._centre
            self._steps += 1
            if log_odds > 0 and 0 <= at < self.heard:
                self._extend(at, log_odds, events)
            else:
                self._rising = None
                if self._bursts and at - self._bursts[-1].end >= self._pause:
                    events += self._close()
        return events

    def _extend(self, at: int, log_odds: float, events: list[Event]) -> None:
        burst = self._rising = self._rising or _Burst(at, at)
        counted = burst.evidence >= self._enough
        burst.end, burst.peak = min(at + self._step, self.heard), max(burst.peak, log_odds)
        burst.evidence += log_odds
        if burst.evidence >= self._enough and not counted:
            if not self._bursts:
                events.append(SpeechStarted(burst.start))
            self._bursts = [burst] if self._overrun else [*self._bursts, burst]
        if not self._overrun and burst.end - (self._bursts or [burst])[0].start > MAX_PHRASE:
            self._overrun, self._bursts = True, [burst]
            events.append(SpeechTooLong())

    def _close(self) -> list[Event]:
        bursts, overrun = _without_strays(self._bursts), self._overrun
        self._bursts, self._overrun = [], False
        if overrun or not bursts:
            return []
        offset = max(0, bursts[0].start - MARGIN)
        pcm = self._audio[offset - self._audio_start : bursts[-1].end + MARGIN - self._audio_start]
        return [SpeechEnded(Utterance(offset, Tensor.of(pcm, "<i2"), tuple((b.start, b.end) for b in bursts)))]


def _without_strays(bursts: list[_Burst]) -> list[_Burst]:
    """Drop doubtful bursts that stand apart at either end: a bark or a voice across the room."""
    sure = _STRAY_SHARE * max((burst.peak for burst in bursts), default=0)
    while len(bursts) > 1 and bursts[0].peak < sure and bursts[1].start - bursts[0].end > _STRAY_GAP:
        bursts = bursts[1:]
    while len(bursts) > 1 and bursts[-1].peak < sure and bursts[-1].start - bursts[-2].end > _STRAY_GAP:
        bursts = bursts[:-1]
    return bursts
