"""What travels on each topic. Every message is keyed by its attempt's id."""

import time
from typing import Annotated, Literal

import msgspec

from sayso.schemas.arrays import Tensor
from sayso.schemas.claims import Purpose
from sayso.schemas.codec import Codec
from sayso.schemas.outcomes import Answer, Reason, TakeProblem
from sayso.schemas.speech import Evidence, Speech, Utterance

MIN_TAKES, MAX_TAKES = 3, 10
SIGNATURE_HEADER = "sayso-signature"  # on each record of the decisions topic

Alignment = list[tuple[float, float]]
"""Seconds into the call's speech, against seconds into the template."""


class Attempt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One try, enrolment or search. Times are Unix seconds.

    `revision` names the template to score against, and `watchlist` the version of the list to check; 0 is no list.
    A live attempt waits `no_input_s` for speech. Replies go to the partition `reply`.
    """

    id: str
    purpose: Purpose
    speaker: str
    call_id: str
    engine: str
    takes: Annotated[int, msgspec.Meta(ge=1, le=MAX_TAKES)]
    deadline: float
    patience_s: float
    revision: str = ""
    phrase: str | None = None
    watchlist: int = 0
    no_input_s: float | None = None
    explain: bool = False
    reply: int = 0


class Message(msgspec.Struct, frozen=True, tag=True):
    """`heard_at` is when the newest audio behind this message was sent; latency is counted from there."""

    attempt: Attempt
    heard_at: float

    @property
    def overdue(self) -> bool:
        """Whether the caller has stopped waiting."""
        return time.time() > min(self.attempt.deadline, self.heard_at + self.attempt.patience_s)

    def refused(self, reason: Reason, problems: tuple[TakeProblem, ...] = (), listed: str | None = None) -> "Refused":
        """What to pass on in this message's place."""
        return Refused(self.attempt, self.heard_at, reason, problems, listed)


class Chunk(Message, frozen=True):
    """Audio. `sequence` counts from 0 through all the takes of an attempt."""

    sequence: int
    pcm: Tensor
    ends_take: bool
    hung_up: bool = False

    def __post_init__(self) -> None:
        if self.pcm.dtype != "<i2" or len(self.pcm.shape) != 1:
            raise ValueError("audio must be a row of 16-bit samples")


class Refused(Message, frozen=True):
    """Any stage may end an attempt. The later ones pass this on, and the decision agent stores it.

    Here and below, `listed` names the watchlist's entry that the voice matched.
    """

    reason: Reason
    problems: tuple[TakeProblem, ...] = ()
    listed: str | None = None


class Utterances(Message, frozen=True):
    """Each take's phrase, or why it has none."""

    takes: list[Utterance | Reason]


class Features(Message, frozen=True):
    """The watchlist is always the default engine's, so with any other, `screening` holds that engine's features."""

    takes: list[Speech | Reason]
    screening: list[Speech | Reason] | None = None
    imprint: bytes | None = None


Method = Literal["same_phrase", "voice_only"]


class Shadow(msgspec.Struct, frozen=True, array_like=True):
    """The call against somebody else's template. `score` is None unless the calibrated threshold lets it in.

    `own` is the same kind of score against the caller's own template.
    """

    other: str
    method: Method
    score: float | None
    own: float


class Scored(Message, frozen=True):
    """`successor` is a sealed template that has learnt from this call, to be stored if the call is accepted."""

    evidence: Evidence
    imprint: bytes | None = None
    listed: str | None = None
    successor: bytes | None = None
    shadows: tuple[Shadow, ...] = ()
    alignment: Alignment | None = None


class Matched(Message, frozen=True):
    """A search's shortlist, by speaker, out of so many `enrolled`."""

    evidence: dict[str, Evidence]
    enrolled: int
    imprint: bytes | None = None


class Enrolled(Message, frozen=True):
    """A sealed template of version `model`, the sealed takes that it was made from, and its sealed signature."""

    template: bytes
    takes: bytes
    signature: bytes
    model: str


class Drafted(Message, frozen=True):
    """Too few good takes so far. `take` is this one, sealed, if it is good; `dropped` are earlier ones found odd."""

    take: bytes | None
    dropped: tuple[str, ...] = ()
    problems: tuple[TakeProblem, ...] = ()


Result = Scored | Matched | Enrolled | Drafted | Refused


class Heard(msgspec.Struct, frozen=True, tag=True):
    """The endpointer's news of a live attempt, in samples from the attempt's start.

    If no more speech comes, the sample `due` will end the phrase. Once it has ended, a next try starts at `rest`.
    """

    attempt_id: str
    heard_at: float
    start: int | None = None
    due: int | None = None
    end: int | None = None
    rest: int | None = None


class Answered(msgspec.Struct, frozen=True, tag=True):
    answer: Answer
    heard_at: float
    alignment: Alignment | None = None

    @property
    def attempt_id(self) -> str:
        return self.answer.attempt_id


Reply = Heard | Answered


class DeadLetter(msgspec.Struct, frozen=True):
    """Where an undecodable message lies. Its bytes stay there, since they may be somebody's voice."""

    topic: str
    partition: int | None
    offset: int | None
    size: int
    error: str


AUDIO: Codec[Chunk] = Codec("audio message", Chunk, version=2)
UTTERANCES: Codec[Utterances | Refused] = Codec("utterances message", Utterances | Refused, version=2)
FEATURES: Codec[Features | Refused] = Codec("features message", Features | Refused, version=2)
SCORES: Codec[Result] = Codec("scores message", Result, version=2)
REPLIES: Codec[Reply] = Codec("reply", Reply, version=1)
DECISIONS: Codec[Answer] = Codec("decision", Answer, version=1)
DEAD_LETTERS: Codec[DeadLetter] = Codec("dead letter", DeadLetter, version=1)
