"""Reading audio files."""

import io
import os
from pathlib import Path

import soundfile as sf

from sayso.audio.pcm import MAX_SECONDS, check_size, to_pcm
from sayso.schemas.arrays import Ints
from sayso.schemas.errors import BadInputError

AudioFile = str | os.PathLike[str] | bytes


def read_audio(source: AudioFile, channel: int | None = None) -> Ints:
    """The 8 kHz samples of a file, given its path or its bytes. The content decides the format, not the name."""
    name = "audio" if isinstance(source, bytes) else os.fspath(source)
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if not file.read(1):
                raise BadInputError("no audio: the file is empty")
            file.seek(0)
            with sf.SoundFile(_Unnamed(file)) as sound:
                check_size(0, sound.samplerate)
                # One sample past the limit is enough to refuse the file, whatever length its header claims.
                samples = sound.read(min(sound.frames, MAX_SECONDS * sound.samplerate + 1), "float32")
        return to_pcm(samples, sound.samplerate, channel)
    except OSError as error:
        raise BadInputError(f"{name}: {error.strerror or error}") from error
    except sf.LibsndfileError as error:
        raise BadInputError(f"{name}: not an audio file that can be read ({error.error_string})") from error
    except BadInputError as error:
        raise BadInputError(f"{name}: {error}") from None


class _Unnamed:
    """A file without its name, from which soundfile would take `.raw` to mean headerless samples."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self.seek, self.tell, self.readinto = file.seek, file.tell, file.readinto
