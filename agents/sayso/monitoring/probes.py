"""`/metrics`, `/healthz` and `/readyz`, the same on a worker and on the gateway."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from sayso.schemas.errors import BadInputError

log = logging.getLogger(__name__)

Readiness = Callable[[], Awaitable[str | None]]
"""Gives why the process cannot take calls, or None if it can."""


def routes(readiness: Readiness) -> list[web.RouteDef]:
    async def metrics(_: web.Request) -> web.Response:
        body = await asyncio.to_thread(generate_latest)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        fault = await readiness()
        return web.Response(text=f"{fault or 'ok'}\n", status=503 if fault else 200)

    return [web.get("/metrics", metrics), web.get("/healthz", alive), web.get("/readyz", ready)]


@asynccontextmanager
async def serving(host: str, ports: Sequence[int], readiness: Readiness) -> AsyncIterator[None]:
    """On the first of `ports` that is free; 0 is any port."""
    app = web.Application()
    app.add_routes(routes(readiness))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        for port in ports:
            try:
                await web.TCPSite(runner, host, port).start()
                break
            except OSError as error:
                if port == ports[-1]:
                    raise BadInputError(f"cannot serve metrics on {host}:{port} ({error.strerror})") from error
        log.info("metrics at http://%s:%d/metrics", host, runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()
