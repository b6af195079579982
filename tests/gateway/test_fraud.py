"""The fraud controls, with the default settings."""

import asyncio

import numpy as np
import pytest
import redis

from sayso.remote import AsyncClient
from sayso.schemas.outcomes import Reason
from tests.agents.cluster import KEY
from tests.material import GENUINE, IMPOSTOR, TAKES, WRONG_PHRASE, file_bytes, hiss, int16, pcm


def sent_again(path):
    """Quieter, later, noisier and through another codec."""
    samples = np.concatenate([hiss(0.317), pcm(path)]) * 0.6
    return file_bytes(int16(samples + hiss(len(samples) / 8000, level=40)), subtype="GSM610")


async def test_a_replay_of_a_take_or_of_an_earlier_call_is_rejected(client, speaker):
    assert (await client.verify(speaker, sent_again(TAKES[1]))).reason is Reason.REPLAY
    first = await client.verify(speaker, GENUINE)
    again = await client.verify(speaker, GENUINE)
    assert (first.accepted, again.reason, again.score) == (True, Reason.REPLAY, first.score)
    assert (await client.verify(speaker, sent_again(GENUINE))).reason is Reason.REPLAY
    assert (await client.speaker(speaker)).failures == 2


async def test_of_parallel_calls_with_one_recording_only_one_is_fresh(client, speaker):
    decisions = await asyncio.gather(*(client.verify(speaker, GENUINE) for _ in range(4)))
    assert sorted(str(decision.reason) for decision in decisions) == ["None", "replay", "replay", "replay"]


async def test_enrolling_again_does_not_forget_the_old_recordings(client, speaker):
    await client.enroll(speaker, [*TAKES[:2], GENUINE], replace=True)
    assert (await client.verify(speaker, TAKES[2])).reason is Reason.REPLAY


async def test_the_watchlist_is_checked_at_enrolment_and_verification(client, speaker):
    assert (await client.watch("case 12", TAKES[:2])).speaker == "case 12"
    assert (await client.verify(speaker, GENUINE)).reason is Reason.WATCHLIST
    assert (await client.enroll("victim", TAKES)).reason is Reason.WATCHLIST
    assert (await client.add_take("victim", TAKES[0])).reason is Reason.WATCHLIST
    assert (await client.verify(speaker, IMPOSTOR)).reason is Reason.VOICE_MISMATCH
    assert [entry.detail.split()[-2:] for entry in (await client.audit("victim")).items] == [["case", "12"]] * 2
    assert [entry.name for entry in (await client.watchlist()).items] == ["case 12"]
    assert await client.unwatch("case 12")
    assert (await client.enroll("victim", TAKES)).enrolled


async def test_fifty_parallel_wrong_tries_get_five_guesses_and_flushing_redis_unlocks_nobody(
    open_gateway, cluster, redis_url
):
    async with (
        open_gateway(cluster.settings) as one,
        open_gateway(cluster.settings) as two,
        AsyncClient(one.url, KEY) as first,
        AsyncClient(two.url, KEY) as second,
    ):
        await first.enroll("besieged", TAKES)
        tries = [client.verify("besieged", audio) for client, audio in [(first, IMPOSTOR), (second, WRONG_PHRASE)] * 25]
        decisions = await asyncio.gather(*tries)
        assert sum(decision.score is not None for decision in decisions) == 5
        assert sum(decision.reason is Reason.LOCKED for decision in decisions) == 45
        with redis.Redis.from_url(redis_url) as server:
            assert server.keys(f"{cluster.settings.namespace}:*")
            server.flushdb()
        await asyncio.sleep(1)  # the burst may have put the workers behind
        assert (await second.verify("besieged", GENUINE)).reason is Reason.LOCKED
        assert (await second.identify(GENUINE)).reason is Reason.LOCKED
        await second.delete("besieged")


@pytest.mark.parametrize(("erase", "reason"), [("delete", Reason.NOT_ENROLLED), ("opt_out", Reason.OPTED_OUT)])
async def test_once_an_erasure_returns_no_worker_or_cache_accepts_that_speaker(
    open_gateway, cluster, redis_url, erase, reason
):
    async with open_gateway(cluster.settings) as gateway, AsyncClient(gateway.url, KEY) as client:
        await client.enroll(erase, TAKES)
        await client.verify(erase, IMPOSTOR)
        assert (await client.identify(GENUINE)).speaker == erase
        with redis.Redis.from_url(redis_url) as server:
            cached = {key: server.get(key) for key in server.keys(f"{cluster.settings.namespace}:*")}
            await getattr(client, erase)(erase)
            server.mset(cached)  # as if Redis had missed the erasure
        assert (await client.verify(erase, GENUINE)).reason is reason
        assert (await client.identify(GENUINE)).speaker is None
