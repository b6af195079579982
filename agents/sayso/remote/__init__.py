"""The typed client of a gateway, over HTTP and WebSocket. It needs no database, broker or model. See docs/python.md."""

from sayso.remote.asynchronous import AsyncClient
from sayso.remote.blocking import Client
from sayso.remote.signatures import read_decision
from sayso.remote.streams import Stream
from sayso.schemas.errors import BadInputError, BusyError, DeniedError, NotFoundError, SaysoError, ServiceError
from sayso.schemas.factors import Factor

__all__ = [
    "AsyncClient",
    "BadInputError",
    "BusyError",
    "Client",
    "DeniedError",
    "Factor",
    "NotFoundError",
    "SaysoError",
    "ServiceError",
    "Stream",
    "read_decision",
]
