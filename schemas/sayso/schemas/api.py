"""The gateway's queries, bodies, stream messages and errors. An unknown option is refused, never passed over."""

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from sayso.schemas import errors
from sayso.schemas.claims import LONGEST_ID, MOST_FACTORS
from sayso.schemas.factors import FACTOR_TEXT
from sayso.schemas.messages import MAX_TAKES, Alignment
from sayso.schemas.outcomes import Answer, Decision, Enrolment, Outcome

Text = Annotated[str, Meta(min_length=1, max_length=LONGEST_ID)]
CallId = Annotated[Text, Meta(description="Tries with one call id add up their evidence; takes with one go together.")]
EngineName = Annotated[Text, Meta(description="By default the speaker's own engine, or else `default`.")]
Channel = Annotated[int, Meta(ge=1, le=8, description="The caller's channel in a stereo file; 1 is the left.")]
Factors = Annotated[
    list[Annotated[str, Meta(pattern=FACTOR_TEXT)]],
    Meta(max_length=MOST_FACTORS, description="Another factor's result: `pin:pass`, `pin:fail`, `finger:pass:3.2`."),
]
Explain = Annotated[bool, Meta(description="Add the alignment of the call with the template.")]
Encoding = Literal["mulaw", "alaw", "pcm16"]


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class FileOptions(Options, frozen=True, kw_only=True):
    channel: Channel | None = None


class IdentifyOptions(FileOptions, frozen=True, kw_only=True):
    engine: EngineName | None = None


class VerifyOptions(IdentifyOptions, frozen=True, kw_only=True):
    call_id: CallId | None = None
    factor: Factors = []
    explain: Explain = False


class _Enrolling(Options, frozen=True, kw_only=True):
    engine: EngineName | None = None
    call_id: CallId | None = None
    replace: Annotated[bool, Meta(description="Replace an earlier enrolment.")] = False
    consent: Annotated[Text, Meta(description="Your reference for the customer's consent.")] | None = None
    phrase: Annotated[Text, Meta(description="A label shared by all who say this phrase.")] | None = None


class EnrolOptions(_Enrolling, frozen=True, kw_only=True):
    channel: Channel | None = None


class SessionOptions(_Enrolling, frozen=True, kw_only=True):
    purpose: Literal["verify", "enrol"] = "verify"
    tries: Annotated[int, Meta(ge=1, le=MAX_TAKES, description="By default 3 to verify and 10 to enrol.")] | None = None
    factor: Factors = []


class WaitOptions(Options, frozen=True, kw_only=True):
    wait: Annotated[float, Meta(ge=0, le=60, description="Seconds to wait for the session to be over.")] = 0


class PageOptions(Options, frozen=True, kw_only=True):
    after: Annotated[Text, Meta(description="The `next` of the page before.")] | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class HistoryOptions(PageOptions, frozen=True, kw_only=True):
    speaker: Text | None = None


class OverviewOptions(Options, frozen=True, kw_only=True):
    window_s: Annotated[int, Meta(ge=60, le=86_400)] = 300


class Feedback(Options, frozen=True, kw_only=True):
    """Whether the caller turned out to be the customer."""

    genuine: bool


class Explained(Decision, frozen=True, kw_only=True, tag="decision"):
    """The verdict on one attempt at verification. `alignment` is there only when it was asked for."""

    alignment: Alignment | UnsetType = UNSET


class Problem(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An error, as RFC 9457 has it. A refused enrolment carries its answer."""

    type: str
    title: str
    status: int
    detail: str
    enrolment: Enrolment | None = None


STATUSES: dict[type, int] = {
    errors.BadInputError: 400,
    errors.DeniedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooFastError: 429,
    errors.BusyError: 503,
}


def error_of(problem: Problem) -> errors.SaysoError:
    other = errors.BadInputError if problem.status < 500 else errors.ServiceError
    kind: type[errors.SaysoError] = next((kind for kind, code in STATUSES.items() if code == problem.status), other)
    return kind(problem.detail)


class Start(SessionOptions, frozen=True, kw_only=True):
    """A stream's first message: a session's `token`, or a `speaker` and its options with an API key."""

    token: str | None = None
    key: str | None = None
    speaker: Text | None = None
    explain: Explain = False
    encoding: Encoding = "mulaw"
    rate: Annotated[int, Meta(ge=8000, le=192_000)] = 8000


class Stop(Options, frozen=True, kw_only=True):
    """There is no more audio; judge what there is."""

    event: Literal["stop"]


class Event(msgspec.Struct, frozen=True, tag_field="event"):
    """Times are seconds of audio from the start of the stream."""


class Listening(Event, frozen=True, tag="listening"):
    """A try has begun. Audio sent before this is kept, so there is no need to wait for it."""

    number: int


class SpeechStart(Event, frozen=True, tag="speech_start"):
    at_s: float


class SpeechEnd(Event, frozen=True, tag="speech_end"):
    at_s: float


class Decided(Event, frozen=True, tag="decision", omit_defaults=True):
    """After a `final` one the stream closes. A stream opened with a token is never told the `answer`.

    `alignment` is there only when `Start` asked for it, and something was compared.
    """

    outcome: Outcome
    final: bool
    takes_needed: int | None = None
    answer: Answer | None = None
    alignment: Alignment | None = None


class Failed(Event, frozen=True, tag="error"):
    problem: Problem


StreamEvent = Listening | SpeechStart | SpeechEnd | Decided | Failed
