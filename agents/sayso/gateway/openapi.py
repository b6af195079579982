"""The OpenAPI document, made from the routes and the schemas that they decode and encode."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from types import NoneType
from typing import Any

import msgspec

from sayso.gateway import problems, uploads
from sayso.gateway.routing import Route
from sayso.schemas.api import Problem, Start, Stop, StreamEvent, Text
from sayso.schemas.outcomes import Answer
from sayso.schemas.records import Role

Json = dict[str, Any]

_ERRORS = (400, 401, 403, 429, 503)
_UPLOAD_ERRORS = (408, 409, 413, 422)
_FILE = {"type": "string", "format": "binary"}
_ABOUT = """Text-dependent speaker verification. Live audio goes to the WebSocket at `/v1/stream`, which takes `Start`,
binary audio and `Stop`, and sends `Listening`, `SpeechStart`, `SpeechEnd`, `Decided` and `Failed`."""


def document(routes: Sequence[Route]) -> Json:
    shapes = [Problem, Text, Answer, Start, Stop, StreamEvent]
    shapes += [shape for route in routes for shape in (route.body, route.result) if shape not in (None, NoneType)]
    found, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(shapes, found, strict=True))
    paths: Json = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    webhook = {
        "requestBody": _content("application/json", schemas[Answer]),
        "responses": {"200": {"description": "OK"}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Sayso", "version": version("sayso"), "description": _ABOUT},
        "paths": paths,
        "webhooks": {
            "answer": {"post": {"summary": "Each decision and enrolment, sent to SAYSO_WEBHOOK_URL", **webhook}}
        },
        "components": {"schemas": components, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}],
    }


def _operation(route: Route, schemas: dict[Any, Json]) -> Json:
    names = re.findall(r"\{(\w+)\}", route.path)
    parameters = [{"name": name, "in": "path", "required": True, "schema": schemas[Text]} for name in names]
    options = msgspec.json.schema_components([route.options])[1][route.options.__name__]["properties"]
    for name, schema in options.items():
        given = schema["anyOf"][0] if "anyOf" in schema else schema  # a query has no null; an option is left out
        parameters.append({"name": name, "in": "query", "schema": given, "description": given.get("description", "")})

    responses: Json = {"204": {"description": "Done"}}
    if route.result is not NoneType:
        responses = {str(route.status): {"description": "Done", **_content("application/json", schemas[route.result])}}
    for status in sorted({*_ERRORS, *route.errors, *(_UPLOAD_ERRORS if route.takes else ())}):
        responses[str(status)] = {
            "description": HTTPStatus(status).phrase,
            **_content(problems.MEDIA_TYPE, schemas[Problem]),
        }

    operation = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__,
        "description": f"Roles: {', '.join(dict.fromkeys([*route.roles, Role.ADMIN]))}.",
        "parameters": parameters,
        "responses": responses,
    }
    if route.body:
        operation["requestBody"] = {"required": True, **_content("application/json", schemas[route.body])}
    elif route.takes:
        about = "A repeated request with the same key gets the first answer, and is not a second attempt."
        parameters.append({"name": "Idempotency-Key", "in": "header", "schema": schemas[Text], "description": about})
        operation["requestBody"] = {"required": True, "content": _audio(route.takes)}
    return operation


def _audio(takes: int) -> Json:
    parts = _FILE if takes == 1 else {"type": "array", "items": _FILE, "minItems": 1, "maxItems": takes}
    form = {"type": "object", "properties": {"audio": parts}, "required": ["audio"], "additionalProperties": False}
    bodies = ("application/octet-stream", *uploads.HEADERLESS_TYPES) if takes == 1 else ()
    return {**{kind: {"schema": _FILE} for kind in bodies}, "multipart/form-data": {"schema": form}}


def _content(media_type: str, schema: Json) -> Json:
    return {"content": {media_type: {"schema": schema}}}
