"""Connections, locking and migrations, for SQLite and PostgreSQL."""

import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from sayso.schemas.errors import BadInputError, ServiceError
from sayso.schemas.records import Page
from sayso.settings import Settings
from sayso.store import tables

Row = sa.Row[*tuple[Any, ...]]
T = TypeVar("T")

_WAIT_S = 5
# The limits stop one frozen process, holding one speaker's lock, from stalling everybody's calls.
_LOCK = sa.text(
    "SELECT set_config('idle_in_transaction_session_timeout', '8s', true), set_config('lock_timeout', '10s', true),"
    " pg_advisory_xact_lock(:key)"
)


class Database:
    """Opening one brings its schema up to date."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._sqlite = url.get_backend_name() == "sqlite"
        # SQLite's own wait is a sleep and a retry, which starves some of many threads.
        self._turn = threading.Lock() if self._sqlite else nullcontext()
        if self._sqlite:
            self._engine = sa.create_engine(url, connect_args={"timeout": _WAIT_S}, hide_parameters=True)
            sa.event.listen(self._engine, "connect", _prepare_sqlite)
        else:
            self._engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": _WAIT_S, "tcp_user_timeout": _WAIT_S * 1000},
                hide_parameters=True,
                pool_pre_ping=True,
            )
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise ServiceError(f"cannot use the database at {self._engine.url}: {cause}") from error

    @contextmanager
    def write(self, subject: str) -> Iterator[sa.Connection]:
        """A transaction that runs alone among those on `subject`, such as a speaker who may have no row yet."""
        effects: list[Callable[[], None]] = []
        with self._turn, self.read() as connection:
            connection.info["after commit"] = effects
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(_LOCK, {"key": zlib.crc32(subject.encode())})
            yield connection
            connection.commit()
        for effect in effects:
            effect()

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        with self.write("schema") as connection:
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
                if found == tables.REVISION:
                    return
            # Alembic takes longer to import than a verification takes to run.
            from alembic import command, config, util

            scripts = config.Config(attributes={"connection": connection})
            scripts.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            try:
                command.upgrade(scripts, "head")
            except util.CommandError as error:
                raise ServiceError(f"the database was made by a newer Sayso or another program: {error}") from error


def after_commit(connection: sa.Connection, effect: Callable[[], None]) -> None:
    """For what lies outside the database, such as a metric: it happens only if the `write` does."""
    connection.info["after commit"].append(effect)


def upsert(connection: sa.Connection, table: sa.Table, **row: object) -> None:
    """The caller holds the lock of the row's subject."""
    connection.execute(table.delete().where(*(column == row[column.name] for column in table.primary_key)))
    connection.execute(table.insert(), row)


def count_up(connection: sa.Connection, name: str) -> int:
    """The counter's row stays locked until the commit, so readers see its values appear in order."""
    counter = tables.counters.update().where(tables.counters.c.name == name)
    value = tables.counters.c.value
    return int(connection.execute(counter.values(value=value + 1).returning(value)).scalar_one())


def page(
    database: Database,
    query: sa.Select[*tuple[Any, ...]],
    limit: int,
    make: Callable[[Row], T],
    place: Callable[[T], str],
) -> Page[T]:
    with database.read() as connection:
        items = [make(row) for row in connection.execute(query.limit(limit + 1))]
    return Page(items[:limit], place(items[limit - 1]) if len(items) > limit else None)


def _url(settings: Settings) -> sa.URL:
    if settings.database is None:
        path = settings.state_folder() / "sayso.db"
        if not path.exists():  # closing any handle on an open database would drop SQLite's locks on it
            path.touch(mode=0o600)
        return sa.URL.create("sqlite", database=str(path))
    try:
        url = sa.make_url(settings.database.get_secret_value())
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql") or url.database in (None, "", ":memory:"):
        raise BadInputError("SAYSO_DATABASE: give postgresql://user:password@host/name or sqlite:///path")
    return url


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    connection.execute("PRAGMA secure_delete = ON")  # an erased template is overwritten, not left in a free page
