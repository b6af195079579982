"""The faust apps: one for each role on Kafka, or one that holds all four with no broker."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

import faust

from sayso.agents import decision, features, scoring, topics, vad
from sayso.agents.faust_internals import BrokerlessApp, WorkerApp, is_polling
from sayso.agents.post import ChannelPost, Post, kafka_post
from sayso.agents.wiring import Wiring
from sayso.monitoring import metrics, probes
from sayso.schemas.errors import BadInputError, ServiceError
from sayso.settings import Settings
from sayso.store.keyring import Keyring
from sayso.store.store import Store

log = logging.getLogger(__name__)

ROLES = {"vad": vad.attach, "features": features.attach, "scoring": scoring.attach, "decision": decision.attach}
_WITH_DATABASE = ("scoring", "decision")


def _options(settings: Settings) -> dict[str, Any]:
    return {
        # Faust skips a value that its own serializer cannot read, in silence.
        "key_serializer": "raw",
        "value_serializer": "raw",
        "web_enabled": False,  # its server binds every interface, with no authentication
        "datadir": settings.state_folder() / "faust",
        "stream_wait_empty": False,  # the VAD agent holds events on purpose
        "stream_buffer_maxsize": 256,
        "loop": asyncio.get_running_loop(),
    }


def embedded(settings: Settings, store: Store) -> Wiring:
    app = BrokerlessApp(settings.namespace, **_options(settings))
    wiring = Wiring(app, settings, ChannelPost(app), store)
    for attach in ROLES.values():
        attach(wiring)
    return wiring


def worker(role: str, settings: Settings, post: Post, store: Store | None = None) -> Wiring:
    app = WorkerApp(
        topics.group(role, settings),
        broker=[f"kafka://{address}" for address in settings.brokers],
        broker_credentials=_credentials(topics.connection(settings)),
        broker_session_timeout=6,  # how long a dead worker's calls wait; the least that a broker allows by default
        broker_heartbeat_interval=0.5,
        broker_commit_interval=1,
        broker_check_crcs=False,  # every message is authenticated as it is opened
        consumer_auto_offset_reset="earliest",
        stream_recovery_delay=0,  # there are no tables to recover
        cython_optimizations=True,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        **_options(settings),
    )

    async def on_assigned(*_: object, **__: object) -> None:
        assigned = app.consumer.assignment()
        metrics.PARTITIONS.set(len(assigned))
        log.info("the %s worker holds %d partitions", role, len(assigned))

    async def on_revoked(*_: object, **__: object) -> None:
        metrics.PARTITIONS.set(0)

    app.on_partitions_assigned.connect(on_assigned)
    app.on_partitions_revoked.connect(on_revoked)
    ROLES[role](wiring := Wiring(app, settings, post, store))
    return wiring


def _credentials(options: dict[str, Any]) -> faust.SASLCredentials | faust.SSLCredentials | None:
    if options["security_protocol"].startswith("SASL"):
        return faust.SASLCredentials(
            username=options["sasl_plain_username"],
            password=options["sasl_plain_password"],
            mechanism=options["sasl_mechanism"],
            ssl_context=options["ssl_context"],
        )
    return faust.SSLCredentials(options["ssl_context"]) if options["ssl_context"] else None


async def run_worker(role: str, settings: Settings, metrics_ports: Sequence[int]) -> None:
    """Serve one role until cancelled."""
    if not settings.kafka:
        raise BadInputError(
            "a worker needs SAYSO_KAFKA; without a broker, the other commands run the agents themselves"
        )
    store = Store(settings) if role in _WITH_DATABASE else None
    ring = store.vault.ring if store else Keyring(settings, create=True)
    async with AsyncExitStack() as cleanup:
        wiring = worker(role, settings, await cleanup.enter_async_context(kafka_post(settings, ring)), store)

        async def readiness() -> str | None:
            return None if is_polling(wiring.app) else "not polling in its consumer group"

        await cleanup.enter_async_context(probes.serving(settings.metrics_host, metrics_ports, readiness))
        cleanup.push_async_callback(wiring.stop)
        await wiring.start()
        while not wiring.app.crashed:  # noqa: ASYNC110 - faust has no public event for a crash
            await asyncio.sleep(0.5)
        raise ServiceError(f"the {role} worker failed: {wiring.app.crash_reason!r}")
