"""What somebody who can read or write the topics can and cannot do."""

import asyncio
import os
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from aiokafka import AIOKafkaProducer

from sayso.agents import apps, sealing, topics
from sayso.agents.post import kafka_post
from sayso.client import AsyncSayso, Reason, ServiceError, Settings
from sayso.remote import DeniedError, read_decision
from sayso.schemas.claims import Claim
from sayso.schemas.errors import UndecodableError
from sayso.schemas.messages import Scored
from sayso.store.keyring import Keyring
from sayso.store.store import Store
from tests.agents.cluster import everything_on, namespace
from tests.conftest import service
from tests.material import GENUINE, TAKES, pcm


async def test_voices_are_sealed_on_every_topic_and_decisions_are_signed(cluster):
    settings, ring = cluster.settings, Keyring(cluster.settings)
    async with AsyncSayso(settings) as sayso:
        await sayso.enroll("a-customer", TAKES)
        decision = await sayso.verify("a-customer", GENUINE)
    for topic in (topics.AUDIO, topics.UTTERANCES, topics.FEATURES, topics.SCORES, topics.REPLIES):
        values = [record.value for record in await everything_on(topic, settings)]
        assert any(b"a-customer" in sealing.unseal(ring, topic.on(settings), value) for value in values)
        assert not any(
            clear in value for value in values for clear in (b"a-customer", pcm(GENUINE)[9000:9016].tobytes())
        )

    keys, records = sealing.signing_keys(ring), await everything_on(topics.DECISIONS, settings)
    (record,) = [one for one in records if one.key.decode() == decision.attempt_id]
    assert read_decision(record.value, record.headers, keys) == decision
    for value, headers in ((record.value.replace(b"a-customer", b"a-criminal"), record.headers), (record.value, [])):
        with pytest.raises(DeniedError):
            read_decision(value, headers, keys)


async def test_a_forged_score_is_a_dead_letter_and_never_an_accept(cluster, engine, hear, template, tmp_path):
    settings, name = cluster.settings, topics.SCORES.on(cluster.settings)
    async with AsyncSayso(settings) as sayso:
        await sayso.enroll("forged", TAKES)
    with closing(Store(settings)) as store:
        attempt = store.claims.reserve(Claim(speaker="forged"), "default")
        plain = topics.SCORES.codec.encode(
            Scored(attempt, time.time(), engine.compare(engine.load(template), hear(pcm(GENUINE))))
        )
        forgeries = [
            plain,
            sealing.seal(Keyring(Settings(home=tmp_path), create=True), name, plain),
            sealing.seal(store.vault.ring, topics.AUDIO.on(settings), plain),
        ]
        async with AIOKafkaProducer(bootstrap_servers=settings.kafka) as producer, asyncio.timeout(60):
            for value in forgeries:
                await producer.send_and_wait(name, value, b"key")
            while len(await everything_on(topics.DEAD_LETTERS, settings)) < len(forgeries):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            assert store.ledger.answer(attempt.id) is None
            await producer.send_and_wait(name, sealing.seal(store.vault.ring, name, plain), b"key")
            while (answer := store.ledger.answer(attempt.id)) is None:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
    assert answer.accepted  # so it was the seal alone that stopped the others


def test_a_sealed_message_opens_only_whole(tmp_path):
    ring = Keyring(Settings(home=tmp_path), create=True)
    sealed = sealing.seal(ring, "topic", b"a voice")
    assert sealing.unseal(ring, "topic", sealed) == b"a voice"
    for at in range(len(sealed)):
        for damaged in (sealed[:at], sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]):
            with pytest.raises(UndecodableError):
                sealing.unseal(ring, "topic", damaged)


async def test_kafka_over_sasl_and_tls_and_redis_over_tls(tmp_path, kafka, redis_url):
    cert, port = Path(service("SERVICES")) / "tls.crt", int(os.environ["SAYSO_TEST_SERVICES_PORT"])
    password = urlsplit(redis_url).password
    secure = {"kafka": f"127.0.0.1:{port + 4}", "kafka_sasl": "PLAIN", "kafka_user": "sayso", "kafka_ca": cert}
    common = {"home": tmp_path, "namespace": namespace(), "partitions": 1, "timeout_s": 60, **secure}
    cache = f"rediss://:{password}@127.0.0.1:{port + 5}/0?ssl_ca_certs={cert}"
    settings = Settings(**common, kafka_password=password, redis=cache)
    with closing(Store(settings)) as store:
        store.cache.put("revision", b"sealed")
        assert store.cache.get("revision") == b"sealed"
        async with kafka_post(settings, store.vault.ring) as post, AsyncSayso(settings) as sayso:
            workers = [apps.worker(role, settings, post, store) for role in apps.ROLES]
            try:
                await asyncio.gather(*(worker.start(warm=False) for worker in workers))
                assert (await sayso.identify(GENUINE)).reason is Reason.UNKNOWN
            finally:
                await asyncio.gather(*(worker.stop() for worker in workers))
    for wrong in ({"kafka_password": "wrong"}, {"kafka_password": password, "kafka_ca": None, "kafka_tls": True}):
        with pytest.raises(ServiceError, match="cannot reach Kafka"):
            async with AsyncSayso(Settings(**common | wrong)):
                pass
