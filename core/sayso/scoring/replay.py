"""Telling a recording that has been heard before from the same words spoken again.

Through a window of a quarter of a second, speech shows a fine pattern that comes from the exact timing of each pulse
of the voice. Nobody can repeat it, and a codec, a handset or a room leaves it in place. As in Haitsma and Kalker's
audio fingerprint, each mark is the sign of a difference over both time and frequency; only the strongest are kept.

An imprint is its version, its number of frames in two bytes, then a byte for each mark in order of bin and frame:
twice the distance from the mark before, plus the sign. A zero byte moves on by `_FARTHEST` and marks nothing.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from sayso.schemas.arrays import Floats, Ints
from sayso.schemas.speech import Utterance

_VERSION = b"\x01"  # change it with anything that moves the marks
_HEADER = 3
_FARTHEST = 127

_WINDOW = 2048
_HOP = 256
_LAG = 2
_LOWEST_BIN, _BINS = 48, 512  # 190 to 2190 Hz, where codecs keep the waveform and noise covers least
_MOST_MARKS = 768
_MOST_SHARE = 0.15  # of a short word's cells; the rest would describe the background, which two calls can share

_TAPER = np.insert(np.hanning(1434), 717, np.ones(_WINDOW - 1434)).astype(np.float32)  # Tukey's window

_DOUBT = 400  # added to the meetings, so that a few lucky ones prove nothing
_ALIKE = 0.3  # fresh takes of one word, on one line, pass this in under one pair in 1,000


def imprint(utterance: Utterance) -> bytes:
    """About 1 KB that identifies this very recording. It holds no level or phase, so the audio cannot be rebuilt."""
    return imprint_of(utterance.pcm.array)


def imprint_of(pcm: Ints) -> bytes:
    samples = np.zeros(max(len(pcm), _WINDOW + _LAG * _HOP), np.float32)
    samples[: len(pcm)] = pcm
    spectra = rfft(sliding_window_view(samples, _WINDOW)[::_HOP] * _TAPER)
    levels = np.abs(spectra[:, _LOWEST_BIN : _LOWEST_BIN + _BINS + 1])
    # Each cell's determinant. Gain and filtering cannot change its sign, and for a steady tone or hum it is zero.
    twists = levels[:-_LAG, :-1] * levels[_LAG:, 1:] - levels[:-_LAG, 1:] * levels[_LAG:, :-1]
    strengths = np.abs(twists).ravel()
    unmarked = twists.size - min(_MOST_MARKS, int(_MOST_SHARE * twists.size))
    strengths.partition(unmarked - 1)
    return _VERSION + len(twists).to_bytes(2, "little") + _pack(twists, strengths[unmarked - 1]).tobytes()


def is_replay(imprint: bytes, earlier: Sequence[bytes]) -> bool:
    """Whether `imprint` is of the same recording as any of `earlier`. Unknown versions are passed over."""
    if not _readable(imprint):
        return False
    new = _unpack(imprint)
    return any(_likeness(new, _unpack(old)) > _ALIKE for old in earlier if _readable(old))


def _readable(imprint: bytes) -> bool:
    return imprint.startswith(_VERSION) and len(imprint) > _HEADER and any(imprint[1:_HEADER])


@njit(cache=True, nogil=True)
def _pack(twists: Floats, floor: float) -> Ints:
    codes, count, distance = np.zeros(twists.size, np.uint8), 0, 0
    for column in twists.T:
        for twist in column:
            distance += 1
            if abs(twist) > floor:
                skips = (distance - 1) // _FARTHEST
                codes[count + skips] = 2 * (distance - skips * _FARTHEST) + (twist > 0)
                count, distance = count + skips + 1, 0
    return codes[:count]


@njit(cache=True, nogil=True)
def _unpack(imprint: bytes) -> Ints:
    """Each mark's bin, frame and sign, as (marks, 3)."""
    frames = imprint[1] + 256 * imprint[2]
    marks, count, column, frame = np.empty((len(imprint), 3), np.int32), 0, 0, -1
    for at in range(_HEADER, len(imprint)):
        distance, sign = imprint[at] // 2, imprint[at] % 2
        frame += distance if distance else _FARTHEST
        while frame >= frames:
            column, frame = column + 1, frame - frames
        if distance:
            marks[count, 0], marks[count, 1], marks[count, 2] = column, frame, sign
            count += 1
    return marks[:count]


@njit(cache=True, nogil=True)
def _likeness(new: Ints, old: Ints) -> float:
    """At the best shift in time: the marks that meet with like signs, less those with unlike, over all that meet."""
    if len(new) == 0 or len(old) == 0:
        return 0.0
    latest = new[:, 1].max()
    meetings, first = np.zeros((latest + old[:, 1].max() + 1, 2), np.int32), 0
    for mark in range(len(new)):
        column, lead, sign = new[mark, 0], latest - new[mark, 1], new[mark, 2]
        while first < len(old) and old[first, 0] < column:
            first += 1
        other = first
        while other < len(old) and old[other, 0] == column:
            meetings[lead + old[other, 1], sign ^ old[other, 2]] += 1
            other += 1
    like, unlike = meetings[:, 0], meetings[:, 1]
    return float(((like - unlike) / (like + unlike + _DOUBT)).max())
