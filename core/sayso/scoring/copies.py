"""Telling a copy of a recording from the same words spoken again."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from sayso.schemas.arrays import Ints

_ALIKE = 0.7  # fresh takes of one short word reach 0.64; a copy through GSM or noise, 0.75 at the least


def copies(recordings: Sequence[Ints]) -> list[int]:
    """The index of each recording that repeats an earlier one, perhaps with another gain, start, codec or noise.

    Nobody can say a phrase twice with the same waveform. Spectra are half whitened before they are correlated, so
    that one loud, steady vowel cannot pass for the whole.
    """
    if len(recordings) < 2:
        return []
    size = next_fast_len(2 * max(map(len, recordings)), real=True)
    spectra = np.array([rfft(pcm - pcm.mean(dtype=np.float32), size) for pcm in recordings])
    spectra /= np.sqrt(np.abs(spectra)) + 1e-3
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-9
    peaks = (
        np.abs(irfft(spectra[:later] * spectra[later].conj())).max() * size / 2 for later in range(1, len(spectra))
    )
    return [later for later, peak in enumerate(peaks, 1) if peak > _ALIKE]
