"""Known fraudsters' voices, for the default engine. A fraudster may say any phrase, so only the voice is judged."""

import threading
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sayso.engines.engine import Engine, Loaded
from sayso.schemas.arrays import Floats
from sayso.schemas.speech import Speech
from sayso.schemas.template import Template

FALSE_ALARMS = 0.001  # of innocent calls, over the whole list

_NEAREST = 3
_MOST_LIFT = 0.65  # about the most that the full comparison adds to the cosine, so farther entries can be spared it
# A stranger who says the entry's own phrase has more like sounds. The distance between the phrases makes up for that.
_WEIGHTS = {"embedding": 1.0, "like_sounds": 1.0, "usual_distance": 0.4}
_STRANGERS = NormalDist(0.64, 0.115)  # fits the upper tail of that sum, for strangers of the entry's language


class _Index(NamedTuple):
    names: list[str]
    references: list[Loaded]
    embeddings: Floats


class Watchlist:
    """May be shared between threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._entries: dict[str, tuple[Loaded, Floats]] = {}
        self._index: _Index | None = None  # built at the next match, so that loading a long list stays linear
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, name: str, template: Template) -> None:
        """Add an entry, or replace the one of that name. Another model's template is a ValueError."""
        entry = self._engine.load(template), template.arrays["embedding"].array
        with self._lock:
            self._entries[name], self._index = entry, None

    def drop(self, name: str) -> None:
        """A name that is not listed is passed over."""
        with self._lock:
            if self._entries.pop(name, None):
                self._index = None

    def match(self, speech: Speech) -> str | None:
        """The name of the entry whose voice this is, if any. Another model's speech is a ValueError."""
        if speech.model != self._engine.model:
            raise ValueError(f"speech of model {speech.model} cannot be matched by {self._engine.model}")
        if (index := self._indexed()) is None:
            return None
        # Each entry is one more chance of a false alarm, so they share the allowance.
        threshold = _STRANGERS.inv_cdf(1 - FALSE_ALARMS / len(index.names))
        cosines = index.embeddings @ speech.arrays["embedding"].array
        scores = {
            index.names[entry]: self._score(index.references[entry], speech)
            for entry in np.argsort(-cosines)[:_NEAREST]
            if cosines[entry] > threshold - _MOST_LIFT
        }
        return max((name for name in scores if scores[name] > threshold), key=scores.__getitem__, default=None)

    def _indexed(self) -> _Index | None:
        with self._lock:
            if self._index is None and self._entries:
                references, embeddings = zip(*self._entries.values(), strict=True)
                self._index = _Index(list(self._entries), list(references), np.array(embeddings))
            return self._index

    def _score(self, reference: Loaded, speech: Speech) -> float:
        measures = self._engine.compare(reference, speech).measures
        return sum(weight * measures[name] for name, weight in _WEIGHTS.items())
