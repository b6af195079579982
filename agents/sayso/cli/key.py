"""`sayso key`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from sayso.cli.common import AsJson, Channel, print_json
from sayso.schemas.errors import BadInputError

if TYPE_CHECKING:
    from sayso.schemas.speech import Utterance

app = typer.Typer(help="Keys from a voice. A voice gives a few bits, and is never enough alone.", no_args_is_help=True)

Takes = Annotated[list[Path], typer.Argument(help="Three to ten takes of one passphrase.")]
FactorFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--factor", help="A file whose bytes are another factor; order matters. Without one, a password is asked for."
    ),
]


@app.command()
def vector(
    takes: Takes,
    tolerance: Annotated[float, typer.Option(help="How much to widen each quantisation step, from 0 to 1.")] = 0.5,
    compare: Annotated[list[Path] | None, typer.Option(help="A call whose vector and distance to print too.")] = None,
    channel: Channel = None,
    as_json: AsJson = False,
) -> None:
    """Print Orság's unique vector. It is for study: far too easy to guess to protect anything."""
    import numpy as np

    from sayso.keys.vector import Quantiser, distance, maxima, to_hex

    places = [maxima(take) for take in _takes(takes, channel)]
    quantiser = Quantiser.fit(places, tolerance)
    own = quantiser.vector(np.mean(places, 0))
    others = {str(path): quantiser.vector(maxima(_phrase(path, channel))) for path in compare or ()}
    calls = [
        {"audio": name, "vector": to_hex(other), "distance": distance(own, other)} for name, other in others.items()
    ]
    if as_json:
        print_json({"vector": to_hex(own), "calls": calls})
    else:
        print(to_hex(own), *("{vector} at distance {distance}: {audio}".format(**call) for call in calls), sep="\n")


@app.command()
def commit(
    takes: Takes,
    out: Annotated[Path, typer.Option(help="A new file for the commitment, which opens the key again.")],
    factor: FactorFiles = None,
    channel: Channel = None,
) -> None:
    """Make a key from a voice and other factors, and print it."""
    from sayso.engines.catalogue import DEFAULT, shipped
    from sayso.keys import commitment

    if out.exists():
        raise BadInputError(f"{out} exists, and replacing it would lose its key")
    engine = shipped(DEFAULT)
    made = engine.enrol([engine.describe(take, enrolling=True) for take in _takes(takes, channel)], min_speech_s=0)
    if isinstance(made, tuple):
        raise BadInputError("; ".join(f"{takes[problem.take - 1]}: {problem}" for problem in made))
    kept, key = commitment.commit(engine.signature(made), engine.model, _factors(factor, new=True))
    with open(out, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(msgspec.json.encode(kept) + b"\n")
    print(key.hex())
    print("The voice adds under 10 bits: this key is about as strong as its other factors.", file=sys.stderr)


@app.command("open")
def open_key(
    commitment: Annotated[Path, typer.Argument(help="The file that `commit` wrote.")],
    audio: Annotated[Path, typer.Argument(help="The same person saying the passphrase.")],
    factor: FactorFiles = None,
    channel: Channel = None,
) -> None:
    """Print the key again. Exits 1 if the voice or a factor is wrong."""
    from sayso.engines.catalogue import DEFAULT, shipped
    from sayso.keys.commitment import Commitment, open_key

    try:
        kept = msgspec.json.decode(commitment.read_bytes(), type=Commitment)
    except msgspec.DecodeError as error:
        raise BadInputError(f"{commitment}: not a commitment ({error})") from error
    engine = shipped(DEFAULT)
    embedding = engine.matcher.signature(engine.matcher.features(_phrase(audio, channel)))
    if (key := open_key(kept, embedding, engine.model, _factors(factor, new=False))) is None:
        print("The key did not open: the voice or a factor is wrong.", file=sys.stderr)
        raise typer.Exit(1)
    print(key.hex())


def _takes(paths: list[Path], channel: int | None) -> "list[Utterance]":
    from sayso.schemas.messages import MAX_TAKES, MIN_TAKES

    if not MIN_TAKES <= len(paths) <= MAX_TAKES:
        raise BadInputError(f"a key needs {MIN_TAKES} to {MAX_TAKES} takes, not {len(paths)}")
    return [_phrase(path, channel) for path in paths]


def _phrase(path: Path, channel: int | None) -> "Utterance":
    from sayso.audio.files import read_audio
    from sayso.schemas.outcomes import Reason
    from sayso.vad.recording import find_phrase

    if isinstance(phrase := find_phrase(read_audio(path, channel)), Reason):
        raise BadInputError(f"{path}: no phrase was found ({phrase})")
    return phrase


def _factors(files: list[Path] | None, *, new: bool) -> list[bytes]:
    """Never from an argument, which other users of the machine can read."""
    if files:
        return [file.read_bytes() for file in files]
    return [typer.prompt("Password", hide_input=True, confirmation_prompt=new, err=True).encode()]
