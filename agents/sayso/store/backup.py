"""Export and import of the speakers, the watchlist and the erasures. docs/operations.md gives the format."""

import base64
import binascii
import os
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
import sqlalchemy as sa

from sayso.schemas.claims import LOCAL
from sayso.schemas.codec import Codec
from sayso.schemas.errors import BadInputError, UndecodableError
from sayso.schemas.outcomes import Reason
from sayso.store import audit, signatures, tables, watchlist
from sayso.store.database import Database, Row
from sayso.store.erasure import Eraser, Kind, erased_at, note_erasure
from sayso.store.speakers import block
from sayso.store.vault import Vault

_FIRST_LINE = b"sayso backup 1 "
_LONGEST_LINE = 16 << 20
_BATCH = 100


class Erasure(msgspec.Struct, tag=True):
    kind: Kind
    name: str
    at: float


class OptOut(msgspec.Struct, tag=True):
    id: str
    at: float


class Voice(msgspec.Struct, tag=True):
    """Its bytes are in the clear, since the whole record is sealed. An imprint is (id, kind, time, bytes)."""

    id: str
    engine: str
    enrolled_at: float
    accepted_at: float | None
    failures: int
    failed_at: float | None
    consent: str | None
    phrase: str | None
    template: bytes
    takes: bytes
    imprints: list[tuple[str, str, float, bytes]]


class Listed(msgspec.Struct, tag=True):
    name: str
    added_at: float
    template: bytes
    takes: bytes


class End(msgspec.Struct, tag=True):
    pass


Record = Erasure | OptOut | Voice | Listed | End
_RECORD: Codec[Record] = Codec("backup record", Record, version=1)
_COPIED = ("id", "engine", "enrolled_at", "accepted_at", "failures", "failed_at", "consent", "phrase")


def read(path: Path, vault: Vault) -> Iterator[Record]:
    """Each line is bound to its file and its place in it, so none can be changed, moved or left out."""
    with path.open("rb") as file:
        first = file.readline(100).strip()
        if not first.startswith(_FIRST_LINE):
            raise BadInputError(f"{path} is not a backup that this version can read")
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b"")):
            try:
                record = _RECORD.decode(vault.open(_place(first, number), base64.b64decode(line)))
            except (UndecodableError, binascii.Error):
                fault = "is damaged, or was sealed with a key that is not in SAYSO_KEY or the key file"
                raise BadInputError(f"{path}, line {number + 2} {fault}") from None
            if isinstance(record, End):
                return
            yield record
    raise BadInputError(f"{path} is cut short")


def _place(first_line: bytes, number: int) -> str:
    return f"{first_line.hex()}\n{number}"


