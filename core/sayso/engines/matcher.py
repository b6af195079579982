"""What an engine needs from its features and matchers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from sayso.engines.gallery import Gallery
from sayso.schemas.arrays import Floats, Tensor
from sayso.schemas.speech import Utterance

Arrays = dict[str, NDArray[Any]]
Reference = TypeVar("Reference")


class Terms(NamedTuple):
    """The terms of each part of a `Calibration`."""

    voice: tuple[str, ...]
    phrase: tuple[str, ...]
    blame: tuple[str, ...]


class Matcher(Protocol[Reference]):
    @property
    def name(self) -> str: ...

    @property
    def model(self) -> str:
        """Changes with anything that changes the features or the template."""

    @property
    def terms(self) -> Terms: ...

    @property
    def shortlist_size(self) -> int: ...

    def features(self, utterance: Utterance) -> Arrays: ...

    def enrol(self, takes: Sequence[Arrays]) -> dict[str, Tensor]: ...

    def load(self, stored: Arrays, *, learnt: bool) -> Reference:
        """Ready a template for any number of comparisons; without `learnt`, as it was at enrolment."""

    def compare(self, reference: Reference, call: Arrays) -> dict[str, float]: ...

    def alignment(self, reference: Reference, call: Arrays) -> tuple[Floats, Floats]:
        """Each step of the path, in seconds of speech: into the call, and into the template."""

    def signature(self, arrays: Arrays) -> Floats:
        """A few values that sum up a template or a call, for the gallery."""

    def gallery(self) -> Gallery: ...

    def kinship(self, measures: Mapping[str, float]) -> tuple[float, float]:
        """For one enrolment take against another: how alike in voice and in phrase. Below zero is too unlike."""

    def learn(self, stored: Arrays, call: Arrays) -> dict[str, Tensor]:
        """The template's arrays that change when it learns from `call`; none, for a matcher that does not learn."""
