"""The Python API: enrol and verify through the agents, embedded or on Kafka. See docs/python.md."""

from sayso.client.asynchronous import AsyncSayso, Audio
from sayso.client.blocking import Sayso
from sayso.schemas.errors import BadInputError, SaysoError, ServiceError
from sayso.schemas.outcomes import Decision, Enrolment, Outcome, Reason
from sayso.settings import Settings

__all__ = [
    "AsyncSayso",
    "Audio",
    "BadInputError",
    "Decision",
    "Enrolment",
    "Outcome",
    "Reason",
    "Sayso",
    "SaysoError",
    "ServiceError",
    "Settings",
]
