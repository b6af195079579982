"""Decoded audio is taken a block at a time, so that memory is bounded whatever a file holds or claims."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import soxr

from sayso.audio.clock import RATE
from sayso.audio.pcm import MAX_SECONDS, TooLongError, check_size
from sayso.schemas.arrays import Floats
from sayso.schemas.errors import BadInputError

# A smaller claim is tested by decoding: an MP3's length is a guess, and a truncated file holds less than it says.
_ABSURD_CLAIM_S = 3600


class Block(NamedTuple):
    """`samples` is float32, (samples, channels)."""

    samples: Floats
    rate: int


class UnreadableError(BadInputError):
    """A decoder cannot make sense of the file. The message is the decoder's."""


def check_claim(seconds: float) -> None:
    if seconds > _ABSURD_CLAIM_S:
        raise TooLongError(f"its stated length is {seconds / 3600:.1f} hours, past the limit of {MAX_SECONDS} seconds")


def gather(blocks: Iterable[Block]) -> Floats:
    """Every channel at 8 kHz, (samples, channels). Decoding stops with the first block that passes a limit."""
    parts, frames, form, resampler = [], 0, None, None
    for samples, rate in blocks:
        frames, channels = frames + len(samples), samples.shape[1]
        check_size(frames, rate, channels)
        if form is None:
            form, resampler = (rate, channels), soxr.ResampleStream(rate, RATE, channels) if rate != RATE else None
        elif form != (rate, channels):
            raise BadInputError("the sample rate or the number of channels changes part of the way through")
        parts.append(resampler.resample_chunk(samples) if resampler else samples)
    if resampler:
        parts.append(resampler.resample_chunk(parts[-1][:0], last=True))
    return np.concatenate(parts) if parts else np.empty((0, 1), np.float32)
