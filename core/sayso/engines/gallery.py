"""Everybody's signatures in memory, to pick the few speakers whose templates are worth comparing with a call."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sayso.schemas.arrays import Floats, Ints

_BLOCK = 4096  # rows are kept in blocks, so that growing never copies the others


class Gallery:
    """Nearest by Euclidean distance. Not for several threads at once.

    Each signature is kept as a byte a value and a scale, since a search takes as long as reading them all.
    """

    def __init__(self) -> None:
        self._speakers: list[str] = []
        self._rows: dict[str, int] = {}
        self._blocks: list[tuple[NDArray[np.int8], Floats]] = []

    def __len__(self) -> int:
        return len(self._speakers)

    def put(self, speaker: str, signature: Floats) -> None:
        self._check(signature)
        if speaker not in self._rows:
            if len(self) == _BLOCK * len(self._blocks):
                self._blocks.append((np.zeros((_BLOCK, len(signature)), np.int8), np.zeros(_BLOCK, np.float32)))
            self._rows[speaker] = len(self)
            self._speakers.append(speaker)
        block, row = divmod(self._rows[speaker], _BLOCK)
        values, scales = self._blocks[block]
        scales[row] = scale = float(np.abs(signature).max()) / 127 or 1.0
        values[row] = np.rint(signature / scale)

    def drop(self, speaker: str) -> None:
        """The last row takes the place of this one. A speaker who is not here is no error."""
        if (place := self._rows.pop(speaker, None)) is None:
            return
        last = self._speakers.pop()
        (block, row), (last_block, last_row) = divmod(place, _BLOCK), divmod(len(self), _BLOCK)
        for target, source in zip(self._blocks[block], self._blocks[last_block], strict=True):
            target[row] = source[last_row]
            source[last_row] = 0
        if last != speaker:
            self._speakers[place], self._rows[last] = last, place

    def shortlist(self, signature: Floats, count: int) -> list[str]:
        """Up to `count` speakers, the likeliest first."""
        self._check(signature)
        if (count := min(count, len(self))) <= 0:
            return []
        point, found = np.array(signature, np.float32), np.empty(len(self), np.float32)
        for number, (values, scales) in enumerate(self._blocks):
            _distances(values, scales, point, found[number * _BLOCK : (number + 1) * _BLOCK])
        nearest = np.argpartition(found, count - 1)[:count]
        return [self._speakers[row] for row in nearest[found[nearest].argsort()]]

    def _signature(self, speaker: str) -> Floats:
        block, row = divmod(self._rows[speaker], _BLOCK)
        values, scales = self._blocks[block]
        return np.asarray(values[row] * scales[row])

    def _check(self, signature: Floats) -> None:
        width = self._blocks[0][0].shape[1] if self._blocks else signature.size
        if signature.shape != (width,) or not np.isfinite(signature).all():
            raise ValueError(f"a signature here is {width} finite values; this has shape {signature.shape}")


@njit(cache=True, nogil=True, fastmath=True)
def _distances(values: Ints, scales: Floats, point: Floats, found: Floats) -> None:
    for row in range(len(found)):
        total, scale, stored = np.float32(0), scales[row], values[row]
        for at in range(len(point)):
            apart = scale * np.float32(stored[at]) - point[at]
            total += apart * apart
        found[row] = total
