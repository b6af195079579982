"""Bytes for messages and stored records: one version byte, then MessagePack."""

from typing import Any, Generic, TypeVar

import msgspec

from sayso.schemas.errors import UndecodableError

T = TypeVar("T")


class Codec(Generic[T]):
    """A new optional field keeps the version, since readers skip fields that they do not know."""

    def __init__(self, what: str, shape: Any, version: int) -> None:
        self._what, self._version = what, bytes([version])
        self._decoder: msgspec.msgpack.Decoder[T] = msgspec.msgpack.Decoder(shape)

    def encode(self, value: T) -> bytes:
        return self._version + msgspec.msgpack.encode(value)

    def decode(self, data: bytes) -> T:
        if data[:1] != self._version:
            raise UndecodableError(f"not a version {self._version[0]} {self._what}")
        try:
            return self._decoder.decode(memoryview(data)[1:])
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise UndecodableError(f"damaged {self._what}: {error}") from error
