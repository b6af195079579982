"""Asterisk's files of bare samples, whose name alone says what they hold."""

from typing import NamedTuple


class Headerless(NamedTuple):
    """`coding` is FFmpeg's name for the format."""

    coding: str
    rate: int


_LINEAR_RATES = {"": 8000, "44": 44100} | {str(khz): 1000 * khz for khz in (12, 16, 24, 32, 48, 96, 192)}

# Asterisk also writes `.raw` and `.pcm`, but other programs mean other things by those.
_SUFFIXES = {
    **dict.fromkeys((".ulaw", ".ul", ".ulw", ".mu"), Headerless("mulaw", 8000)),
    **dict.fromkeys((".alaw", ".al", ".alw"), Headerless("alaw", 8000)),
    **{stem + khz: Headerless("s16le", rate) for stem in (".sln", ".slin") for khz, rate in _LINEAR_RATES.items()},
    ".gsm": Headerless("gsm", 8000),
    ".g722": Headerless("g722", 16000),
}


def named_by(name: str) -> Headerless | None:
    return _SUFFIXES.get(name[name.rfind(".") :].lower())
