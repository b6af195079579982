"""`sayso watchlist`."""

from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.common import AsJson, Channel, opened_store, report_enrolment, unknown

app = typer.Typer(help="Fraudsters' voices, checked at every enrolment and verification.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="Your name for the entry, such as a case number.")]


@app.command()
def add(
    name: Name,
    audio: Annotated[list[Path], typer.Argument(help="One to ten recordings.")],
    channel: Channel = None,
    as_json: AsJson = False,
) -> None:
    """List a voice. An entry of the same name is replaced."""
    from sayso.client import Sayso

    with Sayso(warm=False) as sayso:
        result = sayso.watch(name, audio, channel=channel)
    report_enrolment(result, audio, "listed", as_json)


@app.command("list")
def list_all() -> None:
    """Print each entry's name and when it was added."""
    with opened_store() as store:
        after = None
        while True:
            page = store.watchlist.page(after)
            for entry in page.items:
                print(f"{entry.name}\t{entry.added_at.isoformat()}")
            if (after := page.next) is None:
                return


@app.command()
def remove(name: Name) -> None:
    """Erase an entry."""
    with opened_store() as store:
        print(f"removed {name}" if store.watchlist.remove(name) else unknown(f"{name} is not on the watchlist"))
