"""Sayso's one audio form: mono 16-bit samples at 8 kHz. The same samples reach the library and the agents."""

from numbers import Real
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from sayso.audio.clock import RATE
from sayso.schemas.arrays import Floats, Ints
from sayso.schemas.errors import BadInputError

MAX_SECONDS = 120
_FULL_SCALE = 32768
_HIGHEST_RATE = 384_000
_MOST_CHANNELS = 8
_MOST_SAMPLES = MAX_SECONDS * _HIGHEST_RATE  # over all channels; a few kilobytes of FLAC can hold more than this
_LOUDEST_FLOAT = 8  # decoders overshoot 1.0 a little; int16 values held as floats are far above this


class TooLongError(BadInputError):
    """Audio past a limit on its size. The message names the limit."""


def to_floats(pcm: Ints) -> Floats:
    return np.multiply(pcm, np.float32(1 / _FULL_SCALE), dtype=np.float32)


def check_size(frames: int, rate: int, channels: int = 1) -> None:
    if not isinstance(rate, Real):
        raise BadInputError(f"the sample rate must be given as a number of hertz, not {rate!r}")
    if not RATE <= rate <= _HIGHEST_RATE:
        raise BadInputError(f"the sample rate is {rate} Hz; it must be from {RATE} to {_HIGHEST_RATE}")
    if channels > _MOST_CHANNELS:
        raise BadInputError(f"the audio has {channels} channels; the limit is {_MOST_CHANNELS}")
    if frames > MAX_SECONDS * rate:
        raise TooLongError(f"the audio is longer than the limit of {MAX_SECONDS} seconds")
    if frames * channels > _MOST_SAMPLES:
        raise TooLongError(f"the audio's channels hold more than the limit of {_MOST_SAMPLES:,} samples in all")


def to_pcm(samples: NDArray[Any], rate: int, channel: int | None = None) -> Ints:
    """Convert (samples,) or (samples, channels), int16 or floats within ±1. `channel` counts from 1."""
    if samples.size == 0:
        raise BadInputError("no audio: there are no samples")
    if samples.ndim not in (1, 2) or samples[0].size > _MOST_CHANNELS:
        raise BadInputError(f"audio must have the shape (samples,) or (samples, channels), not {samples.shape}")
    check_size(len(samples), rate, samples[0].size)
    if samples.dtype == np.int16:
        samples = to_floats(samples)
    elif samples.dtype.kind != "f":
        raise BadInputError(f"samples must be int16 or floats, not {samples.dtype}")
    peak = np.abs(samples).max()
    if not np.isfinite(peak):
        raise BadInputError("the audio holds NaN or infinite samples")
    if peak > _LOUDEST_FLOAT:
        raise BadInputError(f"float samples must lie within ±1, but reach {peak:.0f}; pass int16 values as int16")
    mono = _one_channel(samples.reshape(len(samples), -1), channel).astype(np.float32, copy=False)
    if rate != RATE:
        mono = soxr.resample(mono, rate, RATE)
    if len(mono) == 0:
        raise BadInputError("no audio: there are no samples")
    return np.rint(mono * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)


def _one_channel(samples: Floats, channel: int | None) -> Floats:
    """Channels are never mixed: a call recording often has the caller on one and the bank's agent on another."""
    count = samples.shape[1]
    if channel is not None and not 1 <= channel <= count:
        raise BadInputError(f"there is no channel {channel}: the audio has {count}")
    if channel is not None or count == 1:
        return samples[:, (channel or 1) - 1]
    covariance = np.cov(samples, rowvar=False, ddof=0)
    power = covariance.diagonal()
    loudest = int(power.argmax())
    silent = power <= power[loudest] / 1000
    alike = covariance[loudest] ** 2 >= 0.5 * power * power[loudest]
    if not (silent | alike).all():
        raise BadInputError(
            "the channels hold different sounds; name the caller's as --channel or channel (1 is the left)"
        )
    return samples[:, loudest]
