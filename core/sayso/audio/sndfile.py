"""Decoding with libsndfile."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase

import soundfile as sf

from sayso.audio.blocks import Block, UnreadableError, check_claim
from sayso.schemas.errors import BadInputError

_BLOCK_SAMPLES = 1 << 18
_UNKNOWN_FRAMES = 2**63 - 1
# libsndfile cuts a claimed length down to what the file holds, and tells of that only in its log.
_CUT_DOWN = re.compile(r"^ *(?:data|Data Size|SSND|Riff size|riff) *: (\d+) \(should be ([1-9]\d*)\)", re.MULTILINE)
_STREAMING_SLACK = 1 << 17  # a program that writes to a pipe claims about 2 or 4 GiB, whatever it goes on to write


def decode(file: BufferedIOBase) -> Iterator[Block]:
    file.seek(0)
    try:
        with _Stream(_Unnamed(file)) as sound:
            check_claim(_claimed_frames(sound) / sound.samplerate)
            if sound.frames == 0 and sound.endian == "BIG":  # must not go on to FFmpeg, which misreads RIFX
                raise BadInputError("no audio: the header counts no samples")
            size = min(sound.frames, _BLOCK_SAMPLES // sound.channels)
            while len(samples := sound.read(size, "float32", always_2d=True)):
                yield Block(samples, sound.samplerate)
    except sf.LibsndfileError as error:
        raise UnreadableError(error.error_string) from error


def _claimed_frames(sound: sf.SoundFile) -> float:
    if sound.frames == _UNKNOWN_FRAMES:
        return 0
    if cut := _CUT_DOWN.search(sound.extra_info):
        claimed, held = map(int, cut.groups())
        if all(abs(claimed - endless) > _STREAMING_SLACK for endless in (2**31, 2**32)):
            return float(sound.frames * claimed / held)
    return float(sound.frames)


class _Stream(sf.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each block, which disturbs the MP3 and Opus decoders."""
        return False


class _Unnamed:
    """A file without its name, from which soundfile would take `.raw` to mean headerless samples."""

    def __init__(self, file: BufferedIOBase) -> None:
        self._file, self.tell, self.readinto = file, file.tell, file.readinto

    def seek(self, offset: int, whence: int) -> None:
        # A damaged header can point anywhere, and an exception cannot pass through C: it would be printed.
        with suppress(OSError, ValueError, OverflowError):
            self._file.seek(offset, whence)
