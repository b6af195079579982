"""Gaussian mixtures with diagonal covariances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.schemas.arrays import Floats


def log_sum_exp(values: Floats) -> Floats:
    """Over the last axis. SciPy's takes 100 µs to check its arguments, a tenth of a short call's whole cost."""
    rows = np.ascontiguousarray(np.moveaxis(values, -1, 0))  # NumPy is slow along a short last axis
    top = rows.max(0)
    return np.asarray(np.log(np.exp(rows - top).sum(0)) + top)


@dataclass(frozen=True)
class Mixture:
    """`log_weights` is (..., components); `means` and `variances` are (..., components, dimensions).

    Leading axes make a stack of mixtures, such as one for each state of an HMM.
    """

    log_weights: Floats
    means: Floats
    variances: Floats

    @cached_property
    def _polynomial(self) -> tuple[Floats, Floats]:
        """Each log-density is linear in (x, x²), so all frames and components are one matrix product."""
        precisions = 1 / self.variances
        scaled = self.means * precisions
        constant = self.log_weights - (np.log(2 * np.pi * self.variances) + scaled * self.means).sum(-1) / 2
        slopes = np.concatenate([scaled, precisions / -2], -1)
        return slopes.reshape(constant.size, -1).T, constant.ravel()

    def log_joint(self, frames: Floats) -> Floats:
        """log p(frame, component), (frames, ..., components)."""
        slopes, constant = self._polynomial
        joint = np.concatenate([frames, frames * frames], 1) @ slopes + constant
        return joint.reshape(len(frames), *self.log_weights.shape)

    def log_likelihoods(self, frames: Floats) -> Floats:
        """log p(frame), (frames, ...)."""
        return log_sum_exp(self.log_joint(frames))

    def posteriors(self, frames: Floats) -> Floats:
        """p(component | frame), (frames, ..., components)."""
        joint = self.log_joint(frames)
        return np.asarray(np.exp(joint - log_sum_exp(joint)[..., None]))


def map_means(prior: Floats, counts: Floats, sums: Floats, relevance: float) -> Floats:
    """Reynolds' MAP adaptation: a mean moves halfway to the data once it has seen `relevance` frames."""
    return np.asarray((sums + relevance * prior) / (counts[..., None] + relevance))
