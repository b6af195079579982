"""What is stored for a speaker."""

import msgspec

from sayso.schemas.arrays import Tensor
from sayso.schemas.codec import Codec
from sayso.schemas.speech import Utterance


class Template(msgspec.Struct, frozen=True):
    """One person saying one phrase, as made by version `model` of `engine`."""

    engine: str
    model: str
    arrays: dict[str, Tensor]


TEMPLATE: Codec[Template] = Codec("template", Template, version=1)

# The enrolment speech is kept beside the template, so that a new model never asks customers to enrol again.
TAKES: Codec[list[Utterance]] = Codec("set of takes", list[Utterance], version=1)
