"""The networks' input."""

import numpy as np

from sayso.features.spectra import BANDS
from sayso.schemas.arrays import Floats

STRIDE = 4  # log-mel frames to each frame that a network gives: 25 a second

_RANGE = 11.0  # nats below the mean power that are kept (48 dB); a lost packet would otherwise dominate
_BAND_POSITION = np.linspace(-1, 1, BANDS, dtype=np.float32)


def planes(log_mel: Floats) -> Floats:
    """(3, frames, BANDS): the spectrum less its level, the spectrum less each band's mean, and the band's position.

    The first keeps the long-term spectrum, which holds both voice and handset; the second is free of the handset.
    """
    stack = np.empty((3, *log_mel.shape), np.float32)
    level = np.log(np.exp(log_mel).mean())
    np.maximum(log_mel - (level - _RANGE / 3), -2 * _RANGE / 3, out=stack[0])
    stack[0] /= 3
    np.subtract(stack[0], stack[0].mean(0), out=stack[1])
    stack[2] = _BAND_POSITION
    return stack
