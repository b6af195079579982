"""The same samples as other programs would save them."""

import io
import struct

import av
import numpy as np
import soundfile as sf
import soxr

from sayso.audio.clock import RATE
from sayso.audio.pcm import to_floats


def at_rate(pcm, rate):
    return soxr.resample(to_floats(pcm), RATE, rate)


def by_sndfile(pcm, container, subtype=None, rate=RATE, endian=None):
    packed = io.BytesIO()
    sf.write(packed, at_rate(pcm, rate), rate, subtype, endian, container)
    return packed.getvalue()


class Pipe:
    """A writer cannot go back to put the length in the header."""

    def __init__(self, file):
        self.write = file.write


def by_ffmpeg(pcm, container, codec, rate=RATE, *, piped=False, tracks=1, **options):
    samples = np.ascontiguousarray(at_rate(pcm, rate).reshape(len(at_rate(pcm, rate)), -1).T)
    layout, packed = ("mono", "stereo")[len(samples) - 1], io.BytesIO()
    with av.open(Pipe(packed) if piped else packed, "w", container, container_options=options) as file:
        for stream in [file.add_stream(codec, rate, layout=layout) for _ in range(tracks)]:
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
    return packed.getvalue()


def patched(content, marker, offset, layout, value):
    """With `value` written `offset` bytes after the start of `marker`."""
    changed = bytearray(content)
    struct.pack_into(layout, changed, content.index(marker) + offset, value)
    return bytes(changed)


def wav_claiming(pcm, size):
    return patched(patched(by_sndfile(pcm, "WAV"), b"data", 4, "<I", size), b"RIFF", 4, "<I", size)
