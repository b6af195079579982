"""A REST route is declared once. Its key check, its decoding and its OpenAPI entry all follow from that."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import msgspec
from aiohttp import web

from sayso.client.pipeline import Pipeline
from sayso.gateway import problems, uploads
from sayso.gateway.door import Door
from sayso.schemas.api import Options, Problem
from sayso.schemas.arrays import Ints
from sayso.schemas.claims import Claim
from sayso.schemas.errors import BadInputError
from sayso.schemas.messages import Answered
from sayso.schemas.records import ApiKey, Role
from sayso.store.store import Store

Query = TypeVar("Query", bound=Options)
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

_JSON_BYTES = 4096
_REPEATED = "factor"


@dataclass(frozen=True)
class Service:
    """What the handlers of one gateway share. `lag` is the latest figure for each stage."""

    pipeline: Pipeline
    door: Door
    lag: dict[str, int]


SERVICE = web.AppKey("service", Service)


@dataclass(frozen=True)
class Call(Generic[Query]):
    request: web.Request
    key: ApiKey
    options: Query

    @property
    def service(self) -> Service:
        return self.request.app[SERVICE]

    @property
    def store(self) -> Store:
        return self.service.pipeline.store

    @property
    def id(self) -> str:
        return self.request.match_info["id"]

    async def attempt(self, claim: Claim, channel: int | None, most_takes: int = 1) -> Answered:
        """Send this request's audio through the pipeline."""
        pipeline, request = self.service.pipeline, self.request
        limit = pipeline.settings.max_body_mb << 20
        with self.service.door.call(uploads.expected_size(request, limit)):
            files = await uploads.read_files(request, limit, most_takes)

            def decode() -> list[Ints]:
                return [file.samples(channel) for file in files]

            origin = {"actor": self.key.name, "request_id": request.headers.get("Idempotency-Key")}
            return await pipeline.recorded(msgspec.structs.replace(claim, takes=len(files), **origin), decode)


@dataclass(frozen=True)
class Route:
    """`takes` is how many audio files the body may hold. `errors` are the statuses beyond those of every route."""

    method: str
    path: str
    roles: Sequence[Role]
    handler: Callable[..., Awaitable[Any]]
    options: type[Options]
    body: type | None
    result: Any
    status: int
    takes: int
    errors: Sequence[int]

    async def serve(self, request: web.Request) -> web.Response:
        key = await request.app[SERVICE].door.admit(bearer(request), self.roles)
        arguments: list[object] = [Call(request, key, _options(request, self.options))]
        try:
            if self.body:
                arguments.append(msgspec.json.decode(await uploads.read_body(request, _JSON_BYTES), type=self.body))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadInputError(f"the body: {error}") from None
        result = await self.handler(*arguments)
        if isinstance(result, Problem):
            return problems.respond(result)
        if result is None:
            return web.Response(status=204)
        return web.Response(body=msgspec.json.encode(result), status=self.status, content_type="application/json")

    @property
    def definition(self) -> web.RouteDef:
        # aiohttp's own pattern refuses an id with a brace in it.
        return web.route(self.method, re.sub(r"\{(\w+)\}", r"{\1:[^/]+}", self.path), self.serve)


class Routes(list[Route]):
    def add(
        self, method: str, path: str, *roles: Role, status: int = 200, takes: int = 0, errors: Sequence[int] = ()
    ) -> Callable[[Handler], Handler]:
        """A handler takes `call`, and perhaps a JSON `body`. Its annotations give the schemas."""

        def register(handler: Handler) -> Handler:
            hints = get_type_hints(handler)
            (options,) = get_args(hints["call"])
            returned = hints["return"]
            result = get_args(returned)[0] if Problem in get_args(returned) else returned
            self.append(Route(method, path, roles, handler, options, hints.get("body"), result, status, takes, errors))
            return handler

        return register


def bearer(request: web.Request) -> str | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def _options(request: web.Request, shape: type[Query]) -> Query:
    given: dict[str, object] = {}
    for name in request.query:
        values = request.query.getall(name)
        if len(values) > 1 and name != _REPEATED:
            raise BadInputError(f"the query gives {name} twice")
        given[name] = values if name == _REPEATED else values[0]
    try:
        return msgspec.convert(given, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInputError(f"the query: {error}") from None
