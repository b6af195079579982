"""Naseer's features: Hu's seven moment invariants of the framed DCT, taken as an image."""

from math import comb

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from sayso.schemas.arrays import Floats

BLOCK = 4  # frames in each image
BLOCK_HOP = 2

_ORDERS = np.arange(4)
_BINOMIALS = np.array([[comb(order, lower) for lower in _ORDERS] for order in _ORDERS])
_SMALLEST = 1e-12


def hu_moments(images: Floats) -> Floats:
    """(images, rows, columns) of values above zero, to (images, 7)."""
    down, across = (np.arange(size, dtype=float)[:, None] ** _ORDERS for size in images.shape[1:])
    raw = down.T @ (images @ across)
    mass = raw[:, :1, :1]
    # The binomial theorem moves each axis's origin to the centre of mass.
    to_row, to_column = (
        _BINOMIALS * (-first / mass) ** (_ORDERS[:, None] - _ORDERS).clip(0)
        for first in (raw[:, 1:2, :1], raw[:, :1, 1:2])
    )
    central = to_row @ raw @ to_column.transpose(0, 2, 1)
    eta = (central / mass ** ((_ORDERS[:, None] + _ORDERS) / 2 + 1)).transpose(1, 2, 0)
    stretch = eta[2, 0] - eta[0, 2]
    a, b = eta[3, 0] + eta[1, 2], eta[2, 1] + eta[0, 3]
    c, d = eta[3, 0] - 3 * eta[1, 2], 3 * eta[2, 1] - eta[0, 3]
    along, athwart = a * (a * a - 3 * b * b), b * (3 * a * a - b * b)
    return np.column_stack(
        [
            eta[2, 0] + eta[0, 2],
            stretch**2 + 4 * eta[1, 1] ** 2,
            c * c + d * d,
            a * a + b * b,
            c * along + d * athwart,
            stretch * (a * a - b * b) + 4 * eta[1, 1] * a * b,
            d * along - c * athwart,
        ]
    )


def dct_magnitudes(frames: Floats) -> Floats:
    return np.asarray(np.abs(dct(frames, norm="ortho")))


def block_moments(frames: Floats) -> Floats:
    """The invariants of each block of windowed frames, which gives DTW a sequence."""
    image = dct_magnitudes(frames).astype(float) + _SMALLEST
    image = np.pad(image, ((0, max(0, BLOCK - len(image))), (0, 0)), "edge")
    blocks = sliding_window_view(image, BLOCK, 0)[::BLOCK_HOP].transpose(0, 2, 1)
    return hu_moments(blocks)


def signed_log(values: Floats, knees: Floats) -> Floats:
    """Linear within each column's knee, so that a value which changes sign does not leap."""
    return np.asarray(np.sign(values) * np.log1p(np.abs(values) / knees))
