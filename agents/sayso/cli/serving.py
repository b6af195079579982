"""`sayso serve`, `sayso gateway` and `sayso worker`."""

import sys
from collections.abc import Callable, Coroutine
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso.schemas.errors import BadInputError

if TYPE_CHECKING:
    from sayso.settings import Settings

FIRST_METRICS_PORT = 9471

Host = Annotated[str | None, typer.Option(help="Where to listen; by default SAYSO_HOST, or loopback.")]
Port = Annotated[int | None, typer.Option(help="By default SAYSO_PORT, or 8470.")]
AudioSocketPort = Annotated[int | None, typer.Option(help="Also take Asterisk's AudioSocket, on this port.")]


class Role(StrEnum):
    VAD = "vad"
    FEATURES = "features"
    SCORING = "scoring"
    DECISION = "decision"


def serve(host: Host = None, port: Port = None, audiosocket_port: AudioSocketPort = None) -> None:
    """Run the API and all four agents in this process, with no broker."""
    _run(_gateway, host=host, port=port, audiosocket_port=audiosocket_port, brokerless=True)


def gateway(host: Host = None, port: Port = None, audiosocket_port: AudioSocketPort = None) -> None:
    """Run the API in front of the workers on SAYSO_KAFKA. Start as many as you need."""

    async def on_kafka(settings: "Settings") -> None:
        if not settings.kafka:
            raise BadInputError("a gateway needs SAYSO_KAFKA; `sayso serve` is the same API without a broker")
        await _gateway(settings)

    _run(on_kafka, host=host, port=port, audiosocket_port=audiosocket_port)


def worker(
    role: Role,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="By default 9471 to 9474 by role, or any free port if that is taken."),
    ] = None,
) -> None:
    """Run one agent on the Kafka cluster in SAYSO_KAFKA, until stopped."""
    from sayso.agents.apps import run_worker

    ports = (FIRST_METRICS_PORT + list(Role).index(role), 0) if metrics_port is None else (metrics_port,)
    _run(lambda settings: run_worker(role, settings, ports))


async def _gateway(settings: "Settings") -> None:
    import asyncio

    from sayso.gateway.server import running

    async with running(settings) as started:
        store = started.service.pipeline.store
        # A cluster's output goes to a log store, which is no place for a key.
        if not settings.api_key and not settings.kafka and (key := store.api_keys.create_first()):
            print(f"The first API key, shown only this once:\n\n    export SAYSO_API_KEY={key}\n")
        elif not settings.api_key and not store.api_keys.by_hash():
            print("There is no API key yet; make one with `sayso api-keys create`.")
        if started.audiosocket_port:
            print(f"AudioSocket is on port {started.audiosocket_port}.")
        print(f"Sayso is at {started.url}, and its console at {started.url}/console/", flush=True)
        await asyncio.Event().wait()


def _run(service: Callable[["Settings"], Coroutine[Any, Any, None]], brokerless: bool = False, **given: object) -> None:
    """Until SIGINT or SIGTERM."""
    import asyncio
    import gc
    import signal
    from contextlib import suppress

    import uvloop

    from sayso.monitoring import logs
    from sayso.settings import Settings

    chosen = {name: value for name, value in given.items() if value is not None}
    settings = Settings(**chosen, **({"kafka": None} if brokerless else {}))
    logs.start(settings.log_level)
    sys.setswitchinterval(0.001)  # a busy thread must not keep the event loop waiting for 5 ms

    async def until_signalled() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(service(settings))
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, task.cancel)
        # The libraries' objects never go, and looking through them all would stall every call for 100 ms.
        loop.call_later(10, gc.freeze)
        with suppress(asyncio.CancelledError):
            await task

    gc.freeze()
    gc.set_threshold(10_000)  # short pauses
    uvloop.run(until_signalled())
