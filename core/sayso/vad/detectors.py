"""Voice-activity detectors by name."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from sayso.schemas.arrays import Floats
from sayso.schemas.errors import BadInputError
from sayso.vad.classic import EnergyAndCrossings, Envelope, NoiseThreshold
from sayso.vad.network import NeuralDetector
from sayso.vad.small import SmallDetector, SmallNetwork
from sayso.weights import FOLDER


class Detector(Protocol):
    """One call's state. Frames are `window` samples long and `step` apart; a verdict comes `lookahead` steps late."""

    window: int
    step: int
    lookahead: int

    def __call__(self, samples: Floats) -> Floats:
        """The log-odds of speech for each whole frame in `samples`, which must start at the next unseen frame."""


DEFAULT = "gru"
_DETECTORS: dict[str, Callable[[], Detector]] = {
    DEFAULT: NeuralDetector,
    "noise-threshold": NoiseThreshold,
    "energy-zcr": EnergyAndCrossings,
    "envelope": Envelope,
    "smfs-zcr": lambda: SmallDetector(SmallNetwork.read(FOLDER / "small-vad.json")),
}
NAMES = tuple(_DETECTORS)


def check_name(name: str) -> str:
    """One of `NAMES`, or the path of a small network's `.json` file."""
    if name.endswith(".json"):
        SmallNetwork.read(Path(name))
    elif name not in _DETECTORS:
        raise BadInputError(f"there is no VAD {name!r}; choose from {', '.join(NAMES)}, or a trained .json file")
    return name


def new_detector(name: str) -> Detector:
    return _DETECTORS[name]() if check_name(name) in _DETECTORS else SmallDetector(SmallNetwork.read(Path(name)))
