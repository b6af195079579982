"""Linear prediction by the autocorrelation method, and the long-term spectrum that follows from it.

A predictor `a` estimates s(n) as the sum of a[m - 1] s(n - m). Arrays have one row for each frame.
"""

import numpy as np
from numba import njit
from scipy.fft import rfft

from sayso.features.spectra import POWER_FLOOR, WINDOW
from sayso.schemas.arrays import Floats, Ints

_WHITE = 1e-9  # a trace of white noise, so that a pure tone still gives a stable predictor


def autocorrelation(frames: Floats, lags: int) -> Floats:
    """Lags 0 to `lags`."""
    wide, length = frames.astype(float), frames.shape[1]
    return np.stack([np.vecdot(wide[:, lag:], wide[:, : length - lag]) for lag in range(lags + 1)], 1)


def predictors(correlations: Floats) -> Floats:
    """Levinson and Durbin's recursion. The order is the highest lag."""
    return _levinson(np.require(correlations, np.float64, ["C", "W"]))


@njit(cache=True, nogil=True)
def _levinson(correlations: Floats) -> Floats:
    found = np.zeros((len(correlations), correlations.shape[1] - 1))
    for frame in range(len(found)):
        lags, weights = correlations[frame], found[frame]
        error = lags[0] * (1 + _WHITE) + POWER_FLOOR * _WHITE
        for order in range(len(weights)):
            left = lags[order + 1]
            for at in range(order):
                left -= weights[at] * lags[order - at]
            reflection = left / error
            for at in range((order + 1) // 2):
                low, high = weights[at], weights[order - 1 - at]
                weights[at], weights[order - 1 - at] = low - reflection * high, high - reflection * low
            weights[order] = reflection
            error *= 1 - reflection * reflection
    return found


def lpc_cepstra(weights: Floats) -> Floats:
    """The cepstrum of each predictor's all-pole filter, from term 1 to the order."""
    cepstra = np.zeros_like(weights)
    for term in range(weights.shape[1]):
        earlier = cepstra[:, :term] * np.arange(1, term + 1) / (term + 1)
        cepstra[:, term] = weights[:, term] + np.vecdot(earlier, weights[:, :term][:, ::-1])
    return cepstra


def long_term_filter(correlations: Floats) -> Floats:
    """The inverse filter, 1 then the negated predictor, of the frames' mean autocorrelation."""
    return np.append(1, -predictors(correlations.mean(0, keepdims=True)))


def long_term_spectrum(correlations: Floats, size: int = WINDOW) -> Floats:
    """The power of the long-term all-pole filter, in `size // 2 + 1` bins."""
    return np.asarray(np.abs(rfft(long_term_filter(correlations), size)) ** -2)


def without_long_term(correlations: Floats) -> Floats:
    """The autocorrelations after the long-term spectrum has been divided out. This needs twice the lags it gives."""
    order = (correlations.shape[1] - 1) // 2
    inverse = long_term_filter(correlations[:, : order + 1])
    lags = np.abs(np.arange(order + 1)[:, None] + np.arange(-order, order + 1))
    return np.asarray(correlations[:, lags] @ np.correlate(inverse, inverse, "full"))


def extrema(spectrum: Floats) -> tuple[Ints, Ints]:
    """The bins of the maxima and of the minima, leaving out the two ends."""
    turns = np.diff((np.diff(spectrum) > 0).astype(int))
    return np.flatnonzero(turns < 0) + 1, np.flatnonzero(turns > 0) + 1
