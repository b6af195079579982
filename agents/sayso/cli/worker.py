"""`sayso worker`."""

import logging
from enum import StrEnum
from typing import Annotated

import typer

_FIRST_METRICS_PORT = 9471


class Role(StrEnum):
    VAD = "vad"
    FEATURES = "features"
    SCORING = "scoring"
    DECISION = "decision"


def worker(
    role: Role,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="By default 9471 to 9474 by role, or any free port if that is taken."),
    ] = None,
) -> None:
    """Run one agent on the Kafka cluster in SAYSO_KAFKA, until stopped."""
    import asyncio

    from sayso.agents.apps import run_worker
    from sayso.settings import Settings

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("sayso").setLevel(logging.INFO)
    settings = Settings()
    ports = (_FIRST_METRICS_PORT + list(Role).index(role), 0) if metrics_port is None else (metrics_port,)
    asyncio.run(run_worker(role, settings, ports))
