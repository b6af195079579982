"""Expiry, backups, key rotation and the upgrade from the first schema, with real templates."""

import base64
import hashlib
import os
import time
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.client import BadInputError, Reason, Sayso, Settings
from sayso.schemas.claims import Claim
from sayso.schemas.factors import Factor
from sayso.schemas.template import TAKES as TAKES_FORMAT
from sayso.schemas.template import TEMPLATE
from sayso.store import database, rotation, tables
from sayso.store.backup import Backups
from sayso.store.sessions import Ticket
from sayso.store.store import Store
from sayso.vad.recording import find_phrase
from tests.material import GENUINE, IMPOSTOR, TAKES, WRONG_PHRASE, pcm
from tests.store.acts import decide, enrol, reserve

OLD, NEW = (base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))
YEAR_S = 365.25 * 86_400


def sealed_rows(store):
    holders = (tables.voices, tables.imprints, tables.drafts, tables.watchlist)
    with store.database.read() as connection:
        rows = sum(len(connection.execute(table.select()).all()) for table in holders)
        return rows + len(
            connection.execute(tables.signatures.select().where(tables.signatures.c.sealed.is_not(None))).all()
        )


def backups(store):
    return Backups(store.database, store.eraser, store.vault)


@pytest.mark.parametrize("found_by", ["a call", "the sweep"])
def test_three_idle_years_erase_the_voice(store, monkeypatch, found_by):
    now = time.time()
    enrol(store, "ann"), enrol(store, "bob")
    monkeypatch.setattr(time, "time", lambda: now + 2 * YEAR_S)
    assert decide(store, reserve(store, "bob")).accepted
    decide(store, reserve(store, "ann"), Reason.VOICE_MISMATCH)  # a fraudster's try keeps nothing alive
    monkeypatch.setattr(time, "time", lambda: now + 3 * YEAR_S + 60)
    reserve(store, "ann") if found_by == "a call" else store.eraser.expire_all_idle()
    assert [speaker.status for speaker in store.speakers.list()] == ["expired", "enrolled"]
    store.speakers.delete("bob")
    assert (sealed_rows(store), reserve(store, "ann").reason) == (0, Reason.EXPIRED)
    assert enrol(store, "ann").enrolled


def test_a_backup_restores_speakers_their_history_and_the_watchlist(either_database, tmp_path, judge):
    settings, file = either_database.model_copy(update={"key": Settings(key=OLD).key}), tmp_path / "backup"
    with Sayso(settings) as sayso, closing(Store(settings)) as store:
        sayso.enroll("007", TAKES, consent="form 3")
        sayso.verify("007", WRONG_PHRASE)
        sayso.watch("case", [IMPOSTOR])
        sayso.speakers.opt_out("eve")
        before = sayso.speakers.list()
        assert backups(store).export(file) == 1
    assert (file.stat().st_mode & 0o777, b"007" in base64.b64decode(file.read_bytes().splitlines()[1])) == (
        0o600,
        False,
    )

    elsewhere = Settings(home=tmp_path / "elsewhere", key=f"{NEW},{OLD}")
    with Sayso(elsewhere) as sayso, closing(Store(elsewhere)) as store:
        assert [backups(store).restore(file) for _ in range(2)] == [{"restored": 1}, {"already here": 1}]
        assert sayso.speakers.list() == before
        assert sayso.identify(GENUINE).speaker == "007"
        assert sayso.verify("007", GENUINE).score == judge(pcm(GENUINE)).score
        assert [sayso.verify("007", audio).reason for audio in (WRONG_PHRASE, IMPOSTOR)] == [
            Reason.REPLAY,
            Reason.WATCHLIST,
        ]


@pytest.mark.parametrize("erase", ["delete", "opt_out"])
@pytest.mark.parametrize("order", [("old",), ("old", "new"), ("new", "old")])
def test_no_import_brings_an_erased_voice_back(tmp_path, erase, order):
    with closing(Store(Settings(home=tmp_path / "here", key=OLD))) as here:
        enrol(here, template=here.vault.seal("ann", b"a template"))
        backups(here).export(tmp_path / "old")
        getattr(here.speakers, erase)("ann")
        backups(here).export(tmp_path / "new")
        with closing(Store(Settings(home=tmp_path / "fresh", key=OLD))) as fresh:
            target = here if order == ("old",) else fresh
            for name in order:
                backups(target).restore(tmp_path / name)
            assert (sealed_rows(target), target.speakers.list()) == (0, here.speakers.list())


def test_a_damaged_backup_is_refused(settings, tmp_path):
    with closing(Store(settings)) as store:
        for name in ("ann", "bob"):
            enrol(store, name, store.vault.seal(name, b"a template"))
        backups(store).export(file := tmp_path / "backup")
        lines = file.read_bytes().splitlines(keepends=True)
    with closing(Store(Settings(home=tmp_path / "fresh", key=(settings.home / "template.key").read_text()))) as fresh:
        for kept, cause in ((lines[:-1], "cut short"), (lines[:1] + lines[2:], "damaged"), (lines[1:], "not a backup")):
            file.write_bytes(b"".join(kept))
            with pytest.raises(BadInputError, match=cause):
                backups(fresh).restore(file)
        assert fresh.speakers.list() == []


