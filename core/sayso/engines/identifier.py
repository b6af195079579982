"""Identification by a back-propagation network with an output for each speaker."""

from collections.abc import Iterator

import numpy as np

from sayso.engines.gallery import Gallery
from sayso.learning.perceptron import Perceptron, back_propagate
from sayso.schemas.arrays import Floats, Ints

_MOST_OUTPUTS = 512
_HIDDEN = 48
_STEPS = 300
_BATCH = 128
_RATE = 0.1
_JITTER = 0.8  # of the spread between speakers: about how far a call lies from its speaker's signature


class BackPropagationGallery(Gallery):
    """The network is trained at the first search after a change.

    Training grows with the speakers, so past `_MOST_OUTPUTS` each search trains one on that many of the nearest.
    """

    def __init__(self) -> None:
        super().__init__()
        self._trained: tuple[list[str], Floats, Perceptron] | None = None

    def put(self, speaker: str, signature: Floats) -> None:
        super().put(speaker, signature)
        self._trained = None

    def drop(self, speaker: str) -> None:
        super().drop(speaker)
        self._trained = None

    def shortlist(self, signature: Floats, count: int) -> list[str]:
        nearest = super().shortlist(signature, max(count, _MOST_OUTPUTS))
        if len(nearest) < 2 or count <= 0:
            return nearest[: max(count, 0)]
        speakers = sorted(nearest)
        if self._trained is None or self._trained[0] != speakers:
            known, rng = np.array([self._signature(speaker) for speaker in speakers]), np.random.default_rng(0)
            start = Perceptron.random([known.shape[1], _HIDDEN, len(known)], rng)
            self._trained = speakers, known.mean(0), back_propagate(start, _batches(known - known.mean(0), rng), _RATE)
        _, centre, network = self._trained
        return [speakers[output] for output in np.argsort(-network(signature[None] - centre)[0])[:count]]


def _batches(known: Floats, rng: np.random.Generator) -> Iterator[tuple[Floats, Ints]]:
    """There is one signature for each speaker, so noise stands in for their other calls."""
    jitter = _JITTER * known.std()
    for _ in range(_STEPS):
        speakers = rng.integers(len(known), size=_BATCH)
        yield known[speakers] + rng.normal(0, jitter, (_BATCH, known.shape[1])), speakers
