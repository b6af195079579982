"""Kohonen's winner-take-all layer. Its prototypes are the rows of an array."""

import numpy as np

from sayso.schemas.arrays import Floats


def distances(prototypes: Floats, point: Floats) -> Floats:
    """Squared, since only their order matters."""
    apart = prototypes - point
    return np.asarray(np.vecdot(apart, apart))


def learn(prototypes: Floats, points: Floats, rate: float) -> Floats:
    """The prototypes after each point in turn has drawn the nearest one the share `rate` of the way towards it."""
    moved = prototypes.astype(float)
    for point in points:
        winner = distances(moved, point).argmin()
        moved[winner] += rate * (point - moved[winner])
    return moved
