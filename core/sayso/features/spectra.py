"""The short-time spectrum: pre-emphasis, framing, windowing and the log-mel filterbank.

Each frame's values depend on that frame's samples alone, so a stream may be cut anywhere.
"""

from functools import cache

import numpy as np
from numba import njit
from scipy.fft import rfft

from sayso.audio.clock import RATE
from sayso.schemas.arrays import Floats, Ints

WINDOW = 256  # 32 ms: long enough to resolve the harmonics of a low voice
HOP = 80
BANDS = 64
PRE_EMPHASIS = 0.97
POWER_FLOOR = 1e-9  # about the rounding noise of 16-bit audio

_HAMMING = np.hamming(WINDOW).astype(np.float32)
_LOWEST_HZ, _HIGHEST_HZ = 40.0, 3900.0


def count_frames(samples: int, hop: int = HOP) -> int:
    return max(0, (samples - WINDOW) // hop + 1)


def windowed_frames(samples: Floats, hop: int = HOP) -> Floats:
    """Cut `samples` into (frames, WINDOW), each without DC, pre-emphasised and Hamming-windowed."""
    frames = np.empty((count_frames(len(samples), hop), WINDOW), np.float32)
    _fill_frames(np.require(samples, np.float32, ["C", "W"]), hop, _HAMMING, frames)
    return frames


@cache
def mel_centres_hz(bands: int) -> Floats:
    """Centres of the mel bands (HTK's scale), with the outer edges of the first and last at each end."""
    low, high = np.log1p(np.array([_LOWEST_HZ, _HIGHEST_HZ]) / 700)
    return np.asarray(700 * np.expm1(np.linspace(low, high, bands + 2)))


@cache
def mel_filters(bands: int, window: int = WINDOW) -> Floats:
    """Triangular filters of height one, (bands, window // 2 + 1)."""
    hz, edges = np.fft.rfftfreq(window, 1 / RATE), mel_centres_hz(bands)
    return np.array([np.interp(hz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)], np.float32)


def log_mel(samples: Floats, bands: int = BANDS, hop: int = HOP) -> Floats:
    """Natural log of the power in each mel band, (frames, bands)."""
    spectrum = rfft(windowed_frames(samples, hop))
    power = np.empty((len(spectrum), bands), np.float32)
    _apply_filters(spectrum, *_filter_entries(bands), power)
    return np.log(power, out=power)


@cache
def _filter_entries(bands: int) -> tuple[Ints, Ints, Floats]:
    """The filters as a sparse matrix: where each band's entries start, their bins and their weights."""
    band, bins = np.nonzero(mel_filters(bands))
    starts = np.searchsorted(band, np.arange(bands + 1))
    return starts.astype(np.uint32), bins.astype(np.uint32), mel_filters(bands)[band, bins]


@njit(cache=True, nogil=True, fastmath=True)
def _fill_frames(samples: Floats, hop: int, window: Floats, frames: Floats) -> None:
    keep = np.float32(PRE_EMPHASIS)
    for index in range(len(frames)):
        source, frame = samples[index * hop : index * hop + WINDOW], frames[index]
        total = np.float32(0)
        for at in range(WINDOW):
            total += source[at]
        offset = total * np.float32((1 - PRE_EMPHASIS) / WINDOW)
        frame[0] = (source[0] - keep * source[0] - offset) * window[0]
        for at in range(1, WINDOW):
            frame[at] = (source[at] - keep * source[at - 1] - offset) * window[at]


@njit(cache=True, nogil=True)
def _apply_filters(spectrum: Floats, starts: Ints, bins: Ints, weights: Floats, power: Floats) -> None:
    # Not a BLAS product: that rounds differently with the number of frames, and so with the chunking.
    squared = np.empty(spectrum.shape[1], np.float32)
    for frame in range(len(spectrum)):
        for at in range(len(squared)):
            squared[at] = spectrum[frame, at].real ** 2 + spectrum[frame, at].imag ** 2
        for band in range(power.shape[1]):
            total = np.float32(POWER_FLOOR)
            for entry in range(starts[band], starts[band + 1]):
                total += weights[entry] * squared[bins[entry]]
            power[frame, band] = total
