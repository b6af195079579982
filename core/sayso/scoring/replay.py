"""Telling a recording that has been heard before from the same words spoken again."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.fft import rfft

from sayso.audio.pcm import to_floats
from sayso.features.spectra import windowed_frames
from sayso.schemas.arrays import Ints
from sayso.schemas.speech import Utterance

_VERSION = b"\x00"
_HOP = 96


def imprint(utterance: Utterance) -> bytes:
    """A sketch of this very recording, from which the audio cannot be rebuilt."""
    pcm = utterance.pcm.array[utterance.start - utterance.offset : utterance.end - utterance.offset]
    power = np.abs(rfft(windowed_frames(to_floats(pcm), _HOP))[:, 10:44]) ** 2
    contrast = np.log(power[:, 2:] + 1e-9) - np.log(power[:, :-2] + 1e-9)
    return _VERSION + np.packbits(contrast[2:] > contrast[:-2]).tobytes()


def is_replay(imprint: bytes, earlier: Sequence[bytes]) -> bool:
    """Whether `imprint` is of the same recording as any of `earlier`. Those of another version are passed over."""
    new = np.frombuffer(imprint, "<u4", offset=1)
    return any(_match(new, np.frombuffer(old, "<u4", offset=1)) for old in earlier if old[:1] == imprint[:1])


@njit(cache=True, nogil=True)
def _match(new: Ints, old: Ints) -> bool:
    for shift in range(1 - len(new), len(old)):
        first, last, wrong = max(0, -shift), min(len(new), len(old) - shift), 0
        for at in range(first, last):
            bits = np.int64(new[at] ^ old[at + shift])
            while bits:
                bits &= bits - 1
                wrong += 1
        if last - first > 10 and 1 - wrong / (16 * (last - first)) > 0.1 + 1.3 / np.sqrt(last - first):
            return True
    return False
