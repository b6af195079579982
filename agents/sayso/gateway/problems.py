"""Errors as RFC 9457 problem details."""

import logging
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from sayso.audio.pcm import TooLongError
from sayso.monitoring import metrics
from sayso.schemas.api import STATUSES, Problem
from sayso.schemas.errors import BusyError, SaysoError, ServiceError
from sayso.schemas.outcomes import Enrolment

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def problem(status: int, detail: str, enrolment: Enrolment | None = None) -> Problem:
    printable = detail.encode(errors="replace").decode()  # it may quote the request
    return Problem(
        type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=printable, enrolment=enrolment
    )


def problem_of(error: Exception) -> Problem:
    """Where our own services are is for the log, and not for the client."""
    match error:
        case web.HTTPException():
            return problem(error.status, error.text or error.reason)
        case TooLongError():
            return problem(413, str(error))
        case ServiceError() if not isinstance(error, BusyError):
            log.error("%s", error)
            return problem(503, "the database or the broker cannot be reached; try again shortly")
        case SaysoError() if kind := next((kind for kind in type(error).__mro__ if kind in STATUSES), None):
            return problem(STATUSES[kind], str(error))
    log.error("a request failed", exc_info=error)
    return problem(500, "the gateway failed; its log has the cause")


def respond(found: Problem) -> web.Response:
    body, headers = msgspec.json.encode(found), _HEADERS.get(found.status)
    return web.Response(body=body, status=found.status, content_type=MEDIA_TYPE, headers=headers)


@web.middleware
async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await handler(request)
    except web.HTTPRedirection:
        raise
    except Exception as error:
        response = respond(problem_of(error))
        if isinstance(error, web.HTTPMethodNotAllowed):
            response.headers["Allow"] = error.headers["Allow"]
    resource = request.match_info.route.resource
    metrics.REQUESTS.labels(resource.canonical if resource else "none", response.status).inc()
    return response
