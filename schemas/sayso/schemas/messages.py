"""What travels on each topic. Every message is keyed by its attempt's id."""

from typing import Annotated

import msgspec

from sayso.schemas.arrays import Tensor
from sayso.schemas.codec import Codec
from sayso.schemas.outcomes import Answer, Reason, TakeProblem
from sayso.schemas.speech import Evidence, Speech, Utterance

MIN_TAKES, MAX_TAKES = 3, 10


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """One try at verification, or one enrolment. Times are Unix seconds.

    `revision` names the template to score against, and is None for an enrolment.
    """

    id: str
    speaker: str
    call_id: str
    engine: str
    revision: str | None
    takes: Annotated[int, msgspec.Meta(ge=1, le=MAX_TAKES)]
    deadline: float

    @property
    def enrolling(self) -> bool:
        return self.revision is None


class Message(msgspec.Struct, frozen=True, tag=True):
    """`heard_at` is when the newest audio behind this message was sent; latency is counted from there."""

    attempt: Attempt
    heard_at: float

    def refused(self, reason: Reason, problems: tuple[TakeProblem, ...] = ()) -> "Refused":
        """What to pass on in this message's place."""
        return Refused(self.attempt, self.heard_at, reason, problems)


class Chunk(Message, frozen=True):
    """Audio. `sequence` counts from 0 through all the takes of an attempt."""

    sequence: int
    pcm: Tensor
    ends_take: bool

    def __post_init__(self) -> None:
        if self.pcm.dtype != "<i2" or len(self.pcm.shape) != 1:
            raise ValueError("audio must be a row of 16-bit samples")


class Refused(Message, frozen=True):
    """Any stage may end an attempt. The later ones pass this on, and the decision agent stores it."""

    reason: Reason
    problems: tuple[TakeProblem, ...] = ()


class Utterances(Message, frozen=True):
    """Each take's phrase, or why it has none."""

    takes: list[Utterance | Reason]


class Features(Message, frozen=True):
    takes: list[Speech | Reason]


class Scored(Message, frozen=True):
    """`successor` is a sealed template that has learnt from this call, to be stored if the call is accepted."""

    evidence: Evidence
    successor: bytes | None = None


class Enrolled(Message, frozen=True):
    """A sealed template and the sealed takes that it was made from."""

    template: bytes
    takes: bytes


class DeadLetter(msgspec.Struct, frozen=True):
    """Where an undecodable message lies. Its bytes stay there, since they may be somebody's voice."""

    topic: str
    partition: int | None
    offset: int | None
    size: int
    error: str


AUDIO: Codec[Chunk] = Codec("audio message", Chunk, version=1)
UTTERANCES: Codec[Utterances | Refused] = Codec("utterances message", Utterances | Refused, version=1)
FEATURES: Codec[Features | Refused] = Codec("features message", Features | Refused, version=1)
SCORES: Codec[Scored | Enrolled | Refused] = Codec("scores message", Scored | Enrolled | Refused, version=1)
DECISIONS: Codec[Answer] = Codec("decision", Answer, version=1)
DEAD_LETTERS: Codec[DeadLetter] = Codec("dead letter", DeadLetter, version=1)
