"""Orság's unique vector: the maxima of the long-term spectrum, each quantised to a byte."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sayso.features.classic import spoken_frames
from sayso.features.prediction import autocorrelation, extrema, long_term_spectrum
from sayso.features.speaker_bank import ORDER, fill_gaps
from sayso.schemas.arrays import Floats, Ints
from sayso.schemas.errors import BadInputError
from sayso.schemas.speech import Utterance

LENGTH = 8

_HIGHEST = 255  # the bin at half the rate


def maxima(utterance: Utterance) -> Ints:
    """The first is left out, as in the thesis."""
    spectrum = long_term_spectrum(autocorrelation(spoken_frames(utterance), ORDER), 2 * _HIGHEST)
    return fill_gaps(extrema(spectrum)[0][1:], LENGTH, _HIGHEST)


class Quantiser(NamedTuple):
    """One speaker's grids. Each has a cell that holds that maximum in all the takes, widened by the tolerance."""

    steps: Floats
    shifts: Floats

    @classmethod
    def fit(cls, takes: Sequence[Ints], tolerance: float) -> Self:
        if not 0 <= tolerance <= 1:
            raise BadInputError("the tolerance must be from 0 to 1")
        spread = np.ptp(takes, axis=0) + 1  # counting both end bins, or the highest take would fall in the next cell
        steps, lowest = spread * (1 + tolerance), np.min(takes, 0) - tolerance * spread / 2
        return cls(steps, lowest - steps * np.trunc(lowest / steps + 1))

    def vector(self, places: Floats | Ints) -> bytes:
        return bytes((np.floor((places - self.shifts) / self.steps).astype(int) % 256).tolist())


def to_hex(vector: bytes) -> str:
    return vector.hex().upper()


def distance(first: bytes, second: bytes) -> int:
    return sum(abs(one - other) for one, other in zip(first, second, strict=True))
