"""Laying utterances on one timeline, so that like sound is compared with like sound."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from sayso.features.cepstra import unit_length
from sayso.schemas.arrays import Floats, Ints
from sayso.scoring.dtw import align

_SLACK = 25  # frames: up to a second of cough, breath or "um" at each end
_SKIP_COST = 0.6  # dearer than any two frames of the same sound, cheaper than most of different sounds


class Warp(NamedTuple):
    """Each step pairs a row of the call with a column of the timeline, at a cosine distance."""

    rows: Ints
    columns: Ints
    distances: Floats

    def gather(self, frames: Floats, pool: int = 1) -> Floats:
        """The mean of the call's `frames` that fall on each run of `pool` columns."""
        return _gather(np.require(frames, np.float32, ["C", "W"]), self.rows, self.columns // pool)


def cosine_distances(first: Floats, second: Floats) -> Floats:
    """Between each frame of one and each of the other. All are of unit length."""
    return 1 - first @ second.T


def warp(sounds: Floats, timeline: Floats) -> Warp:
    costs = cosine_distances(sounds, timeline)
    path = align(costs, slack=_SLACK, skip_cost=_SKIP_COST)
    return Warp(path.rows, path.columns, costs[path.rows, path.columns])


def average_takes(takes: Sequence[Floats]) -> tuple[Floats, list[Warp]]:
    """The takes' common timeline, by Petitjean's DTW barycentre averaging, and each take's warp onto it.

    It starts from the take of middle length, which is the least likely to be cut short or to hold a cough.
    """
    timeline = sorted(takes, key=len)[(len(takes) - 1) // 2]
    for _ in range(2):
        warps = [warp(take, timeline) for take in takes]
        timeline = unit_length(np.sum([path.gather(take) for path, take in zip(warps, takes, strict=True)], 0))
    return timeline, warps


def worst_stretch(distances: Floats, length: int) -> float:
    """The highest mean over `length` frames. One changed word barely moves the mean of a whole phrase."""
    length = min(length, len(distances))
    return float(np.correlate(distances, np.ones(length)).max()) / length


def weighted_cosine(first: Floats, second: Floats) -> float:
    """The mean cosine of paired frames, each weighted by both lengths: a long frame is a sure one."""
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return float(np.vdot(first, second)) / (float(lengths.sum()) + 1e-9)


@njit(cache=True, nogil=True, fastmath=True)
def _gather(frames: Floats, rows: Ints, groups: Ints) -> Floats:
    means, counts = np.zeros((groups[-1] + 1, frames.shape[1]), np.float32), np.bincount(groups)
    for step in range(len(rows)):
        frame, mean, share = frames[rows[step]], means[groups[step]], np.float32(1 / counts[groups[step]])
        for at in range(len(frame)):
            mean[at] += share * frame[at]
    return means
