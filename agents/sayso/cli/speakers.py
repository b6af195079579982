"""`sayso speakers`. These commands need the database, and no broker."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, NoReturn

import msgspec
import typer

from sayso.cli.common import AsJson, SpeakerId, print_json

if TYPE_CHECKING:
    from sayso.store.speakers import Speakers

app = typer.Typer(help="List, erase and unlock speakers.", no_args_is_help=True)


@contextmanager
def _speakers() -> Iterator["Speakers"]:
    from sayso.settings import Settings
    from sayso.store.store import Store

    with closing(Store(Settings())) as store:
        yield store.speakers


def _unknown(speaker: str) -> NoReturn:
    typer.echo(f"sayso: {speaker} is not enrolled", err=True)
    raise typer.Exit(1)


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """Print each speaker's id and status."""
    with _speakers() as speakers:
        found = speakers.list()
    if as_json:
        print_json(found)
        return
    for speaker in found:
        print(f"{speaker.id}\t{speaker.status}")


@app.command()
def show(speaker: SpeakerId, as_json: AsJson = False) -> None:
    """Print what is known of a speaker."""
    with _speakers() as speakers:
        found = speakers.get(speaker) or _unknown(speaker)
    if as_json:
        print_json(found)
        return
    for name, value in msgspec.to_builtins(found).items():
        print(f"{name:<13}{'-' if value is None else value}")


@app.command()
def delete(speaker: SpeakerId) -> None:
    """Erase a speaker's template and takes, or lift an opt-out."""
    with _speakers() as speakers:
        print(f"deleted {speaker}" if speakers.delete(speaker) else _unknown(speaker))


@app.command()
def opt_out(speaker: SpeakerId) -> None:
    """Erase a speaker's template and takes, and block enrolment."""
    with _speakers() as speakers:
        speakers.opt_out(speaker)
    print(f"opted out {speaker}")


@app.command()
def unlock(speaker: SpeakerId) -> None:
    """Forget a speaker's failed tries."""
    with _speakers() as speakers:
        print(f"unlocked {speaker}" if speakers.unlock(speaker) else _unknown(speaker))
