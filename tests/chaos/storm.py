"""Faults, one after another, under real-time calls and enrolments that never wait for them."""

import asyncio
import itertools
import random
import time
from contextlib import closing, suppress
from functools import cache

import numpy as np

from sayso.agents import sealing, topics
from sayso.audio.live import LineDecoder
from sayso.engines.catalogue import DEFAULT, Engines
from sayso.load.callers import play
from sayso.load.run import enrol
from sayso.load.script import plan
from sayso.remote import AsyncClient, SaysoError, read_decision
from sayso.schemas.outcomes import Decision
from sayso.store.store import Store
from sayso.vad.live import LivePhrase
from sayso.vad.recording import find_phrase
from tests.agents.cluster import KEY, everything_on, wait_until
from tests.chaos.checker import Evidence
from tests.chaos.faults import Faults
from tests.material import GENUINE, TAKES, pcm

_WAVE_S = 5


async def weather(cluster, services, folder, seed, calls_at_once, full):
    rng, calls, acknowledged, over = random.Random(seed), [], set(), asyncio.Event()
    probes = itertools.count()

    async def scored():
        """Whether a new speaker can be enrolled and verified right now."""
        with suppress(SaysoError):
            if (await client.enroll(name := f"probe-{next(probes)}", TAKES)).enrolled:
                acknowledged.add(name)
                return (await client.verify(name, GENUINE, call_id=name)).accepted
        return False

    async def wave():
        script = await asyncio.to_thread(plan, folder, calls_at_once, _WAVE_S, 0)
        for identity in {call.identity.id: call.identity for call in script}.values():
            with suppress(SaysoError):
                acknowledged.update(await enrol(client, [identity]))
        calls.extend(await play([client], [call for call in script if call.identity.id in acknowledged]))

    async def traffic():
        async with asyncio.TaskGroup() as waves:
            while not over.is_set():
                waves.create_task(wave())
                await asyncio.sleep(_WAVE_S)

    await asyncio.to_thread(plan, folder, calls_at_once, _WAVE_S, 0)  # reads the recordings, once
    async with AsyncClient(cluster.workers["gateway"].url, KEY) as client:
        faults = Faults(cluster, services, rng, scored)
        chosen = list((faults.everything() if full else faults.few()).items())
        rng.shuffle(chosen)
        flowing = asyncio.create_task(traffic())
        try:
            await asyncio.sleep(2)
            for name, (fault, *arguments) in chosen:
                began = time.monotonic()
                await fault(*arguments)
                async with asyncio.timeout(90):
                    while not await scored():  # noqa: ASYNC110
                        await asyncio.sleep(0.2)
                assert all(worker.process.poll() is None for worker in cluster.workers.values()), name
                print(f"{name}: over, and a new speaker verified, after {time.monotonic() - began:.1f} s", flush=True)
                await asyncio.sleep(rng.uniform(0, 3 if full else 1))
        finally:
            over.set()
            await flowing
    return await _gather(cluster.settings, calls, acknowledged)


async def _gather(settings, calls, acknowledged):
    with closing(Store(settings)) as store:
        with suppress(AssertionError):  # if the reaper leaves any open, the checker names them
            await asyncio.to_thread(
                wait_until, lambda: all(one.answer for one in store.history.page(limit=10**6).items), 60
            )
        keys, records = sealing.signing_keys(store.vault.ring), await everything_on(topics.DECISIONS, settings)
        published = [read_decision(record.value, record.headers, keys) for record in records]
        calm = {call.planned.id for call in calls if _calm(tuple(call.planned.identity.takes), call.planned.recording)}
        return Evidence(
            calls=calls,
            acknowledged=acknowledged,
            attempts=[one for one in store.history.page(limit=10**6).items if one.purpose == "verify"],
            failures={one.id: one.failures for one in store.speakers.list() if store.templates.get(one.id, "")},
            published=[answer for answer in published if isinstance(answer, Decision)],
            calm_accepts=calm | {name for name in acknowledged if name.startswith("probe-")},
        )


@cache
def _calm(takes, recording):
    engine = Engines()[DEFAULT]
    template = engine.template([engine.describe(find_phrase(pcm(take))) for take in takes])
    samples = np.frombuffer(LineDecoder("mulaw", 8000).decode(b"".join(recording.frames)), "<i2")
    evidence = engine.compare(engine.load(template), engine.describe(LivePhrase(60).feed(samples)))
    return engine.judge(evidence, min_speech_s=0.5).verdict.accepted