def test_a_backup_that_is_cut_short_erases_nobody(tmp_path):
    with closing(Store(Settings(home=tmp_path / "here", key=OLD))) as here:
        enrol(here, template=here.vault.seal("ann", b"a template"))
        backups(here).export(tmp_path / "old")
        enrol(here, template=here.vault.seal("ann", b"another"), replace=True)
        backups(here).export(new := tmp_path / "new")
    new.write_bytes(b"".join(new.read_bytes().splitlines(keepends=True)[:-1]))
    with closing(Store(Settings(home=tmp_path / "there", key=OLD))) as there:
        backups(there).restore(tmp_path / "old")
        with pytest.raises(BadInputError, match="cut short"):
            backups(there).restore(new)
        assert there.speakers.get("ann").status == "enrolled"


def test_a_factor_that_comes_after_the_decision_is_refused_even_if_the_gateway_has_died(store):
    enrol(store)
    session = store.sessions.open(Ticket(Claim(speaker="ann"), 1))
    decide(store, store.claims.reserve(store.sessions.redeem(session.token).claim, "default"))
    with pytest.raises(BadInputError, match="over"):
        store.sessions.add_factor(session.id, "pin", Factor(False))


def test_after_a_rotation_the_old_key_is_not_needed(either_database, judge):
    def with_key(key):
        return either_database.model_copy(update={"key": Settings(key=key).key})

    with Sayso(with_key(OLD)) as sayso:
        sayso.enroll("ann", TAKES), sayso.add_take("bob", TAKES[0]), sayso.watch("case", [IMPOSTOR])
    with closing(Store(with_key(f"{NEW},{OLD}"))) as store:
        assert store.vault.ring.keys[0].secret == base64.b64decode(NEW)
        with pytest.raises(BadInputError, match="not the key"):
            Sayso(with_key(NEW))
        assert [rotation.rotate(store.database, store.vault) for _ in range(2)] == [sealed_rows(store), 0]
    with Sayso(with_key(NEW)) as sayso:
        assert sayso.identify(GENUINE).speaker == "ann"
        assert sayso.verify("ann", GENUINE).score == judge(pcm(GENUINE)).score
        assert (sayso.add_take("bob", TAKES[1]).takes_needed, sayso.verify("ann", IMPOSTOR).reason) == (
            1,
            Reason.WATCHLIST,
        )


def test_a_running_service_follows_a_rotation_of_the_key_file(settings):
    with Sayso(settings) as sayso, closing(Store(settings)) as store:
        sayso.enroll("ann", TAKES)
        store.vault.ring.add_new()
        assert rotation.rotate(store.database, store.vault) > 0
        assert sayso.verify("ann", GENUINE).accepted
        assert rotation.rotate(store.database, store.vault) == 0  # what that call stored is under the new key


def test_a_database_of_the_first_schema_opens_whole(either_database, template, judge):
    key = base64.b64decode(OLD)
    fingerprint = hashlib.sha256(b"sayso key fingerprint" + key).digest()[:8]

    def seal(plain):
        header, nonce = b"\x01" + fingerprint, os.urandom(12)
        return header + nonce + AESGCM(key).encrypt(nonce, plain, header + b"007")

    url = database._url(either_database)
    engine = sa.create_engine(url.set(drivername="postgresql+psycopg") if either_database.database else url)
    with engine.begin() as connection:
        scripts = config.Config(attributes={"connection": connection})
        scripts.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
        command.upgrade(scripts, "1")
        (old := sa.MetaData()).reflect(connection)
        takes, now = TAKES_FORMAT.encode([find_phrase(pcm(take)) for take in TAKES]), time.time()
        voice = {
            "template": seal(TEMPLATE.encode(template)),
            "takes": seal(takes),
            "engine": "default",
            "revision": "r",
        }
        answer = '{"type":"enrolment","enrolled":false,"reason":"opted_out","problems":[],"speaker":"eve",'
        attempt = {
            "id": "a",
            "speaker": "eve",
            "call_id": "a",
            "engine": "default",
            "enrolling": True,
            "counted": False,
        }
        for table, row in [
            ("keys", {"number": 1, "fingerprint": fingerprint.hex()}),
            (
                "speakers",
                {"id": "007", "opted_out": False, "failures": 2, "failed_at": now, "enrolled_at": now, **voice},
            ),
            ("speakers", {"id": "eve", "opted_out": True, "failures": 0}),
            ("attempts", {**attempt, "opened_at": now, "answer": answer + '"engine":"default","attempt_id":"a"}'}),
        ]:
            connection.execute(old.tables[table].insert(), row)
    engine.dispose()

    settings = either_database.model_copy(update={"key": Settings(key=OLD).key})
    with Sayso(settings) as sayso, closing(Store(settings)) as store:
        assert [(one.id, one.status, one.failures) for one in sayso.speakers.list()] == [
            ("007", "enrolled", 2),
            ("eve", "opted_out", 0),
        ]
        assert (store.history.get("a").purpose, store.history.get("a").answer.reason) == ("enrol", Reason.OPTED_OUT)
        assert sayso.identify(GENUINE).speaker == "007"
        assert sayso.verify("007", TAKES[0]).reason is Reason.REPLAY
        assert sayso.verify("007", GENUINE).score == judge(pcm(GENUINE)).score
