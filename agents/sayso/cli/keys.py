"""`sayso api-keys` and `sayso encryption`."""

from typing import Annotated

import typer

from sayso.cli.common import opened_store, print_json, unknown
from sayso.schemas.records import Role

api_keys = typer.Typer(help="The gateway's API keys.", no_args_is_help=True)
encryption = typer.Typer(help="The keys that seal voices and sign decisions.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="Who holds the key; the audit trail shows this.")]


@api_keys.command()
def create(name: Name, role: Annotated[list[Role], typer.Option(help="Give it more than once for several.")]) -> None:
    """Print a new key. Only its hash is stored."""
    with opened_store() as store:
        print(store.api_keys.create(name, role))


@api_keys.command("list")
def list_all() -> None:
    """Print each key's name and roles."""
    with opened_store() as store:
        for key in store.api_keys.by_hash().values():
            print(f"{key.name}\t{' '.join(key.roles)}")


@api_keys.command()
def revoke(name: Name) -> None:
    """Every gateway refuses the key within two seconds."""
    with opened_store() as store:
        print(f"revoked {name}" if store.api_keys.revoke(name) else unknown(f"there is no key named {name}"))


@encryption.command()
def rotate() -> None:
    """Seal everything again: with a new key in the key file, or with the first key in SAYSO_KEY."""
    from sayso.store import rotation

    with opened_store() as store:
        store.vault.ring.add_new()
        rows = rotation.rotate(store.database, store.vault)
        print(f"sealed {rows} records again with the first key in {store.vault.ring.origin}; back that key up now")


@encryption.command()
def public_keys() -> None:
    """Print, as JSON, the public keys that check the decisions topic."""
    from sayso.agents.sealing import signing_keys

    with opened_store() as store:
        print_json(signing_keys(store.vault.ring))
