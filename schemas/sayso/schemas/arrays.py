"""Array types, and the form that an array takes inside a message or template."""

from typing import Any, Literal, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_Dtype: TypeAlias = Literal["<f4", "<f2", "<i2", "|i1"]


class Tensor(msgspec.Struct, frozen=True, array_like=True):
    """A little-endian numeric array. Only plain number types can be named, so decoding never builds objects."""

    dtype: _Dtype
    shape: tuple[int, ...]
    data: bytes

    def __post_init__(self) -> None:
        if min(self.shape, default=0) < 0:
            raise ValueError("an array's shape cannot be negative")
        self.array  # noqa: B018 - raises ValueError if the bytes do not fill the shape

    @classmethod
    def of(cls, array: NDArray[Any], dtype: _Dtype = "<f4") -> Self:
        return cls(dtype, array.shape, array.astype(dtype, copy=False).tobytes())

    @property
    def array(self) -> NDArray[Any]:
        """A read-only view of the bytes."""
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)
