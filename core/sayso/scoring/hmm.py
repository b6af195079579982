"""A left-to-right HMM of one person saying one phrase, with a Gaussian mixture in each state.

The mixtures are adapted from a background model in two steps, as in Larcher's HiLAM: to the speaker with all the
enrolment frames, then to each state with the frames aligned to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sayso.schemas.arrays import Floats, Ints
from sayso.scoring.gmm import Mixture, log_sum_exp, map_means
from sayso.scoring.trellis import StatePath, occupancy, viterbi

COMPONENTS = 8  # kept in each state: those of the background that its frames use most

_SPEAKER_RELEVANCE = 4.0
_STATE_RELEVANCE = 8.0
_ROUNDS = 2


@dataclass(frozen=True)
class PhraseHmm:
    """`components` (states, kept) names the background Gaussian that each of `emissions`' came from."""

    background: Mixture
    components: Ints
    emissions: Mixture
    log_moves: Floats

    @classmethod
    def of(
        cls, background: Mixture, components: Ints, log_weights: Floats, means: Floats, log_moves: Floats | None = None
    ) -> Self:
        """Without `log_moves`, every move is free. A state may be skipped by a quick speaker."""
        moves = np.zeros((len(components), 3)) if log_moves is None else log_moves.astype(float)
        return cls(background, components, Mixture(log_weights, means, background.variances[components]), moves)

    @cached_property
    def unadapted(self) -> Self:
        """Anybody saying this phrase: the same states, with the background's own means."""
        return self.of(
            self.background,
            self.components,
            self.emissions.log_weights,
            self.background.means[self.components],
            self.log_moves,
        )

    def log_likelihood_ratio(self, frames: Floats) -> float:
        """Per frame: this speaker against anybody."""
        return (self.decode(frames).log_likelihood - self.unadapted.decode(frames).log_likelihood) / len(frames)

    @classmethod
    def adapt(cls, background: Mixture, takes: Sequence[Floats], states: int, kept: int = COMPONENTS) -> "PhraseHmm":
        """Segmental k-means (Viterbi training), from takes cut into equal parts."""
        frames = np.concatenate(takes)
        shares = background.posteriors(frames)
        speaker_means = map_means(background.means, shares.sum(0), shares.T @ frames, _SPEAKER_RELEVANCE)

        def estimate(paths: Sequence[Ints]) -> PhraseHmm:
            members = (np.concatenate(paths) == np.arange(states)[:, None]).astype(np.float32)
            counts = members @ shares
            components = np.argsort(-counts, kind="stable")[:, :kept]
            counts = np.take_along_axis(counts, components, 1)
            sums = (shares.T[components] * members[:, None]) @ frames
            weights = (counts + 1) / (counts + 1).sum(1, keepdims=True)
            means = map_means(speaker_means[components], counts, sums, _STATE_RELEVANCE)
            return cls.of(background, components, np.log(weights), means)

        model = estimate([np.arange(len(take)) * states // len(take) for take in takes])
        for _ in range(_ROUNDS):
            model = estimate([model.decode(take).states for take in takes])
        return model

    def baum_welch(self, takes: Sequence[Floats], rounds: int, relevance: float = _STATE_RELEVANCE) -> "PhraseHmm":
        """Re-estimate the moves, weights and means over all paths. A few takes cannot give variances.

        This model is the prior, worth `relevance` frames for each mean; at 0, this is plain maximum likelihood.
        """
        frames, states, model = np.concatenate(takes), len(self.components), self
        possible = np.arange(states)[:, None] + np.arange(self.log_moves.shape[1]) < states
        for _ in range(rounds):
            joint = model.emissions.log_joint(frames)
            emissions = log_sum_exp(joint)
            parts = np.split(emissions, np.cumsum([len(take) for take in takes[:-1]], dtype=int))
            found = [occupancy(part, model.log_moves, anchored=self.can_finish(part)) for part in parts]
            shares = np.concatenate([one.states for one in found])[..., None] * np.exp(joint - emissions[..., None])
            counts, sums = shares.sum(0), np.tensordot(shares, frames, (0, 0))
            means = map_means(self.emissions.means, counts, sums, relevance).astype(frames.dtype)
            unseen = relevance / _STATE_RELEVANCE  # what three takes never did may yet happen
            moves = np.sum([one.moves for one in found], 0) + unseen * possible
            log_weights = _log_shares(counts + unseen).astype(frames.dtype)
            model = self.of(self.background, self.components, log_weights, means, _log_shares(moves))
        return model

    def can_finish(self, frames: Floats) -> bool:
        """Whether there are enough frames to reach the last state."""
        return 2 * len(frames) > len(self.components)

    def decode(self, frames: Floats) -> StatePath:
        return viterbi(self.emissions.log_likelihoods(frames), self.log_moves, anchored=self.can_finish(frames))


def _log_shares(counts: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(counts / counts.sum(1, keepdims=True)))
