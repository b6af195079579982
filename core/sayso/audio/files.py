"""Reading audio files.

It takes two libraries. libsndfile is ten times as quick on a WAV file, and FFmpeg turns RIFX and G.721 into noise;
but only FFmpeg reads WebM, MP4, AMR, and files that were never closed. It is imported when first needed.
"""

import os
from contextlib import suppress
from io import BufferedIOBase, BytesIO
from pathlib import Path

from sayso.audio import headerless, sndfile
from sayso.audio.blocks import UnreadableError, gather
from sayso.audio.clock import RATE
from sayso.audio.pcm import TooLongError, to_pcm
from sayso.schemas.arrays import Floats, Ints
from sayso.schemas.errors import BadInputError

AudioFile = str | os.PathLike[str] | bytes

_MOST_PIPED_MB = 100


def read_audio(source: AudioFile, channel: int | None = None, *, name: str | None = None) -> Ints:
    """The 8 kHz samples of a file, given its path or its bytes. `name` stands for the name of the latter.

    The content decides the format. A name counts only where there is no header, as in Asterisk's `.ulaw`.
    """
    name = (name or "audio") if isinstance(source, bytes) else os.fspath(source)
    label = name if name.isprintable() else ascii(name)
    try:
        with BytesIO(source) if isinstance(source, bytes) else _open(Path(source)) as file:
            if not file.read(1):
                raise BadInputError("no audio: the file is empty")
            return to_pcm(_decode(file, headerless.named_by(name)), RATE, channel)
    except OSError as error:
        raise BadInputError(f"{label}: {error.strerror or error}") from error
    except UnreadableError as error:
        raise BadInputError(f"{label}: no audio: damaged, or not an audio file that can be read ({error})") from error
    except BadInputError as error:
        raise type(error)(f"{label}: {error}") from None


def _open(path: Path) -> BufferedIOBase:
    """Decoders seek, so what comes through a pipe is held in memory."""
    if "\0" in str(path):
        raise BadInputError("a path cannot hold a null character")
    file = path.open("rb")
    if file.seekable():
        return file
    with file:
        content = file.read(_MOST_PIPED_MB * 10**6 + 1)
    if len(content) > _MOST_PIPED_MB * 10**6:
        raise TooLongError(f"the pipe holds more than the limit of {_MOST_PIPED_MB} MB")
    return BytesIO(content)


def _decode(file: BufferedIOBase, bare: headerless.Headerless | None) -> Floats:
    if bare:
        from sayso.audio import ffmpeg

        if not ffmpeg.has_header(file):
            return gather(ffmpeg.decode(file, bare))
    with suppress(UnreadableError):
        if len(samples := gather(sndfile.decode(file))):
            return samples
    from sayso.audio import ffmpeg

    return gather(ffmpeg.decode(file))
