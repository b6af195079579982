import asyncio
import json
import subprocess
import time
import uuid
from contextlib import asynccontextmanager, closing

import numpy as np
import pytest
import redis
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from sayso.agents import apps, topics
from sayso.agents.faust_internals import is_polling
from sayso.agents.post import kafka_post
from sayso.client import AsyncSayso, Reason, Settings
from sayso.client.links import kafka_link
from sayso.schemas.arrays import Tensor
from sayso.schemas.claims import Claim
from sayso.schemas.messages import Chunk
from sayso.store.keyring import Keyring
from sayso.store.store import Store
from tests.agents.cluster import ROLES, SAYSO, Cluster, namespace, wait_until
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES, WRONG_PHRASE, pcm


@asynccontextmanager
async def administering(kafka):
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka)
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, kafka, redis_url, new_postgres):
    home = tmp_path_factory.mktemp("cluster")
    # These tests use one recording again and again.
    with closing(Cluster(home, kafka=kafka, redis=redis_url, database=new_postgres(), replay_check=False)) as cluster:
        cluster.wait()
        yield cluster


@pytest.fixture
async def sayso(cluster):
    async with AsyncSayso(cluster.settings) as client:
        yield client


@pytest.fixture
async def speaker(sayso):
    enrolment = await sayso.enroll(uuid.uuid4().hex, TAKES)
    assert enrolment.enrolled
    return enrolment.speaker


@pytest.fixture
async def line(cluster, speaker):
    """Cuts a genuine call into 20 ms chunks, for a test to send as it likes."""
    answers = asyncio.Queue()
    with closing(Store(cluster.settings)) as store:
        async with kafka_link(cluster.settings, store, answers.put_nowait) as link:

            class Line:
                def chunks(self, timeout_s=60):
                    with closing(Store(cluster.settings.model_copy(update={"timeout_s": timeout_s}))) as timed:
                        attempt = timed.claims.reserve(Claim(speaker=speaker), "default", link.reply)
                    pieces = np.split(pcm(GENUINE), range(160, len(pcm(GENUINE)), 160))
                    return [
                        Chunk(attempt, time.time(), n, Tensor.of(p, "<i2"), n == len(pieces) - 1)
                        for n, p in enumerate(pieces)
                    ]

                async def send(self, chunks):
                    for chunk in chunks:
                        await link.post.send(topics.AUDIO, chunk.attempt.id, chunk)

                async def answer(self, chunks):
                    async with asyncio.timeout(60):
                        while (answer := await answers.get()).attempt_id != chunks[0].attempt.id:
                            pass
                    return answer.answer

            yield Line()


async def test_four_workers_give_the_librarys_scores(sayso, speaker, judge):
    paths = (GENUINE, IMPOSTOR, WRONG_PHRASE)
    decisions = await asyncio.gather(*(sayso.verify(speaker, path) for path in paths))
    for decision, verdict in zip(decisions, (judge(pcm(path)) for path in paths), strict=True):
        assert (decision.score, decision.reason, decision.speech_end_s) == (
            verdict.score,
            verdict.reason,
            verdict.speech_end_s,
        )
    assert (await sayso.verify(speaker, SILENCE)).reason is Reason.NO_SPEECH
    assert (await sayso.verify("nobody", GENUINE)).reason is Reason.NOT_ENROLLED


async def test_real_speech_gets_the_scores_of_evaluate(sayso, quiet):
    folder, verdicts = quiet.folder, quiet.verdicts()
    for claimed in list(folder.takes)[::15]:
        assert (await sayso.enroll(claimed, [folder.path / take for take in folder.takes[claimed]])).enrolled
        for number in [number for number, trial in enumerate(folder.trials) if trial.speaker == claimed][:5]:
            decision = await sayso.verify(claimed, folder.path / folder.trials[number].audio)
            assert (decision.score, decision.reason) == (verdicts[number].score, verdicts[number].reason)


async def test_the_commands_go_through_the_cluster(cluster):
    def run(*arguments):
        return subprocess.run(
            [SAYSO, *arguments, "--json"], env=cluster.environment, capture_output=True, check=True
        ).stdout

    before = cluster.workers["decision"].metric("sayso_decisions_total", outcome="accept")
    assert json.loads(run("enroll", "by-command", *TAKES))["enrolled"]
    assert json.loads(run("verify", "by-command", GENUINE))["outcome"] == "accept"
    assert cluster.workers["decision"].metric("sayso_decisions_total", outcome="accept") == before + 1


async def test_each_worker_exports_its_metrics_and_templates_are_cached(cluster, sayso, speaker, redis_url):
    scoring = cluster.workers["scoring"]
    hits = scoring.metric("sayso_template_cache_lookups_total", result="hit")
    scores = [(await sayso.verify(speaker, GENUINE)).score for _ in range(2)]
    with redis.Redis.from_url(redis_url) as server:
        server.flushdb()
    assert scores == [(await sayso.verify(speaker, GENUINE)).score] * 2
    assert scoring.metric("sayso_template_cache_lookups_total", result="hit") == hits + 1
    assert all(cluster.workers[role].metric("sayso_stage_latency_seconds_count", stage=role) for role in ROLES)
    assert cluster.workers["decision"].metric("sayso_decision_latency_seconds_count") >= 3
    assert 0 < scoring.metric("process_resident_memory_bytes") < 400e6


