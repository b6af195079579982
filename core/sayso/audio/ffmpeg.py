"""Decoding with FFmpeg, held to plain audio formats and to the one file that it is given."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from typing import NoReturn

import av
import numpy as np
from av.container import InputContainer

from sayso.audio.allocations import small_allocations
from sayso.audio.blocks import Block, UnreadableError, check_claim
from sayso.audio.headerless import Headerless
from sayso.audio.pcm import MAX_SECONDS, TooLongError
from sayso.schemas.arrays import Floats
from sayso.schemas.errors import BadInputError

# No playlist, manifest or script is among these.
_CONTAINERS = ("aac", "aiff", "amr", "au", "caf", "flac", "matroska", "mov", "mp3", "nistsphere", "ogg", "w64", "wav")
# FFmpeg tries out every stream as it opens a file, so without this list a picture in one would be decoded too.
_CODECS = (
    *("aac", "alac", "amrnb", "amrwb", "flac", "mp3float", "opus", "speex", "vorbis"),
    *("adpcm_ima_wav", "adpcm_ms", "g722", "g726", "g729", "gsm", "gsm_ms"),
    *sorted(name for name in av.codecs_available if name.startswith("pcm_")),
)
_BARE = ("mulaw", "gsm")  # what FFmpeg takes bare samples for; silence in A-law looks like GSM
_MOST_TRACKS = 8
_MOST_PACKETS = 100_000  # twice what the longest audio needs in Opus's shortest frames

# The format is not known until the file is open, so every one is given WAV's option.
warnings.filterwarnings("ignore", category=av.error.UnusedOptionWarning, module=__name__)


def decode(file: BufferedIOBase, headerless: Headerless | None = None) -> Iterator[Block]:
    opening = (
        _open(file, [headerless.coding], sample_rate=str(headerless.rate)) if headerless else _open(file, _CONTAINERS)
    )
    try:
        with opening as container:
            if not container.streams.audio:
                raise UnreadableError("it has no audio track")
            stream = container.streams.audio[0]
            if stream.codec_context is None or stream.codec_context.name not in _CODECS:
                raise UnreadableError("its codec is not supported")
            if len(container.streams.audio) > 1:
                raise BadInputError(f"it has {len(container.streams.audio)} audio tracks; save the caller's alone")
            if container.format.name != "wav":  # whose length may stand for "unknown"
                check_claim((container.duration or 0) / av.time_base)
            for frame in _frames(container, stream):
                yield Block(_samples(frame), frame.sample_rate)
    except av.MemoryError as error:
        raise TooLongError(f"its header claims more than the limit of {MAX_SECONDS} seconds could need") from error
    except av.FFmpegError as error:
        raise UnreadableError(error.strerror) from error


def has_header(file: BufferedIOBase) -> bool:
    """Bare samples can resemble an MP3 frame by chance, so FFmpeg weighs the content against a bare file's name."""
    try:
        with _open(file, (*_CONTAINERS, *_BARE), name="audio.ul") as container:
            return container.format.name not in _BARE
    except av.FFmpegError:
        return True  # a damaged one, or one of a format that is not on the list


@contextmanager
def _open(
    file: BufferedIOBase, formats: Sequence[str], name: str = "audio", **options: str
) -> Iterator[InputContainer]:
    file.seek(0)
    options |= {
        "format_whitelist": ",".join(formats),
        "codec_whitelist": ",".join(_CODECS),
        "protocol_whitelist": "none",
        "max_streams": str(_MOST_TRACKS),
        "ignore_length": "1",  # a WAV file that was never closed claims none
    }
    known = formats[0] if len(formats) == 1 else None
    with (
        small_allocations(),
        av.open(_Named(file, name), "r", known, container_options=options, io_open=_refuse) as container,
    ):
        yield container


def _refuse(*_: object) -> NoReturn:
    raise UnreadableError("it refers to another file")


def _frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """What is there: a damaged packet is passed over, and a damaged container ends the audio."""
    with suppress(av.FFmpegError):
        for count, packet in enumerate(container.demux(stream)):
            if count > _MOST_PACKETS:
                raise TooLongError(f"the audio has more than the limit of {_MOST_PACKETS:,} packets")
            with suppress(av.FFmpegError):
                yield from stream.decode(packet)


def _samples(frame: av.AudioFrame) -> Floats:
    """PyAV's own converter would keep the first frame's layout, and costs more than the decoding."""
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    samples = values.astype(np.float32, order="C")
    if values.dtype.kind != "f":
        samples /= 2 ** (frame.format.bits - 1)
        samples -= values.dtype.kind == "u"
    return samples


class _Named:
    """A file under a name of our choosing. FFmpeg would let the real one sway its choice of format."""

    def __init__(self, file: BufferedIOBase, name: str) -> None:
        self._file, self.name, self.read, self.tell = file, name, file.read, file.tell

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1
