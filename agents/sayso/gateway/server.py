"""One gateway: its listeners, its readiness, and stopping without cutting a call."""

import asyncio
import ipaddress
import logging
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from aiohttp import web

from sayso.client.pipeline import Pipeline
from sayso.gateway import api, audiosocket, openapi, problems, twilio, websocket
from sayso.gateway.door import Door
from sayso.gateway.routing import SERVICE, Service
from sayso.monitoring import metrics, probes
from sayso.schemas.errors import BadInputError, ServiceError
from sayso.settings import Settings

log = logging.getLogger(__name__)

_CONSOLE = Path(__file__).with_name("console")
_CHECK_S = 3
_DRAIN_S = 25
_BACKLOG = 1024
_SHORTEST_PUBLIC_KEY = 20
_SAFE_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
}


class Gateway(NamedTuple):
    service: Service
    url: str
    audiosocket_port: int | None


class _Health:
    """Checked on a timer, so that a probe costs nothing and cannot hang."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._fault: str | None = None

    async def readiness(self) -> str | None:
        return "stopping" if self._service.door.closing else self._fault

    async def watch(self) -> None:
        pipeline = self._service.pipeline

        def ping() -> None:
            with pipeline.store.database.read() as connection:
                connection.execute(sa.select(1))

        while True:
            try:
                await asyncio.to_thread(ping)
                self._service.lag.update(await pipeline.link.lag())
                self._fault = None
            except Exception as error:
                log.warning("not ready: %s", error, exc_info=not isinstance(error, ServiceError))
                self._fault = "the database or the broker cannot be reached"
            for stage, waiting in self._service.lag.items():
                metrics.CONSUMER_LAG.labels(stage).set(waiting)
            await asyncio.sleep(_CHECK_S)


def _application(service: Service, health: _Health) -> web.Application:
    document = msgspec.json.encode(openapi.document(api.routes))

    async def describe(_: web.Request) -> web.Response:
        return web.Response(body=document, content_type="application/json")

    async def to_console(_: web.Request) -> web.Response:
        raise web.HTTPFound("console/")

    async def console(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_CONSOLE / "index.html")

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_SAFE_HEADERS)

    app = web.Application(middlewares=[problems.middleware])
    app[SERVICE] = service
    app.on_response_prepare.append(add_headers)
    app.add_routes(route.definition for route in api.routes)
    app.add_routes([web.get("/v1/stream", websocket.stream), web.get(twilio.PATH, twilio.stream)])
    app.add_routes([*probes.routes(health.readiness), web.get("/openapi.json", describe)])
    app.add_routes([web.get("/", to_console), web.get("/console", to_console), web.get("/console/", console)])
    app.add_routes([web.static("/console/", _CONSOLE)])
    return app


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Gateway]:
    tls = _tls(settings)
    _check_exposure(settings)
    async with AsyncExitStack() as cleanup:
        pipeline = await cleanup.enter_async_context(Pipeline(settings))
        service = Service(pipeline, Door(pipeline), {})
        health = _Health(service)
        runner = web.AppRunner(_application(service, health), access_log=None, shutdown_timeout=1)
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        cleanup.callback(asyncio.create_task(health.watch()).cancel)
        port = settings.audiosocket_port
        try:
            await web.TCPSite(runner, settings.host, settings.port, ssl_context=tls, backlog=_BACKLOG).start()
            if port is not None:
                serve = partial(audiosocket.serve, service)
                listener = await asyncio.start_server(serve, settings.host, port, backlog=_BACKLOG)
                cleanup.callback(listener.close)
                port = listener.sockets[0].getsockname()[1]
        except OSError as error:
            raise BadInputError(f"cannot listen on {settings.host}: {error.strerror}") from error
        cleanup.push_async_callback(_drain, service.door)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield Gateway(service, f"{'https' if tls else 'http'}://{host}:{runner.addresses[0][1]}", port)


async def _drain(door: Door) -> None:
    door.closing, deadline = True, time.monotonic() + _DRAIN_S
    while door.calls and time.monotonic() < deadline:  # noqa: ASYNC110 - it happens once
        await asyncio.sleep(0.05)


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.tls_cert or settings.tls_key):
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert or "", settings.tls_key)
    except OSError as error:
        raise BadInputError(f"SAYSO_TLS_CERT and SAYSO_TLS_KEY cannot be used: {error}") from error
    return context


def _check_exposure(settings: Settings) -> None:
    try:
        if settings.host == "localhost" or ipaddress.ip_address(settings.host).is_loopback:
            return
    except ValueError:
        pass  # a host's name
    if settings.api_key and len(settings.api_key) < _SHORTEST_PUBLIC_KEY:
        raise BadInputError(f"beyond loopback, SAYSO_API_KEY must have {_SHORTEST_PUBLIC_KEY} characters or more")
    if not settings.tls_cert:
        log.warning("listening on %s without TLS; put a proxy in front, or set SAYSO_TLS_CERT", settings.host)