async def test_garbage_goes_to_the_dead_letter_topic_and_stops_nothing(cluster, sayso, speaker, kafka):
    names = [topic.on(cluster.settings) for topic in (topics.AUDIO, topics.UTTERANCES, topics.FEATURES, topics.SCORES)]
    dead = AIOKafkaConsumer(
        topics.DEAD_LETTERS.on(cluster.settings), bootstrap_servers=kafka, auto_offset_reset="earliest"
    )
    async with AIOKafkaProducer(bootstrap_servers=kafka) as producer, dead, asyncio.timeout(60):
        sent = [
            await producer.send_and_wait(name, junk, b"k")
            for name in names
            for junk in (b"\x01junk", b"\x09", b"", None)
        ]
        letters = [topics.DEAD_LETTERS.codec.decode((await dead.getone()).value) for _ in sent]
    assert {(x.topic, x.partition, x.offset) for x in letters} == {(x.topic, x.partition, x.offset) for x in sent}
    assert (await sayso.verify(speaker, GENUINE)).accepted


async def test_small_chunks_sent_twice_give_the_same_score(line, judge):
    chunks = line.chunks()
    await line.send([chunk for chunk in chunks for _ in range(2)])
    assert (await line.answer(chunks)).score == judge(pcm(GENUINE)).score


async def test_missing_audio_is_an_error_and_an_abandoned_call_a_timeout(line):
    gapped, abandoned = line.chunks(), line.chunks(timeout_s=1)
    await line.send(gapped[:9] + gapped[10:] + abandoned[:9])
    assert (await line.answer(gapped)).reason is Reason.ERROR
    assert (await line.answer(abandoned)).reason is Reason.TIMEOUT


@pytest.mark.parametrize("signal", ["kill", "terminate"])
async def test_calls_survive_losing_the_vad_worker_mid_phrase(cluster, line, sayso, speaker, judge, signal):
    held = [line.chunks() for _ in range(3)]
    await line.send([chunk for chunks in held for chunk in chunks[:80]])
    for _ in range(4):  # finished after the held ones began, so acknowledging out of order would commit past those
        assert (await sayso.verify(speaker, GENUINE)).accepted
    await asyncio.sleep(2.5)  # long enough for a commit
    old = cluster.workers["vad"].process
    getattr(old, signal)()
    assert old.wait(30) == {"kill": -9, "terminate": 0}[signal]
    cluster.workers["vad"] = cluster.start("vad")
    for chunks in held:
        await line.send(chunks[80:])
        assert (await line.answer(chunks)).score == judge(pcm(GENUINE)).score


async def test_calls_survive_another_vad_worker_joining_mid_phrase(cluster, line, judge):
    held = [line.chunks() for _ in range(5)]
    await line.send([chunk for chunks in held for chunk in chunks[:80]])
    second = cluster.start("vad")
    await asyncio.to_thread(wait_until, second.ready)
    for chunks in held:
        await line.send(chunks[80:])
        assert (await line.answer(chunks)).score == judge(pcm(GENUINE)).score
    second.process.terminate()


async def test_a_message_too_large_for_its_topic_is_an_error_and_stops_nothing(cluster, sayso, speaker, kafka):
    async def limit(size):
        name = topics.UTTERANCES.on(cluster.settings)
        await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, {"max.message.bytes": str(size)})])
        await asyncio.sleep(1)

    async with administering(kafka) as admin:
        await limit(100_000)
        assert (await sayso.enroll("large", TAKES)).reason is Reason.ERROR
        assert (await sayso.verify(speaker, GENUINE)).accepted
        await limit(topics.MAX_MESSAGE_BYTES)


async def test_a_second_scoring_worker_shares_the_calls(cluster, sayso, speaker):
    second = cluster.start("scoring")
    async with asyncio.timeout(90):
        while not (second.ready() and second.metric("sayso_stage_latency_seconds_count")):
            assert (await sayso.verify(speaker, GENUINE)).accepted
    second.process.terminate()
    assert (await sayso.verify(speaker, GENUINE)).accepted


async def test_with_no_workers_a_call_times_out(tmp_path, kafka):
    async with AsyncSayso(
        Settings(home=tmp_path, kafka=kafka, namespace=namespace(), partitions=1, timeout_s=0.5)
    ) as sayso:
        assert (await sayso.enroll("ann", TAKES)).reason is Reason.TIMEOUT
        assert sayso.speakers.list() == []


async def test_topics_that_carry_a_voice_keep_it_for_minutes(cluster, kafka):
    async with administering(kafka) as admin:
        wanted = ConfigResource(ConfigResourceType.TOPIC, topics.AUDIO.on(cluster.settings), {"retention.ms": None})
        (reply,) = await admin.describe_configs([wanted])
    assert reply.resources[0][4][0][:2] == ("retention.ms", "300000")


async def test_kafka_is_read_on_the_agents_own_loop_and_polling_is_seen(tmp_path, kafka):
    settings = Settings(home=tmp_path, kafka=kafka, namespace=namespace(), partitions=1)
    async with kafka_post(settings, Keyring(settings, create=True)) as post:
        wiring = apps.worker("features", settings, post)
        assert not is_polling(wiring.app)
        await wiring.start()
        try:
            fetcher = wiring.app.consumer._thread._consumer._fetcher
            assert (fetcher._loop, fetcher._fetch_max_wait_ms) == (asyncio.get_running_loop(), 500)
            assert is_polling(wiring.app)
        finally:
            await wiring.stop()
