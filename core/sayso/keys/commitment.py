"""A key that a voice and other factors open together: Juels and Wattenberg's fuzzy commitment.

The voice gives the signs of the embedding's surest values. A random BCH codeword is stored under them, and a later
call that has most of the signs right recovers it. The voice is worth a few bits: the other factors carry the key.
"""

import hmac
import secrets
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from sayso.schemas.arrays import Floats, Ints, Mask
from sayso.schemas.errors import BadInputError

BITS = 127
MESSAGE_BITS = 22
CORRECTED = 23

_WIDTH = 256
_KEY_BYTES = 32


class Commitment(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is kept to open the key again. It holds no audio, but it is biometric data: guard it as a template."""

    version: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1
    model: str
    places: Annotated[
        list[Annotated[int, msgspec.Meta(ge=0, lt=_WIDTH)]], msgspec.Meta(min_length=BITS, max_length=BITS)
    ]
    offset: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
    salt: bytes
    check: bytes


def surest_places(embedding: Floats) -> Ints:
    """In the order of their places, since an order by size would tell more of the voice."""
    return np.sort(np.argsort(-np.abs(embedding))[:BITS])


def voice_bits(embedding: Floats, places: Ints) -> Mask:
    return np.asarray(embedding[places] > 0)


def commit(embedding: Floats, model: str, factors: Sequence[bytes]) -> tuple[Commitment, bytes]:
    """A new random key, and the commitment that gives it back."""
    _check(embedding, factors)
    message, salt = np.array([secrets.randbits(1) for _ in range(MESSAGE_BITS)]), secrets.token_bytes(16)
    places = surest_places(embedding)
    offset = np.asarray(_code().encode(message), bool) ^ voice_bits(embedding, places)
    key, check = _derive(message, factors, salt)
    packed = np.packbits(offset).tobytes()
    return Commitment(model=model, places=places.tolist(), offset=packed, salt=salt, check=check), key


def open_key(commitment: Commitment, embedding: Floats, model: str, factors: Sequence[bytes]) -> bytes | None:
    """None where the voice or a factor is wrong; it does not say which."""
    _check(embedding, factors)
    if commitment.model != model:
        raise BadInputError("this commitment was made with another model of the voice, which alone can open it")
    offset = np.unpackbits(np.frombuffer(commitment.offset, np.uint8), count=BITS)
    message = np.asarray(_code().decode(offset ^ voice_bits(embedding, np.array(commitment.places))))
    key, check = _derive(message, factors, commitment.salt)
    return key if hmac.compare_digest(check, commitment.check) else None


def _check(embedding: Floats, factors: Sequence[bytes]) -> None:
    if not factors or not all(factors):
        raise BadInputError("a voice is too weak to be a key alone: give another factor, and none that is empty")
    if embedding.shape != (_WIDTH,) or not np.isfinite(embedding).all():
        raise BadInputError(f"a key needs an embedding of {_WIDTH} finite values")


@cache
def _code() -> Any:
    try:
        import galois
    except ImportError as error:
        raise BadInputError("this key needs the key extra: pip install '.[key]' in Sayso's folder") from error
    # For one short word, Python is quicker than waiting for the library to compile its arithmetic.
    field, extension = (galois.GF(order, compile="python-calculate") for order in (2, BITS + 1))
    return galois.BCH(BITS, d=2 * CORRECTED + 1, field=field, extension_field=extension)


def _derive(message: Ints, factors: Sequence[bytes], salt: bytes) -> tuple[bytes, bytes]:
    """The key, and a value to recognise it by. Each part is preceded by its length, so that none runs into the next."""
    parts = (np.packbits(message.astype(bool)).tobytes(), *factors)
    material = b"".join(len(part).to_bytes(8) + part for part in parts)
    derived = Scrypt(salt, 2 * _KEY_BYTES, n=2**17, r=8, p=1).derive(material)
    return derived[:_KEY_BYTES], derived[_KEY_BYTES:]
