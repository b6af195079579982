"""Mel-frequency cepstral coefficients, their deltas, and normalisation."""

from functools import cache

import numpy as np
from scipy.fft import dct

from sayso.schemas.arrays import Floats


@cache
def _cosines(bands: int, count: int) -> Floats:
    return np.ascontiguousarray(dct(np.eye(bands, dtype=np.float32), norm="ortho")[:, :count])


def mfcc(log_mel: Floats, count: int) -> Floats:
    """The first `count` terms of each frame's orthonormal DCT-II, (frames, count)."""
    return log_mel @ _cosines(log_mel.shape[1], count)


def deltas(frames: Floats) -> Floats:
    """The least-squares slope over five frames, with the first and last frames repeated."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return np.asarray((padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10)


def normalise(frames: Floats) -> Floats:
    """Cepstral mean subtraction, which removes a fixed handset and the gain."""
    return np.asarray(frames - frames.sum(0) / len(frames))


def unit_length(vectors: Floats) -> Floats:
    """Scale along the last axis, so that a dot product is a cosine."""
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None])


def hmm_frames(log_mel: Floats) -> Floats:
    """What the background model and the HMM see: 20 normalised MFCCs and their deltas, 50 times a second."""
    cepstra = normalise(mfcc(log_mel, 20))
    return np.concatenate([cepstra[::2], deltas(cepstra)[::2]], 1)
