import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from aiokafka.errors import KafkaTimeoutError
from msgspec.structs import replace

from sayso.agents import apps, topics
from sayso.client import AsyncSayso, BadInputError, Reason, Sayso, SaysoError, Settings
from sayso.engines.engine import Engine
from sayso.schemas.messages import DeadLetter
from sayso.schemas.outcomes import TakeProblem
from sayso.store.store import Store
from sayso.store.tables import speakers, voices
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES, WRONG_PHRASE, pcm


@pytest.fixture
def settings(tmp_path):
    """These tests use one recording again and again."""
    return Settings(home=tmp_path / "home", replay_check=False)


@pytest.fixture
def sayso(settings):
    with Sayso(settings) as client:
        assert client.enroll("ann", TAKES).enrolled
        yield client


@pytest.fixture
def store(settings):
    with closing(Store(settings)) as opened:
        yield opened


def record(store):
    with store.database.read() as connection:
        return connection.execute(speakers.join(voices, voices.c.speaker == speakers.c.id).select()).one()


def test_a_path_bytes_and_an_array_all_get_the_librarys_score(sayso, judge):
    forms = (GENUINE, str(GENUINE), GENUINE.read_bytes(), (pcm(GENUINE), 8000), (pcm(GENUINE) / 32768, 8000))
    with ThreadPoolExecutor(5) as threads:
        assert set(threads.map(lambda audio: sayso.verify("ann", audio).score, forms)) == {judge(pcm(GENUINE)).score}


async def test_the_async_client_takes_calls_at_once(settings):
    async with AsyncSayso(settings) as sayso:
        await sayso.enroll("ann", TAKES)
        decisions = await asyncio.gather(
            *(sayso.verify("ann", audio) for audio in (GENUINE, IMPOSTOR, WRONG_PHRASE, SILENCE))
        )
    assert [decision.reason for decision in decisions] == [
        None,
        Reason.VOICE_MISMATCH,
        Reason.WRONG_PHRASE,
        Reason.NO_SPEECH,
    ]


def test_a_failed_enrolment_leaves_the_earlier_template(sayso, store):
    before = record(store)
    assert sayso.enroll("ann", TAKES).reason is Reason.ALREADY_ENROLLED
    assert sayso.enroll("ann", [*TAKES[:2], SILENCE], replace=True).problems == (TakeProblem(3, Reason.NO_SPEECH),)
    with pytest.raises(BadInputError, match="not an audio file"):
        sayso.enroll("ann", [*TAKES[:2], b"text"], replace=True)
    assert record(store) == before
    assert sayso.enroll("ann", [*TAKES[:2], GENUINE], replace=True).enrolled
    assert record(store).revision != before.revision


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda sayso: sayso.verify("ann", pcm(GENUINE)), "sample rate"),
        (lambda sayso: sayso.verify("ann", GENUINE, engine="nope"), "no engine"),
        (lambda sayso: sayso.verify(7, GENUINE), "speaker id"),
        (lambda sayso: sayso.enroll("bob", TAKES[:2]), "3 to 10"),
        (lambda sayso: sayso.enroll("bob", "a.wav"), "3 to 10"),
    ],
)
def test_misuse_names_its_cause(sayso, call, cause):
    with pytest.raises(BadInputError, match=cause):
        call(sayso)


def test_an_earlier_try_in_the_call_counts_against_a_later_one(sayso):
    alone = sayso.verify("ann", GENUINE).score
    sayso.verify("ann", IMPOSTOR, call_id="call-1")
    assert (
        sayso.verify("ann", GENUINE, call_id="call-1").score
        < alone
        == sayso.verify("ann", GENUINE, call_id="call-2").score
    )


@pytest.mark.parametrize("step", ["describe", "compare", "judge"])
def test_a_fault_in_any_stage_fails_closed_and_stops_nothing(sayso, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(Engine, step, lambda *_, **__: 1 / 0)
        assert sayso.verify("ann", GENUINE).reason is Reason.ERROR
    assert sayso.verify("ann", GENUINE).accepted


def test_an_older_models_template_is_made_again_from_the_stored_takes(sayso, store, judge):
    revision = record(store).revision
    current = store.templates.get("ann", revision)
    store.templates.refresh("ann", revision, replace(current, model="older", arrays={}))
    assert sayso.verify("ann", GENUINE).score == judge(pcm(GENUINE)).score
    assert store.templates.get("ann", revision) == current


def test_a_template_learns_only_when_that_is_switched_on(sayso, settings, store):
    before = record(store).template
    assert sayso.verify("ann", TAKES[0]).accepted
    with Sayso(Settings(home=settings.home, learn=True, replay_check=False)) as learning:
        learning.verify("ann", IMPOSTOR)
        assert record(store).template == before
        learning.verify("ann", TAKES[0])
        assert record(store).template != before
        assert learning.verify("ann", GENUINE).accepted


def test_closing_lets_calls_in_flight_finish_and_then_says_so(sayso, monkeypatch):
    started, describe = threading.Event(), Engine.describe

    def slow(*arguments, **options):
        started.set()
        time.sleep(0.3)
        return describe(*arguments, **options)

    monkeypatch.setattr(Engine, "describe", slow)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(sayso.verify, "ann", GENUINE)
        started.wait(30)
        sayso.close()
        assert call.result().accepted
    with pytest.raises(SaysoError, match="closed"):
        sayso.verify("ann", GENUINE)


async def test_a_send_that_the_broker_refuses_is_tried_again(settings, store, monkeypatch):
    wiring, outcomes = apps.embedded(settings, store), [None, KafkaTimeoutError()]

    async def send(*_):
        if error := outcomes.pop():
            raise error

    monkeypatch.setattr(wiring.post, "send", send)
    await wiring.send(topics.DEAD_LETTERS, "key", DeadLetter("topic", 0, 0, 0, "error"))
    assert outcomes == []
