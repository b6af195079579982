"""Whitening voice frames for one enrolment.

A few directions dominate any one enrolment: its microphone, its language, its longest vowels. An impostor can share
all of those. Damping them lets every other direction count, and needs no data but the takes themselves.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from sayso.features.cepstra import unit_length
from sayso.schemas.arrays import Floats

_AXES = 16
_TOLERATED = 8.0  # an axis with this many times the mean power keeps half of it


class Damping(NamedTuple):
    """Orthonormal `axes`, (axes, width), and the share of each that is taken away."""

    axes: Floats
    cuts: Floats

    @classmethod
    def fit(cls, frames: Floats) -> Self:
        width = frames.shape[1]
        few = _AXES < len(frames) < width  # then the frames' own products have the same powers, in a smaller matrix
        moments = frames @ frames.T if few else frames.T @ frames
        powers, vectors = eigh(moments, subset_by_index=(len(moments) - _AXES - 1, len(moments) - 1))
        axes = unit_length(vectors.T @ frames) if few else vectors.T
        gains = (1 + powers.clip(0) / (_TOLERATED * moments.trace() / width)) ** -0.5
        return cls(axes[1:], 1 - gains[1:] / gains[0])  # the next axis down stands for all the rest

    def apply(self, frames: Floats) -> Floats:
        return np.asarray(frames - (frames @ self.axes.T * self.cuts) @ self.axes)
