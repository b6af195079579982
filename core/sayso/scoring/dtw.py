"""Dynamic time warping, with Sakoe and Chiba's symmetric steps."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from sayso.schemas.arrays import Floats, Ints


class Alignment(NamedTuple):
    """The cheapest path: its total cost, and the (row, column) of each step on it."""

    cost: float
    rows: Ints
    columns: Ints


def align(costs: Floats, *, diagonal: float = 2.0, slack: int = 0, skip_cost: float = 0.0) -> Alignment:
    """Warp a call (rows) onto a reference (columns), given the cost of pairing each row with each column.

    A diagonal step pays `diagonal` times its cell; at 2, every path has the weight rows + columns. Up to `slack`
    rows at each end may be left out for `skip_cost` each, which passes over a cough or an "um". Every column
    is always on the path.
    """
    if costs.ndim != 2 or costs.size == 0:
        raise ValueError(f"DTW needs a matrix of costs with at least one cell; this has shape {costs.shape}")
    return Alignment._make(_align(np.array(costs, np.float32, order="C"), float(diagonal), slack, float(skip_cost)))


@njit(cache=True, nogil=True)
def _align(costs: Floats, diagonal: float, slack: int, skip_cost: float) -> tuple[float, Ints, Ints]:
    height, width = costs.shape
    finite = True
    for value in costs.ravel():
        finite &= math.isfinite(value)
    if not finite:
        raise ValueError("DTW needs finite costs")
    weight, skip = np.float32(diagonal), np.float32(skip_cost)
    # total[row + 1, column + 1] is the cheapest way to that cell; column 0 holds the cost of starting late.
    total = np.empty((height + 1, width + 1), np.float32)
    total[0] = total[:, 0] = np.inf
    for skipped in range(min(slack, height - 1) + 1):
        total[skipped, 0] = skipped * skip
    for index in range(height):
        cost, above, here = costs[index], total[index], total[index + 1, 1:]
        for column in range(width):
            here[column] = min(above[column] + weight * cost[column], above[column + 1] + cost[column])
        left = here[0]
        for column in range(1, width):
            left = here[column] = min(here[column], left + cost[column])

    endings = total[:0:-1, width][: slack + 1]
    endings = endings + skip * np.arange(len(endings))
    row = height - 1 - endings.argmin()
    path = np.empty((2, height + width), np.int64)
    column, step = width - 1, height + width
    while column >= 0 and row >= 0:
        step -= 1
        path[0, step], path[1, step] = row, column
        cell = costs[row, column]
        corner, up = total[row, column] + weight * cell, total[row, column + 1] + cell
        side = total[row + 1, column] + cell if column else np.inf
        if corner <= min(up, side):
            row, column = row - 1, column - 1
        elif up <= side:
            row -= 1
        else:
            column -= 1
    return float(endings.min()), path[0, step:], path[1, step:]
