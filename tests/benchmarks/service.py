"""`make bench-service`: the cluster's cost, capacity, scaling and recovery. Needs ../shared and a quiet machine.

Prints the tables of docs/capacity.md. Name parts to run only those; `soak` takes 20 minutes and must be named.
"""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa
from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec.structs import replace

from sayso.agents import topics
from sayso.agents.post import kafka_post
from sayso.engines.catalogue import DEFAULT, Engines
from sayso.evaluation.folder import Folder, Kind
from sayso.remote import AsyncClient, BusyError, Client
from sayso.schemas.claims import Claim
from sayso.schemas.messages import Features
from sayso.store import tables
from sayso.store.database import count_up
from sayso.store.store import Store
from sayso.vad.recording import find_phrase
from tests.agents.cluster import KEY, ROLES, SAYSO, Cluster, wait_until
from tests.benchmarks.printing import table
from tests.benchmarks.side_by_side import render
from tests.material import GENUINE, TAKES, pcm, run_tool

PROCESSES = ("gateway", *ROLES)


@contextmanager
def running(roles=PROCESSES, **settings):
    """With the default settings, on a database of its own."""
    server, name = sa.make_url(os.environ["SAYSO_TEST_DATABASE"]), f"bench_{uuid.uuid4().hex}"
    admin = sa.create_engine(server.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    services = {"kafka": os.environ["SAYSO_TEST_KAFKA"], "redis": os.environ["SAYSO_TEST_REDIS"]}
    services["database"] = server.set(database=name).render_as_string(hide_password=False)
    with admin.connect() as connection, tempfile.TemporaryDirectory() as home:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            with closing(
                Cluster(Path(home), roles, partitions=None, timeout_s=None, **services, **settings)
            ) as cluster:
                cluster.wait()
                yield cluster
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


def start_load(cluster, folder, calls, seconds):
    metrics = [part for role in ROLES for part in ("--metrics", f"{cluster.workers[role].url}/metrics")]
    options = ["--url", cluster.workers["gateway"].url, "--calls", str(calls), "--seconds", str(seconds), "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([SAYSO, "load", folder, *options, *metrics], env=cluster.environment, **pipes)
    for line in process.stderr:
        if line.startswith("Playing"):
            return process
    raise RuntimeError(line)


def load(cluster, folder, calls, seconds):
    return json.loads(start_load(cluster, folder, calls, seconds).communicate()[0])


def capacity(work):
    folder, rows, costs = work / "test" / "field", [], []
    peer_ms = json.loads(run_tool("run_peer.py", folder, work / "out" / "peer"))["cpu_ms_per_call"]["total"]
    with running() as cluster:
        load(cluster, folder, 130, 60)  # the broker's JVM compiles as it goes
        for calls in (20, 150, 200, 250, 400):
            found = load(cluster, folder, calls, 40)
            cpu = {one["role"]: one["cpu_ms_per_call"] for one in found["processes"]}
            counts = (found[name] for name in ("calls", "scored_share", "refused", "lost", "duplicated"))
            rows.append(
                (
                    found["held_mean"],
                    found["decisions_per_s"],
                    *counts,
                    *found["latency_ms"].values(),
                    found["sender_late_ms"],
                )
            )
            costs.append(
                (calls, *map(cpu.get, PROCESSES), round(total := sum(cpu.values()), 1), f"{total / peer_ms:.2f}")
            )
        scoring = cluster.workers["scoring"]
        shadows = scoring.metric("sayso_shadow_cpu_seconds_total") / scoring.metric("process_cpu_seconds_total")
        memory = [one["resident_mb"] for one in found["processes"]]
    counted = ("Held", "Decisions/s", "Calls", "Scored", "Refused", "Lost", "Duplicated")
    title = f"Latency (ms), after a wait for silence of {found['silence_wait_ms']} ms"
    table(title, (*counted, "p50", "p90", "p99", "max", "Sender late, p99"), rows)
    table(
        f"CPU a call (ms); the peer's bare models take {peer_ms}", ("Calls", *PROCESSES, "All", "Over the peer"), costs
    )
    table(f"Memory at the end (MB). Shadow trials took {shadows:.1%} of scoring's CPU", PROCESSES, [memory])


def scaling(work):
    folder, engine, count = Folder.read(work / "test" / "field"), Engines()[DEFAULT], 12_000

    async def drain(workers):
        """Messages a second, between the first and last tenths of a topic that was filled beforehand."""
        with (
            running(roles=("gateway", "vad", "features", "decision")) as cluster,
            closing(Store(cluster.settings)) as store,
        ):
            settings, scorers = cluster.settings, [cluster.start("scoring") for _ in range(workers)]
            wait_until(
                lambda: all(one.ready() and one.metric("sayso_assigned_partitions") == 12 / workers for one in scorers)
            )
            trials, messages = [trial for trial in folder.trials if trial.kind is Kind.TARGET][::8], []
            async with AsyncClient(cluster.workers["gateway"].url, KEY) as client:
                for trial in trials:
                    if (
                        await client.enroll(trial.speaker, [folder.path / take for take in folder.takes[trial.speaker]])
                    ).enrolled:
                        attempt = store.claims.reserve(Claim(speaker=trial.speaker), DEFAULT)
                        speech = engine.describe(find_phrase(pcm(folder.path / trial.audio)))
                        messages.append(Features(replace(attempt, deadline=2e9, patience_s=1e6), time.time(), [speech]))
            for worker in [*cluster.workers.values(), *scorers]:
                worker.process.terminate()
                worker.process.wait()
            async with (
                kafka_post(settings, store.vault.ring) as post,
                AIOKafkaConsumer(bootstrap_servers=settings.kafka) as watcher,
            ):
                for message in itertools.islice(itertools.cycle(messages), count):
                    fresh = replace(message, attempt=replace(message.attempt, id=uuid.uuid4().hex))
                    await post.send(topics.FEATURES, fresh.attempt.id, fresh)
                parts = [TopicPartition(topics.SCORES.on(settings), number) for number in range(settings.partitions)]
                scorers, marks = [cluster.start("scoring") for _ in range(workers)], []
                while not marks or marks[-1][1] < 0.9 * count:
                    await asyncio.sleep(0.25)
                    marks.append((time.monotonic(), sum((await watcher.end_offsets(parts)).values())))
            first = next(mark for mark in marks if mark[1] > 0.1 * count)
            return (marks[-1][1] - first[1]) / (marks[-1][0] - first[0])

    one, two = (asyncio.run(drain(workers)) for workers in (1, 2))
    table(
        "Scoring alone (messages a second)",
        ("One worker", "Two", "Ratio"),
        [(round(one), round(two), f"{two / one:.2f}")],
    )


def recovery(work):
    async def outage(cluster, role):
        """From the kill until the last call that it held up is decided."""
        pair = [cluster.workers[role], cluster.start(role)]
        wait_until(lambda: all(one.ready() and one.metric("sayso_assigned_partitions") == 6 for one in pair))
        async with AsyncClient(cluster.workers["gateway"].url, KEY) as client:
            names = [(await client.enroll(uuid.uuid4().hex, TAKES)).speaker for _ in range(20)]

            async def call(name, delay):
                await asyncio.sleep(delay)
                decision = await client.verify(name, GENUINE)
                return time.monotonic(), decision.accepted

            pair[0].process.kill()
            killed, cluster.workers[role] = time.monotonic(), pair[1]
            ends = await asyncio.gather(*(call(name, number / 10) for number, name in enumerate(names)))
        await asyncio.sleep(1)
        return (
            role,
            f"{max(end for end, _ in ends) - killed:.1f}",
            f"{sum(accepted for _, accepted in ends)} of {len(ends)}",
        )

    with running() as cluster:
        rows = [asyncio.run(outage(cluster, role)) for role in ROLES]
    table("kill -9 of one of a role's two workers", ("Role", "Decisions resume (s)", "Calls meanwhile accepted"), rows)


def populate(store, folder, first, last):
    """Real templates under new ids, each with a signature of its own. Their takes are left out, to spare the disk."""
    engine, rng = Engines()[DEFAULT], np.random.default_rng(first)
    heard = (
        [engine.describe(find_phrase(pcm(folder.path / take))) for take in takes] for takes in folder.takes.values()
    )
    templates = [engine.template(takes) for takes in itertools.islice(heard, 40)]
    width = len(engine.signature(templates[0]))
    for start in range(first, last, 1000):
        names = [uuid.uuid4().hex for _ in range(1000)]
        signatures = rng.normal(0, width**-0.5, (1000, width))
        rows = {
            tables.speakers: [
                {
                    "id": name,
                    "opted_out": False,
                    "failures": 0,
                    "engine": DEFAULT,
                    "revision": name,
                    "enrolled_at": time.time(),
                }
                for name in names
            ],
            tables.voices: [
                {"speaker": name, "template": store.templates.seal(name, template), "takes": b""}
                for name, template in zip(names, itertools.cycle(templates))
            ],
            tables.signatures: [
                {"speaker": name, "engine": DEFAULT, "model": engine.model, "sealed": store.signatures.seal(name, one)}
                for name, one in zip(names, signatures, strict=True)
            ],
        }
        with store.database.write(f"batch {start}") as connection:
            serial = count_up(connection, "signatures")
            for holder, made in rows.items():
                connection.execute(
                    holder.insert(), [row | {"serial": serial} for row in made] if holder is tables.signatures else made
                )


def population(work):
    folder, rows, enrolled = Folder.read(work / "test" / "quiet"), [], 0
    with (
        running() as cluster,
        closing(Store(cluster.settings)) as store,
        Client(cluster.workers["gateway"].url, KEY) as client,
    ):
        client.enroll("sought", TAKES)
        load(cluster, folder.path, 50, 10)
        for size in (1000, 100_000):
            populate(store, folder, enrolled, enrolled := size)
            with store.database.write("settle") as connection:
                connection.exec_driver_sql("ANALYZE; CHECKPOINT")
            searches = []
            while len(searches) < 101:
                began = time.perf_counter()
                with suppress(BusyError):  # the first search reads every signature, which puts the workers behind
                    assert client.identify(GENUINE).speaker == "sought"
                    searches.append(1000 * (time.perf_counter() - began))
            latency = load(cluster, folder.path, 20, 40)["latency_ms"]
            warm = np.percentile(searches[1:], [50, 99]).round(1)
            rows.append((size, latency["p50"], latency["p99"], round(searches[0]), *warm))
    table(
        "By the number enrolled (ms)",
        ("Enrolled", "Live p50", "Live p99", "First search", "Search p50", "Search p99"),
        rows,
    )


def soak(work):
    with running() as cluster:
        process, rows = start_load(cluster, work / "test" / "field", 40, 1200), []
        for minute in range(1, 21):
            time.sleep(60)
            if minute in (1, 2, 5, 10, 15, 20):
                sizes = (psutil.Process(cluster.workers[role].process.pid).memory_info().rss for role in PROCESSES)
                rows.append((minute, *(round(size / 1e6) for size in sizes)))
        found = json.loads(process.communicate()[0])
    facts = ", ".join(f"{name} {found[name]}" for name in ("calls", "scored_share", "refused", "lost", "duplicated"))
    table(f"Memory over a soak (MB): {facts}", ("Minute", *PROCESSES), rows)


if __name__ == "__main__":
    work = Path(sys.argv[1])
    render(work)
    parts = {part.__name__: part for part in (capacity, scaling, recovery, population, soak)}
    for name in sys.argv[2:] or list(parts)[:-1]:
        parts[name](work)
