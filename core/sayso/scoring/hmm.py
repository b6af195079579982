"""A left-to-right HMM of one person saying one phrase, with a Gaussian mixture in each state.

The mixtures are adapted from a background model in two steps, as in Larcher's HiLAM: to the speaker with all the
enrolment frames, then to each state with the frames aligned to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from sayso.schemas.arrays import Floats, Ints
from sayso.scoring.gmm import Mixture, map_means

COMPONENTS = 8  # kept in each state: those of the background that its frames use most

_SPEAKER_RELEVANCE = 4.0
_STATE_RELEVANCE = 8.0
_ROUNDS = 2


class StatePath(NamedTuple):
    log_likelihood: float
    states: Ints


def viterbi(log_emissions: Floats, log_moves: Floats, *, anchored: bool = True) -> StatePath:
    """The likeliest path from the first state, given (frames, states) of log p(frame | state).

    `log_moves[state, n]` is the log-probability of moving on by n states. An `anchored` path must end in the last
    state; if it cannot get there, its log-likelihood is -inf.
    """
    if log_emissions.ndim != 2 or log_emissions.size == 0 or len(log_moves) != log_emissions.shape[1]:
        raise ValueError(f"emissions of shape {log_emissions.shape} do not fit moves of shape {log_moves.shape}")
    emissions, moves = np.require(log_emissions, np.float32, ["C", "W"]), np.require(log_moves, np.float64, ["C", "W"])
    return StatePath(*_viterbi(emissions, moves, anchored))


@njit(cache=True, nogil=True)
def _viterbi(log_emissions: Floats, log_moves: Floats, anchored: bool) -> tuple[float, Ints]:
    frames, states = log_emissions.shape
    best, moved = np.full(states, -np.inf), np.zeros((frames, states), np.int8)
    best[0] = log_emissions[0, 0]
    for frame in range(1, frames):
        for state in range(states - 1, -1, -1):  # downwards, so that `best` below still holds the frame before
            top, choice = best[state] + log_moves[state, 0], 0
            for move in range(1, min(log_moves.shape[1], state + 1)):
                candidate = best[state - move] + log_moves[state - move, move]
                if candidate > top:
                    top, choice = candidate, move
            best[state], moved[frame, state] = top + log_emissions[frame, state], choice
    path = np.empty(frames, np.int64)
    path[-1] = states - 1 if anchored else best.argmax()
    for frame in range(frames - 1, 0, -1):
        path[frame - 1] = path[frame] - moved[frame, path[frame]]
    return best[path[-1]], path


@dataclass(frozen=True)
class PhraseHmm:
    """`components` (states, COMPONENTS) names the background Gaussian that each of `emissions`' came from."""

    background: Mixture
    components: Ints
    emissions: Mixture

    @classmethod
    def of(cls, background: Mixture, components: Ints, log_weights: Floats, means: Floats) -> Self:
        return cls(background, components, Mixture(log_weights, means, background.variances[components]))

    @cached_property
    def unadapted(self) -> Self:
        """Anybody saying this phrase: the same states, with the background's own means."""
        return self.of(
            self.background, self.components, self.emissions.log_weights, self.background.means[self.components]
        )

    def log_likelihood_ratio(self, frames: Floats) -> float:
        """Per frame: this speaker against anybody."""
        return (self.decode(frames).log_likelihood - self.unadapted.decode(frames).log_likelihood) / len(frames)

    @classmethod
    def adapt(cls, background: Mixture, takes: Sequence[Floats], states: int) -> "PhraseHmm":
        """Viterbi training, from takes cut into equal parts."""
        frames = np.concatenate(takes)
        shares = background.posteriors(frames)
        speaker_means = map_means(background.means, shares.sum(0), shares.T @ frames, _SPEAKER_RELEVANCE)

        def estimate(paths: Sequence[Ints]) -> PhraseHmm:
            members = (np.concatenate(paths) == np.arange(states)[:, None]).astype(np.float32)
            counts = members @ shares
            components = np.argsort(-counts, kind="stable")[:, :COMPONENTS]
            counts = np.take_along_axis(counts, components, 1)
            sums = (shares.T[components] * members[:, None]) @ frames
            weights = (counts + 1) / (counts + 1).sum(1, keepdims=True)
            means = map_means(speaker_means[components], counts, sums, _STATE_RELEVANCE)
            return cls.of(background, components, np.log(weights), means)

        model = estimate([np.arange(len(take)) * states // len(take) for take in takes])
        for _ in range(_ROUNDS):
            model = estimate([model.decode(take).states for take in takes])
        return model

    def decode(self, frames: Floats) -> StatePath:
        """Every move is free: three takes say too little about pace. A state may be skipped by a quick speaker."""
        states = len(self.components)
        moves = np.zeros((states, 3))
        return viterbi(self.emissions.log_likelihoods(frames), moves, anchored=2 * len(frames) > states)
