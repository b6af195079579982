"""The Python API: enrol and verify through the agents, embedded or on Kafka. See docs/python.md."""

from sayso.client.asynchronous import AsyncSayso, Audio
from sayso.client.blocking import Sayso
from sayso.schemas.errors import BadInputError, SaysoError, ServiceError
from sayso.schemas.factors import Factor
from sayso.schemas.outcomes import Decision, Enrolment, Identification, Outcome, Reason
from sayso.settings import Settings

__all__ = [
    "AsyncSayso",
    "Audio",
    "BadInputError",
    "Decision",
    "Enrolment",
    "Factor",
    "Identification",
    "Outcome",
    "Reason",
    "Sayso",
    "SaysoError",
    "ServiceError",
    "Settings",
]
