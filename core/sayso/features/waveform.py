"""What can be read off frames of raw samples: energy, zero crossings, and the sum of the spectrum's magnitudes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from sayso.schemas.arrays import Floats


def plain_frames(samples: Floats, window: int, hop: int) -> Floats:
    """(frames, window), each without DC, which would hide its crossings. There is no emphasis and no taper."""
    if len(samples) < window:
        return np.empty((0, window))
    frames = sliding_window_view(samples.astype(float), window)[::hop]
    return np.asarray(frames - frames.mean(1, keepdims=True))


def energy(frames: Floats) -> Floats:
    return np.asarray(np.vecdot(frames, frames))


def zero_crossings(frames: Floats) -> Floats:
    """A sample of exactly zero keeps the sign of the one before."""
    signs = np.sign(frames)
    if not signs.all():
        signs = np.take_along_axis(signs, np.maximum.accumulate((signs != 0) * np.arange(frames.shape[1]), 1), 1)
    return np.asarray((signs[:, 1:] * signs[:, :-1] < 0).sum(1), float)


def smfs(frames: Floats) -> Floats:
    """The sum of the magnitudes of the Fourier spectrum, from the first bin above DC to half the rate."""
    return np.asarray(np.abs(rfft(frames))[:, 1:].sum(1))
