"""Known fraudsters' voices, for the default engine."""

import numpy as np

from sayso.engines.engine import Engine
from sayso.schemas.speech import Speech
from sayso.schemas.template import Template


class Watchlist:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._templates: dict[str, Template] = {}

    def __len__(self) -> int:
        return len(self._templates)

    def put(self, name: str, template: Template) -> None:
        """Add an entry, or replace the one of that name. Another model's template is a ValueError."""
        self._engine.load(template)
        self._templates[name] = template

    def drop(self, name: str) -> None:
        """A name that is not listed is passed over."""
        self._templates.pop(name, None)

    def match(self, speech: Speech) -> str | None:
        """The name of the entry whose voice this is, if any."""
        heard = speech.arrays["embedding"].array
        cosines = {name: float(heard @ one.arrays["embedding"].array) for name, one in self._templates.items()}
        nearest = max(cosines, key=cosines.__getitem__, default=None)
        return nearest if nearest is not None and cosines[nearest] > 0.65 + 0.02 * np.log(len(self)) else None
