"""Naseer's engine: Hu's moments of the DCT, a Kohonen layer to say who it is, and DTW to say whether it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sayso.audio.clock import to_seconds
from sayso.engines import backgrounds
from sayso.engines.gallery import Gallery
from sayso.engines.identifier import BackPropagationGallery
from sayso.engines.matcher import Arrays, Terms
from sayso.engines.states import MOST_PACE, States, length, pace
from sayso.features.classic import HOP, spoken_frames
from sayso.features.moments import BLOCK_HOP, block_moments, signed_log
from sayso.learning import kohonen
from sayso.schemas.arrays import Floats, Tensor
from sayso.schemas.speech import Utterance
from sayso.scoring.dtw import Alignment, align

_LAYOUT = "1"  # change it with the features or the template's arrays
_STEP_S = to_seconds(HOP * BLOCK_HOP)
_PARTS = 8  # of the phrase, in a signature
_LEARNING_RATE = 0.5
_STATES = 7


class Reference(NamedTuple):
    takes: list[Floats]
    prototype: Floats
    states: States | None


@dataclass(frozen=True)
class MomentsMatcher:
    """`moments-bp` identifies by back-propagation. `moments-mixed` joins an HMM and the Kohonen distance to DTW."""

    name: str
    shortlist_size: ClassVar[int] = 64

    @property
    def _mixed(self) -> bool:
        return self.name == "moments-mixed"

    @cached_property
    def model(self) -> str:
        return backgrounds.model_id(f"{_LAYOUT} moments{' mixed' * self._mixed}", "moments")

    @property
    def terms(self) -> Terms:
        others = ("fit", "hmm_voice", "disorder", "kohonen") if self._mixed else ()
        terms = ("1", "length", "distance", "distance*length", "pace", *others)
        return Terms(terms, terms, terms)

    def features(self, utterance: Utterance) -> Arrays:
        scale = backgrounds.arrays_of("moments")
        logs = signed_log(block_moments(spoken_frames(utterance)), scale["knees"])
        frames = (logs - scale["centre"]) / scale["spread"]
        parts = np.array_split(frames.repeat(_PARTS, 0), _PARTS)
        return {"frames": frames, "signature": np.concatenate([part.mean(0) for part in parts])}

    def enrol(self, takes: Sequence[Arrays]) -> dict[str, Tensor]:
        sequences, signatures = [take["frames"] for take in takes], np.array([take["signature"] for take in takes])
        # The speaker's node in the Kohonen layer starts as the first take, and the others draw it to them.
        prototype = kohonen.learn(signatures[:1], signatures[1:], _LEARNING_RATE)[0]
        return {
            "takes": Tensor.of(np.concatenate(sequences)),
            "ends": Tensor.of(np.cumsum([len(sequence) for sequence in sequences]), "<i2"),
            "signature": Tensor.of(prototype),
            **(States.enrol(backgrounds.mixture("moments"), sequences, _STATES) if self._mixed else {}),
        }

    def load(self, stored: Arrays, *, learnt: bool) -> Reference:
        states = States.load(backgrounds.mixture("moments"), stored) if self._mixed else None
        return Reference(np.split(stored["takes"], stored["ends"][:-1]), stored["signature"], states)

    def compare(self, reference: Reference, call: Arrays) -> dict[str, float]:
        frames, takes = call["frames"], reference.takes
        enrolled = sum(map(len, takes)) / len(takes)
        measures = {
            "distance": sum(_warp(frames, take).cost for take in takes) / len(takes),
            "length": length(enrolled * _STEP_S),
            "pace": pace(len(frames), enrolled),
        }
        if reference.states is None:
            return measures
        apart = float(np.sqrt(kohonen.distances(reference.prototype, call["signature"])))
        return measures | reference.states.measures(frames) | {"kohonen": apart}

    def alignment(self, reference: Reference, call: Arrays) -> tuple[Floats, Floats]:
        path = min((_warp(call["frames"], take) for take in reference.takes), key=lambda path: path.cost)
        return path.rows * _STEP_S, path.columns * _STEP_S

    def signature(self, arrays: Arrays) -> Floats:
        return arrays["signature"]

    def gallery(self) -> Gallery:
        """A plain gallery of prototypes is the Kohonen layer at work: the nearest node wins."""
        return BackPropagationGallery() if self.name == "moments-bp" else Gallery()

    def kinship(self, measures: Mapping[str, float]) -> tuple[float, float]:
        """Seven numbers tell little, so only a take that is far out is refused."""
        return 2.2 - measures["distance"], MOST_PACE - measures["pace"]

    def learn(self, stored: Arrays, call: Arrays) -> dict[str, Tensor]:
        return {}


def _warp(frames: Floats, take: Floats) -> Alignment:
    """The cost is the mean for a step, so that one threshold suits every length."""
    path = align(cdist(frames, take))
    return path._replace(cost=path.cost / (len(frames) + len(take)))
