import base64
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sayso.schemas.errors import BadInputError, ServiceError, UndecodableError
from sayso.schemas.template import Template
from sayso.settings import Settings
from sayso.store import tables
from sayso.store.keyring import Keyring
from sayso.store.store import Store
from sayso.store.vault import Vault
from tests.store.acts import enrol, reserve

TEMPLATE = Template("default", "a-model", {})


def new_vault():
    return Vault(Keyring(Settings(key=base64.b64encode(os.urandom(32)).decode())))


def test_the_migrations_make_the_schema_that_the_code_uses(store):
    with store.database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []


def test_workers_that_start_together_agree_on_one_schema_and_key(either_database):
    def start(_):
        with closing(Store(either_database)) as store:
            return store.vault.header

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(start, range(4)))) == 1


def test_a_newer_database_is_refused(store, either_database):
    with store.database.write("test") as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(ServiceError, match="newer"):
        Store(either_database)


def test_an_unreachable_database_is_named_without_its_password():
    with pytest.raises(ServiceError, match=r"127\.0\.0\.1:1") as raised:
        Store(Settings(database="postgresql://bank:hunter2@127.0.0.1:1/sayso"))
    assert "hunter2" not in str(raised.value)


def test_a_sealed_record_opens_only_whole_for_its_speaker_with_its_key():
    vault = new_vault()
    sealed = vault.seal("ann", b"a voice")
    assert vault.open("ann", sealed) == b"a voice"
    assert b"voice" not in sealed
    damaged = [sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :] for at in range(len(sealed))]
    cases = [(vault, "bob", sealed), (new_vault(), "ann", sealed)]
    for opener, speaker, data in cases + [(vault, "ann", data) for data in (*damaged, sealed[:12], b"")]:
        with pytest.raises(UndecodableError):
            opener.open(speaker, data)


def test_the_default_files_are_private(settings):
    with closing(Store(settings)) as store:
        Vault.unlock(settings, store.database)
    assert {path.name: path.stat().st_mode & 0o777 for path in (settings.home, *settings.home.iterdir())} == {
        "home": 0o700,
        "sayso.db": 0o600,
        "template.key": 0o600,
    }


def test_a_lost_or_different_key_is_an_error_and_never_a_new_key(settings):
    with closing(Store(settings)) as store:
        fingerprint = Vault.unlock(settings, store.database).header
        key = (settings.home / "template.key").read_text()
        (settings.home / "template.key").unlink()
        for given, cause in [
            (None, "restore"),
            (base64.b64encode(bytes(32)).decode(), "not the key"),
            ("abc", "base64"),
        ]:
            with pytest.raises(BadInputError, match=cause):
                Vault.unlock(Settings(home=settings.home, key=given), store.database)
        assert Vault.unlock(Settings(home=settings.home, key=key), store.database).header == fingerprint


def test_a_deleted_template_leaves_no_bytes_in_sqlite(settings):
    with closing(Store(settings)) as store:
        enrol(store, template=b"a voice" * 2000)
        assert b"a voice" in (settings.home / "sayso.db").read_bytes()
        store.speakers.delete("ann")
    assert not any(b"a voice" in path.read_bytes() for path in settings.home.iterdir())


def test_redis_holds_only_sealed_copies(tmp_path, redis_url):
    with closing(Store(Settings(home=tmp_path, redis=redis_url))) as store, redis.Redis.from_url(redis_url) as server:
        sealed = store.templates.seal("ann", TEMPLATE)
        enrol(store, template=sealed)
        revision = reserve(store).revision
        key = f"sayso:template:{revision}"
        for harm in (server.flushdb, lambda: server.set(key, b"garbage")):
            harm()
            assert store.templates.get("ann", revision) == TEMPLATE
            assert (server.get(key), server.ttl(key) > 0) == (sealed, True)
        store.speakers.delete("ann")
        assert (server.get(key), store.templates.get("ann", revision)) == (None, None)


def test_without_redis_templates_come_from_sql(tmp_path):
    with closing(Store(Settings(home=tmp_path, redis="redis://127.0.0.1:1"))) as store:
        enrol(store, template=store.templates.seal("ann", TEMPLATE))
        assert store.templates.get("ann", reserve(store).revision) == TEMPLATE
