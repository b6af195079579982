"""The neural voice-activity detector: a GRU over log-mel frames, one step every 20 ms."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from sayso.features.spectra import WINDOW, log_mel
from sayso.schemas.arrays import Floats
from sayso.weights import FOLDER

STEP = 160
BANDS = 40
HIDDEN = 64
LOOKAHEAD = 7  # steps: each output describes the frame this far back, so a weak onset is judged by what follows it

_FORGET = 0.02  # the background estimate follows the last second or so
# The network learnt from callers who start within 1.6 s, and after a longer wait it takes speech for noise.
# So it starts afresh whenever that many steps have passed with nothing like speech.
_PATIENCE = 80
_LIKE_SPEECH = -1.0


class Weights(NamedTuple):
    """Each matrix is (inputs + 1, outputs), with the bias as its last row. Gates are in PyTorch's order."""

    dense: Floats
    from_input: Floats
    from_state: Floats
    output: Floats


@cache
def shipped_weights() -> Weights:
    with np.load(FOLDER / "vad.npz") as arrays:
        return Weights(**arrays)


class Contrast:
    """The network's input: each frame's shape and its rise over the background. Neither depends on the gain."""

    def __init__(self) -> None:
        self._background = np.zeros(BANDS, np.float32)
        self._seen = 0

    def __call__(self, samples: Floats) -> Floats:
        inputs = _contrast(log_mel(samples, BANDS, STEP), self._background, self._seen)
        self._seen += len(inputs)
        return inputs


class NeuralDetector:
    """One call's state. The weights are shared."""

    window, step, lookahead = WINDOW, STEP, LOOKAHEAD

    def __init__(self, weights: Weights | None = None) -> None:
        self._weights = weights or shipped_weights()
        self._contrast = Contrast()
        self._state = np.zeros(HIDDEN, np.float32)
        self._idle = 0

    def __call__(self, samples: Floats) -> Floats:
        """The log-odds of speech for each whole frame in `samples`, which must start at the next unseen frame."""
        log_odds, self._idle = _recur(self._contrast(samples), self._state, self._idle, *self._weights)
        return log_odds


@njit(cache=True, nogil=True, fastmath=True)
def _contrast(frames: Floats, background: Floats, seen: int) -> Floats:
    inputs = np.empty((len(frames), 2 * BANDS), np.float32)
    for index in range(len(frames)):
        frame, rate = frames[index], np.float32(max(_FORGET, 1 / (seen + index + 1)))
        level = frame.mean()
        for band in range(BANDS):
            background[band] += rate * (frame[band] - background[band])
            inputs[index, band] = (frame[band] - level) / 3
            inputs[index, BANDS + band] = (frame[band] - background[band]) / 3
    return inputs


@njit(cache=True, nogil=True, fastmath=True)
def _affine(vector: Floats, matrix: Floats, result: Floats) -> None:
    for column in range(len(result)):
        result[column] = matrix[-1, column]
    for row in range(0, len(vector), 4):  # four rows for each pass over the result
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        p, q, r, s = matrix[row], matrix[row + 1], matrix[row + 2], matrix[row + 3]
        for column in range(len(result)):
            result[column] += a * p[column] + b * q[column] + c * r[column] + d * s[column]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _tanh(value: np.float32) -> np.float32:
    """Lambert's continued fraction, within 1e-4. Unlike the C library's tanh, it vectorises."""
    x = min(max(value, np.float32(-4.97)), np.float32(4.97))
    square = x * x
    above = np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square))
    below = np.float32(135135) + square * (np.float32(62370) + square * (np.float32(3150) + square * np.float32(28)))
    return x * above / below


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _recur(
    inputs: Floats, state: Floats, idle: int, dense: Floats, from_input: Floats, from_state: Floats, output: Floats
) -> tuple[Floats, int]:
    log_odds, half = np.empty(len(inputs), np.float32), np.float32(0.5)
    hidden, new, old = (
        np.empty(dense.shape[1], np.float32),
        np.empty(3 * HIDDEN, np.float32),
        np.empty(3 * HIDDEN, np.float32),
    )
    for index in range(len(inputs)):
        _affine(inputs[index], dense, hidden)
        for unit in range(len(hidden)):
            hidden[unit] = max(hidden[unit], np.float32(0))
        _affine(hidden, from_input, new)
        _affine(state, from_state, old)
        for gate in range(2 * HIDDEN):
            new[gate] = half + half * _tanh(half * (new[gate] + old[gate]))
        for unit in range(HIDDEN):
            candidate = _tanh(new[2 * HIDDEN + unit] + new[unit] * old[2 * HIDDEN + unit])
            state[unit] = candidate + new[HIDDEN + unit] * (state[unit] - candidate)
        _affine(state, output, log_odds[index : index + 1])
        idle = 0 if log_odds[index] > _LIKE_SPEECH else idle + 1
        if idle == _PATIENCE:
            state[:], idle = 0, 0
    return log_odds, idle
