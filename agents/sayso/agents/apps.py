"""The faust apps: one for each role on Kafka, or one that holds all four with no broker."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from typing import Any

import faust

from sayso.agents import decision, features, scoring, topics, vad
from sayso.agents.faust_internals import BrokerlessApp, shorten_fetch_wait
from sayso.agents.wiring import Wiring
from sayso.monitoring import metrics
from sayso.schemas.errors import BadInputError, ServiceError
from sayso.settings import Settings
from sayso.store.store import Store

log = logging.getLogger(__name__)

ROLES = {"vad": vad.attach, "features": features.attach, "scoring": scoring.attach, "decision": decision.attach}


def _options(settings: Settings) -> dict[str, Any]:
    return {
        # Faust skips a value that its own serializer cannot read, in silence.
        "key_serializer": "raw",
        "value_serializer": "raw",
        "web_enabled": False,  # its server binds every interface, with no authentication
        "datadir": settings.state_folder() / "faust",
        "stream_wait_empty": False,  # the VAD agent holds events on purpose
        "loop": asyncio.get_running_loop(),
    }


def embedded(settings: Settings, store: Store) -> Wiring:
    wiring = Wiring(BrokerlessApp(settings.namespace, **_options(settings)), settings, store)
    for attach in ROLES.values():
        attach(wiring)
    return wiring


def worker(role: str, settings: Settings) -> faust.App:
    app = faust.App(
        f"{settings.namespace}.{role}",
        broker=[f"kafka://{address}" for address in settings.brokers],
        broker_session_timeout=6,  # how long a dead worker's calls wait; the least that a broker allows by default
        broker_heartbeat_interval=1,
        broker_commit_interval=1,
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=topics.MAX_MESSAGE_BYTES,
        producer_max_request_size=topics.MAX_MESSAGE_BYTES,
        stream_recovery_delay=0,  # there are no tables to recover
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        **_options(settings),
    )

    async def on_assigned(*_: object, **__: object) -> None:
        assigned = app.consumer.assignment()
        shorten_fetch_wait(app)
        metrics.PARTITIONS.set(len(assigned))
        log.info("the %s worker holds %d partitions", role, len(assigned))

    async def on_revoked(*_: object, **__: object) -> None:
        metrics.PARTITIONS.set(0)

    app.on_partitions_assigned.connect(on_assigned)
    app.on_partitions_revoked.connect(on_revoked)
    ROLES[role](Wiring(app, settings))
    return app


async def run_worker(role: str, settings: Settings, metrics_ports: Sequence[int]) -> None:
    """Serve one role until SIGINT or SIGTERM."""
    if not settings.kafka:
        raise BadInputError(
            "a worker needs SAYSO_KAFKA; without a broker, the other commands run the agents themselves"
        )
    await topics.create_missing(settings)
    app, stop = worker(role, settings), asyncio.Event()
    metrics.export(settings.metrics_host, *metrics_ports)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async def serve() -> None:
        await app.start()
        while not app.crashed:  # noqa: ASYNC110 - faust has no public event for a crash
            await asyncio.sleep(0.5)

    tasks = [asyncio.create_task(serve()), asyncio.create_task(stop.wait())]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    failure, _ = await asyncio.gather(*tasks, return_exceptions=True)
    await app.stop()
    if not stop.is_set():
        raise ServiceError(f"the {role} worker failed: {failure or app.crash_reason!r}")
