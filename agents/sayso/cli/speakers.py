"""`sayso speakers`. All but `enroll-list` need only the database, and no broker."""

from pathlib import Path
from typing import Annotated, NoReturn

import msgspec
import typer

from sayso.cli.common import AsJson, Channel, EngineName, Replace, SpeakerId, opened_store, print_json, unknown

app = typer.Typer(help="List, erase, unlock, back up and batch-enrol speakers.", no_args_is_help=True)


def _unknown(speaker: str) -> NoReturn:
    unknown(f"{speaker} is not enrolled")


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """Print each speaker's id and status."""
    with opened_store() as store:
        found = store.speakers.list()
    if as_json:
        print_json(found)
        return
    for speaker in found:
        print(f"{speaker.id}\t{speaker.status}")


@app.command()
def show(speaker: SpeakerId, as_json: AsJson = False) -> None:
    """Print what is known of a speaker."""
    with opened_store() as store:
        found = store.speakers.get(speaker) or _unknown(speaker)
    if as_json:
        print_json(found)
        return
    for name, value in msgspec.to_builtins(found).items():
        print(f"{name:<13}{'-' if value is None else value}")


@app.command()
def delete(speaker: SpeakerId) -> None:
    """Erase a speaker's template and takes, or lift an opt-out."""
    with opened_store() as store:
        print(f"deleted {speaker}" if store.speakers.delete(speaker) else _unknown(speaker))


@app.command()
def opt_out(speaker: SpeakerId) -> None:
    """Erase a speaker's template and takes, and block enrolment."""
    with opened_store() as store:
        store.speakers.opt_out(speaker)
    print(f"opted out {speaker}")


@app.command()
def unlock(speaker: SpeakerId) -> None:
    """Forget a speaker's failed tries."""
    with opened_store() as store:
        print(f"unlocked {speaker}" if store.speakers.unlock(speaker) else _unknown(speaker))


@app.command()
def enroll_list(
    takes: Annotated[Path, typer.Argument(metavar="CSV", help="speaker, audio, and perhaps consent and phrase.")],
    report: Annotated[Path, typer.Option(help="Where to write each row's result, as CSV.")],
    replace: Replace = False,
    engine: EngineName = "default",
    channel: Channel = None,
) -> None:
    """Enrol everybody in a list with a row for each take. Exits 1 if anybody was not enrolled."""
    import asyncio

    from sayso.client import AsyncSayso, BadInputError
    from sayso.client.batch import Result, enrol_list
    from sayso.engines.catalogue import check_name
    from sayso.evaluation.folder import write_list

    async def run() -> list[Result]:
        async with AsyncSayso() as sayso:
            return await enrol_list(sayso, takes, replace=replace, engine=check_name(engine), channel=channel)

    if report.exists() and takes.exists() and report.samefile(takes):
        raise BadInputError("the report would overwrite the list")
    report.touch()  # now, so that nobody is enrolled without one
    write_list(report, Result._fields, results := asyncio.run(run()))
    enrolled = {result.speaker: result.result == "enrolled" for result in results}
    print(f"enrolled {sum(enrolled.values())} of {len(enrolled)} speakers; see {report}")
    raise typer.Exit(0 if all(enrolled.values()) else 1)


@app.command()
def export(file: Path) -> None:
    """Write an encrypted backup of the speakers, the watchlist and the erasures."""
    from sayso.store.backup import Backups

    with opened_store() as store:
        print(f"exported {Backups(store.database, store.eraser, store.vault).export(file)} speakers to {file}")


@app.command("import")
def restore(file: Path) -> None:
    """Add a backup's speakers. None is overwritten, and none that was erased comes back."""
    from sayso.settings import Settings
    from sayso.store import backup
    from sayso.store.keyring import Keyring
    from sayso.store.vault import Vault

    # The whole file is checked first, and before an empty database can be given a new key.
    for _ in backup.read(file, Vault(Keyring(Settings()))):
        pass
    with opened_store() as store:
        results = backup.Backups(store.database, store.eraser, store.vault).restore(file)
    print(", ".join(f"{results[result]} {result}" for result in ("restored", "already here", "erased since")))
