"""Orság's speaker-dependent filter bank, and the cepstra (SDFCC) that come through it."""

from collections.abc import Callable

import numpy as np

from sayso.features.cepstra import mfcc
from sayso.features.prediction import extrema
from sayso.features.spectra import POWER_FLOOR
from sayso.schemas.arrays import Floats, Ints

FILTERS = 16
ORDER = 30  # of the long-term spectrum; the thesis's 22 leaves too few extrema in a 4 kHz band

_TAPER = 0.5  # the share of a Tukey filter that slopes, as in SciPy


def _triangular(bins: Ints, low: Ints, centre: Ints, high: Ints) -> Floats:
    return np.asarray(np.minimum((bins - low) / (centre - low), (high - bins) / (high - centre)).clip(0))


def _gaussian(bins: Ints, low: Ints, centre: Ints, high: Ints) -> Floats:
    return np.asarray(np.exp(-(((bins - centre) / (0.25 * (high - low))) ** 2)))


def _tukey(bins: Ints, low: Ints, centre: Ints, high: Ints) -> Floats:
    inside = np.minimum(bins - low, high - bins) / (_TAPER / 2 * (high - low))
    return np.asarray((1 - np.cos(np.pi * inside.clip(0, 1))) / 2)


SHAPES: dict[str, Callable[[Ints, Ints, Ints, Ints], Floats]] = {
    "triang": _triangular,
    "gauss": _gaussian,
    "tukey": _tukey,
}


def fill_gaps(places: Ints, count: int, last: int) -> Ints:
    """Exactly `count` of the bins between 0 and `last`: the lowest of `places`, then the middle of the widest gap.

    A telephone's band seldom holds as many extrema as the thesis found at 22 kHz.
    """
    edges = np.concatenate([[0], places[:count], [last]])
    while len(edges) < count + 2:
        widest = int(np.diff(edges).argmax())
        edges = np.insert(edges, widest + 1, (edges[widest] + edges[widest + 1]) // 2)
    return edges[1:-1]


def filter_bank(long_term: Floats, shape: str, *, scaled: bool) -> Floats:
    """(FILTERS, bins), centred on the extrema of a long-term spectrum. A `scaled` bank, type II, has its heights."""
    last = len(long_term) - 1
    centres = fill_gaps(np.sort(np.concatenate(extrema(long_term))), FILTERS, last)
    edges = np.concatenate([[0], centres, [last]])[:, None]
    filters = SHAPES[shape](np.arange(last + 1), edges[:-2], edges[1:-1], edges[2:])
    filters[filters < 1e-12] = 0  # a Gaussian's tails would be subnormal numbers, which are slow
    return (filters * long_term[centres, None] if scaled else filters).astype(np.float32)


def sdfcc(power: Floats, bank: Floats) -> Floats:
    """(frames, FILTERS) from power spectra."""
    return mfcc(np.log((power + np.float32(POWER_FLOOR)) @ bank.T), FILTERS)
