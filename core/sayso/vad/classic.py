"""The three detectors that need no training. Each takes a call to open with a moment of background."""

import math

import numpy as np

from sayso.features.waveform import energy, plain_frames, zero_crossings
from sayso.schemas.arrays import Floats

SILENCE_DB = -75.0  # below any line's own noise: a lost packet or a noise gate, which says nothing of the background

_OPENING = 10  # frames
_LOG_ODDS_PER_DB = 0.5
_SUREST = 5.0


def decibels(power: Floats) -> Floats:
    return np.asarray(10 * np.log10(power + 1e-10))


class _Background:
    """The mean and spread of a measure over the call's opening frames."""

    def __init__(self) -> None:
        self._seen: list[float] = []
        self.mean = self.spread = 0.0

    def learning(self, value: float) -> bool:
        if len(self._seen) == _OPENING:
            return False
        self._seen.append(value)
        self.mean, self.spread = float(np.mean(self._seen)), float(np.std(self._seen))
        return True


class _Thresholding:
    window, step, lookahead = 160, 160, 0

    def __init__(self) -> None:
        self._noise = _Background()

    def __call__(self, samples: Floats) -> Floats:
        above = self._above(plain_frames(samples, self.window, self.step))
        return np.asarray(np.clip(_LOG_ODDS_PER_DB * np.array(above), -_SUREST, _SUREST))

    def _above(self, frames: Floats) -> list[float]:
        """How many dB each frame stands over the threshold."""
        raise NotImplementedError

    def _levels(self, frames: Floats) -> list[float]:
        return list(np.maximum(decibels(energy(frames) / self.window), SILENCE_DB))


class NoiseThreshold(_Thresholding):
    """Speech is whatever is well over the opening's level."""

    def _above(self, frames: Floats) -> list[float]:
        noise = self._noise
        return [
            -math.inf if noise.learning(level) else level - noise.mean - 2 * noise.spread - 8
            for level in self._levels(frames)
        ]


class EnergyAndCrossings(_Thresholding):
    """After Rabiner and Sambur: a weak frame is speech too if it crosses zero unlike the background, as "s" does."""

    def __init__(self) -> None:
        super().__init__()
        self._crossings = _Background()

    def _above(self, frames: Floats) -> list[float]:
        noise, usual, above = self._noise, self._crossings, []
        for level, crossings in zip(self._levels(frames), zero_crossings(frames).tolist(), strict=True):
            opening = noise.learning(level) | usual.learning(crossings)
            unlike = abs(crossings - usual.mean) > 3 * usual.spread
            above.append(-math.inf if opening else level - noise.mean - 2 * noise.spread - (6 if unlike else 10))
        return above


class Envelope(_Thresholding):
    """The rectified signal's envelope, against a threshold that follows the background's own."""

    def __init__(self) -> None:
        super().__init__()
        self._envelope = SILENCE_DB

    def _above(self, frames: Floats) -> list[float]:
        noise, above = self._noise, []
        for level in np.maximum(decibels(np.abs(frames).mean(1) ** 2), SILENCE_DB).tolist():
            self._envelope = max(level, self._envelope - 5)  # it rises at once, and falls as a capacitor does
            rise = -math.inf if noise.learning(self._envelope) else self._envelope - noise.mean
            above.append(rise - 9)
            if rise > -math.inf and level > SILENCE_DB:
                # It creeps up under speech as well, or a background that has grown would be speech for ever.
                noise.mean += rise * (0.002 if above[-1] > 0 else 0.05)
        return above