class Backups:
    def __init__(self, database: Database, eraser: Eraser, vault: Vault) -> None:
        self._database, self._eraser, self._vault = database, eraser, vault

    def export(self, path: Path) -> int:
        """How many voices were written. The file appears whole, with mode 600."""
        first, voices = _FIRST_LINE + uuid.uuid4().hex.encode(), 0
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / "backup"
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                file.write(first + b"\n")
                for number, record in enumerate(self._records()):
                    file.write(
                        base64.b64encode(self._vault.seal(_place(first, number), _RECORD.encode(record))) + b"\n"
                    )
                    voices += isinstance(record, Voice)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        with self._database.write("backup") as connection:
            audit.record(connection, LOCAL, "backup.export", "", f"{voices} speakers")
        return voices

    def restore(self, path: Path) -> Counter[str]:
        """What became of the voices. Nothing here is overwritten, and nothing erased since comes back."""
        # A list, so that the whole file is checked before anything is erased.
        for erasure in [record for record in read(path, self._vault) if isinstance(record, Erasure)]:
            self._erase(erasure)
        results: Counter[str] = Counter()
        for record in read(path, self._vault):
            match record:
                case Voice():
                    results[self._restore_voice(record)] += 1
                case OptOut():
                    self._restore_opt_out(record)
                case Listed():
                    self._restore_entry(record)
        with self._database.write("backup") as connection:
            audit.record(connection, LOCAL, "backup.import", "", f"{results['restored']} speakers")
        return results

    def _records(self) -> Iterator[Record]:
        people, voices = tables.speakers, tables.voices
        for row in self._rows(people, sa.select(people, voices).outerjoin(voices, voices.c.speaker == people.c.id)):
            with self._database.read() as connection:
                heard = connection.execute(tables.imprints.select().where(tables.imprints.c.speaker == row.id)).all()
                erased = erased_at(connection, "speaker", row.id) if row.opted_out else 0
            if row.opted_out:
                yield OptOut(row.id, erased)
            elif row.template is not None:
                yield Voice(
                    **{name: getattr(row, name) for name in _COPIED},
                    template=self._vault.open(row.id, row.template),
                    takes=self._vault.open(row.id, row.takes),
                    imprints=[(one.id, one.kind, one.at, self._vault.open(row.id, one.sealed)) for one in heard],
                )
        for row in self._rows(tables.watchlist, tables.watchlist.select()):
            template, takes = (self._vault.open(watchlist.SUBJECT, sealed) for sealed in (row.template, row.takes))
            yield Listed(row.name, row.added_at, template, takes)
        # Last, so that an erasure made during the export still cancels its voice.
        for row in self._rows(tables.erasures, tables.erasures.select()):
            yield Erasure(row.kind, row.name, row.at)
        yield End()

    def _rows(self, table: sa.Table, query: sa.Select[*tuple[object, ...]]) -> Iterator[Row]:
        """In short reads, which hold up no call."""
        key = list(table.primary_key)
        batch = query = query.order_by(*key).limit(_BATCH)
        while True:
            with self._database.read() as connection:
                rows = connection.execute(batch).all()
            if not rows:
                return
            yield from rows
            batch = query.where(sa.tuple_(*key) > tuple(rows[-1]._mapping[column] for column in key))

    def _erase(self, record: Erasure) -> None:
        speaker = record.kind == "speaker"
        made, name = (
            (tables.speakers.c.enrolled_at, tables.speakers.c.id)
            if speaker
            else (tables.watchlist.c.added_at, tables.watchlist.c.name)
        )
        with self._database.write(record.name if speaker else watchlist.SUBJECT) as connection:
            if record.at <= erased_at(connection, record.kind, record.name):
                return
            if not connection.scalar(sa.select(sa.exists().where(name == record.name, made <= record.at))):
                note_erasure(connection, record.kind, record.name, record.at)
            elif speaker:
                self._eraser.erase(connection, record.name, Reason.NOT_ENROLLED, record.at)
                audit.record(connection, LOCAL, "speaker.delete", record.name, "erased in an imported backup")
            else:
                watchlist.erase(connection, record.name, record.at)

    def _restore_voice(self, record: Voice) -> str:
        speaker = record.id
        with self._database.write(speaker) as connection:
            present = _speaker(connection, speaker)
            if erased_at(connection, "speaker", speaker) >= record.enrolled_at or (present and not present.revision):
                return "erased since"
            if present:
                return "already here"
            row = {name: getattr(record, name) for name in _COPIED}
            connection.execute(tables.speakers.insert(), {**row, "opted_out": False, "revision": uuid.uuid4().hex})
            template, takes = (self._vault.seal(speaker, plain) for plain in (record.template, record.takes))
            connection.execute(tables.voices.insert(), {"speaker": speaker, "template": template, "takes": takes})
            for name, kind, at, plain in record.imprints:
                heard = {"speaker": speaker, "id": name, "kind": kind, "at": at}
                connection.execute(tables.imprints.insert(), {**heard, "sealed": self._vault.seal(speaker, plain)})
            signatures.put(connection, speaker, record.engine)
        return "restored"

    def _restore_opt_out(self, record: OptOut) -> None:
        with self._database.write(record.id) as connection:
            if not _speaker(connection, record.id) and erased_at(connection, "speaker", record.id) <= record.at:
                block(connection, record.id)

    def _restore_entry(self, record: Listed) -> None:
        with self._database.write(watchlist.SUBJECT) as connection:
            added = connection.scalar(
                sa.select(tables.watchlist.c.added_at).where(tables.watchlist.c.name == record.name)
            )
            if record.added_at > max(added or 0, erased_at(connection, "watchlist", record.name)):
                template, takes = (
                    self._vault.seal(watchlist.SUBJECT, part) for part in (record.template, record.takes)
                )
                watchlist.put(connection, record.name, record.added_at, template, takes)


def _speaker(connection: sa.Connection, speaker: str) -> Row | None:
    return connection.execute(tables.speakers.select().where(tables.speakers.c.id == speaker)).first()
