"""Whitening voice frames for one enrolment.

A few directions dominate any one enrolment: its microphone, its language, its longest vowels. An impostor can share
all of those. Damping them lets every other direction count, and needs no data but the takes themselves.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from sayso.schemas.arrays import Floats

_AXES = 16
_TOLERATED = 8.0  # an axis with this many times the mean power keeps half of it


class Damping(NamedTuple):
    """Orthonormal `axes`, (axes, width), and the share of each that is taken away."""

    axes: Floats
    cuts: Floats

    @classmethod
    def fit(cls, frames: Floats) -> Self:
        moments, width = frames.T @ frames, frames.shape[1]
        powers, axes = eigh(moments, subset_by_index=(width - _AXES - 1, width - 1))
        gains = (1 + powers.clip(0) / (_TOLERATED * moments.trace() / width)) ** -0.5
        return cls(axes.T[1:], 1 - gains[1:] / gains[0])  # the next axis down stands for all the rest

    def apply(self, frames: Floats) -> Floats:
        return np.asarray(frames - (frames @ self.axes.T * self.cuts) @ self.axes)
