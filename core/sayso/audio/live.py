"""Headerless audio from a live line, in pieces of any size, becomes 16-bit samples at 8 kHz."""

import io
from functools import cache

import numpy as np
import soundfile as sf
import soxr

from sayso.audio.clock import RATE
from sayso.schemas.api import Encoding
from sayso.schemas.arrays import Ints

_G711 = {"mulaw": "ULAW", "alaw": "ALAW"}


@cache
def _levels(encoding: Encoding) -> Ints:
    codes = io.BytesIO(bytes(range(256)))
    return np.asarray(
        sf.read(codes, dtype="<i2", samplerate=RATE, channels=1, format="RAW", subtype=_G711[encoding])[0]
    )


class LineDecoder:
    """One stream's state. Bytes in, little-endian samples out, as bytes too: most pieces are only 20 ms."""

    def __init__(self, encoding: Encoding, rate: int) -> None:
        self._levels = _levels(encoding) if encoding in _G711 else None
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1, dtype="float32")
        self._half_sample = b""

    def decode(self, data: bytes, *, last: bool = False) -> bytes:
        if self._levels is not None:
            data = self._levels.take(np.frombuffer(data, np.uint8)).tobytes()
        elif self._half_sample or len(data) % 2:
            data = self._half_sample + data
            whole = len(data) // 2 * 2
            data, self._half_sample = data[:whole], data[whole:]
        if self._resampler is None:
            return data
        resampled = self._resampler.resample_chunk(np.frombuffer(data, "<i2").astype(np.float32), last)
        return bytes(np.rint(resampled).clip(-32768, 32767).astype("<i2"))


def encode_mulaw(pcm: Ints) -> bytes:
    packed = io.BytesIO()
    sf.write(packed, pcm, RATE, _G711["mulaw"], format="RAW")
    return packed.getvalue()
