"""The thesis's classifier, an HMM of a few states with Gaussian mixtures, as a part of any matcher."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sayso.engines.matcher import Arrays
from sayso.schemas.arrays import Floats, Tensor
from sayso.scoring.gmm import Mixture
from sayso.scoring.hmm import PhraseHmm
from sayso.scoring.trellis import total_log_likelihood

MOST_PACE = 1.3  # between enrolment takes; a noise beside one short word can treble its length

_COMPONENTS = 16
_BAUM_WELCH_ROUNDS = 2
_FRAME_RATIOS = (-2, 6)  # a noise far from every Gaussian has a huge ratio of either sign, which means nothing
_CALIBRATED_S = (0.3, 3.6)  # a phrase outside these earns no more trust than has been measured


def length(seconds: float) -> float:
    return math.log(min(max(seconds, _CALIBRATED_S[0]), _CALIBRATED_S[1]))


def pace(call: int, enrolled: float) -> float:
    """How far apart two counts of frames are. A brief sound must not pass for a phrase by matching a part of it."""
    return abs(math.log(call / enrolled))


class States(NamedTuple):
    """`stays` is how many frames a take spent in each state. `own_fit` is the takes' own, which says what to expect."""

    hmm: PhraseHmm
    stays: Floats
    own_fit: float

    @staticmethod
    def enrol(background: Mixture, takes: Sequence[Floats], states: int) -> dict[str, Tensor]:
        hmm = PhraseHmm.adapt(background, takes, states, _COMPONENTS).baum_welch(takes, _BAUM_WELCH_ROUNDS)
        stays = np.mean([np.bincount(hmm.decode(take).states, minlength=states) for take in takes], 0)
        gain = sum(hmm.decode(take).log_likelihood - float(background.log_likelihoods(take).sum()) for take in takes)
        return {
            "own_fit": Tensor.of(np.array(gain / sum(map(len, takes)))),
            "components": Tensor.of(hmm.components, "<i2"),
            "log_weights": Tensor.of(hmm.emissions.log_weights),
            "means": Tensor.of(hmm.emissions.means),
            "log_moves": Tensor.of(hmm.log_moves),
            "stays": Tensor.of(stays),
        }

    @classmethod
    def load(cls, background: Mixture, stored: Arrays) -> Self:
        parts = (stored[name] for name in ("components", "log_weights", "means", "log_moves"))
        return cls(PhraseHmm.of(background, *parts), stored["stays"], float(stored["own_fit"]))

    def measures(self, frames: Floats) -> dict[str, float]:
        """Per frame: this speaker against the background, against anybody saying this, and what the order costs."""
        hmm, count, usual = self.hmm, len(frames), self.hmm.background.log_likelihoods(frames)[:, None]
        ratios = [(one.emissions.log_likelihoods(frames) - usual).clip(*_FRAME_RATIOS) for one in (hmm, hmm.unadapted)]
        own, anybody = (total_log_likelihood(one, hmm.log_moves, anchored=hmm.can_finish(frames)) for one in ratios)
        return {
            "fit": own / count,
            "own_fit": self.own_fit,
            "hmm_voice": (own - anybody) / count,
            "disorder": (float(ratios[0].max(1).sum()) - own) / count,
        }

    def alignment(self, frames: Floats) -> tuple[Floats, Floats]:
        """In frames. Those that fall in a state are spread evenly over the takes' stay in it."""
        path, steps = self.hmm.decode(frames).states, np.arange(len(frames), dtype=float)
        within = (steps - np.searchsorted(path, path)) / np.bincount(path)[path]
        return steps, (self.stays.cumsum() - self.stays)[path] + within * self.stays[path]
