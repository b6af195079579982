"""What the store tells of speakers, sessions, attempts and the audit trail."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Generic, Literal, TypeVar, overload

import msgspec

from sayso.schemas.claims import Purpose
from sayso.schemas.outcomes import Answer, Outcome

T = TypeVar("T")


class Page(msgspec.Struct, Generic[T], frozen=True):
    """Pass `next` as `after` to get the next page; it is null on the last."""

    items: list[T]
    next: str | None


class Speaker(msgspec.Struct, frozen=True):
    """`consent` is the bank's reference for the consent given at enrolment, and `phrase` its label for the phrase."""

    id: str
    status: Literal["enrolled", "locked", "opted_out", "expired"]
    engine: str | None
    enrolled_at: datetime | None
    accepted_at: datetime | None
    failures: int
    locked_until: datetime | None
    expires_at: datetime | None
    consent: str | None
    phrase: str | None


class Session(msgspec.Struct, frozen=True, kw_only=True):
    """One stream's worth of tries. `outcome` is null until it is over, and then that of its last answer.

    `token` opens the stream, once, and is shown only when the session is opened.
    """

    id: str
    token: str | None = None
    speaker: str
    call_id: str
    status: Literal["open", "streaming", "ended", "expired"]
    outcome: Outcome | None = None
    answers: list[Answer] = []
    expires_at: datetime


class AttemptRecord(msgspec.Struct, frozen=True, kw_only=True):
    """`answer` is null while the attempt is open. `genuine` is the feedback on it, if there has been any."""

    id: str
    purpose: Purpose
    speaker: str
    call_id: str
    actor: str
    opened_at: datetime
    latency_s: float | None
    answer: Answer | None
    genuine: bool | None


class AuditEntry(msgspec.Struct, frozen=True):
    number: int
    at: datetime
    actor: str
    action: str
    subject: str
    detail: str


class WatchEntry(msgspec.Struct, frozen=True):
    name: str
    added_at: datetime


class Role(StrEnum):
    VERIFY = "verify"
    ENROL = "enrol"
    READ_ONLY = "read-only"
    ADMIN = "admin"


class ApiKey(msgspec.Struct, frozen=True):
    name: str
    roles: tuple[Role, ...]
    created_at: datetime | None = None


class SigningKey(msgspec.Struct, frozen=True):
    """An Ed25519 public key, in base64, that checks the decisions whose header names this `id`."""

    id: str
    public_key: str


@overload
def moment(seconds: float) -> datetime: ...
@overload
def moment(seconds: None) -> None: ...
def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(round(seconds), UTC)
