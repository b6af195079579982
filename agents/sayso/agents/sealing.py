"""What protects the topics: voices are encrypted and authenticated, and decisions are signed."""

import base64
import hmac
import os
from contextlib import suppress
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.schemas.errors import UndecodableError
from sayso.schemas.records import SigningKey
from sayso.store.keyring import FINGERPRINT, Key, Keyring

_VERSION = b"\x81"  # no message in the clear starts with this
_SALT = 16
_HEADER = 1 + FINGERPRINT + _SALT
_NONCE = bytes(12)


def seal(ring: Keyring, topic: str, plain: bytes) -> bytes:
    """AES-256-GCM with a key for each message: a busy cluster would outrun one key's random nonces in days."""
    key = ring.keys[0]
    header = _VERSION + key.fingerprint + os.urandom(_SALT)
    return header + _cipher(key, header).encrypt(_NONCE, plain, topic.encode())


def unseal(ring: Keyring, topic: str, sealed: bytes) -> bytes:
    header = sealed[:_HEADER]
    if not header.startswith(_VERSION):
        raise UndecodableError("not a sealed message")
    if (key := ring.find(header[1 : 1 + FINGERPRINT])) is None:
        raise UndecodableError("sealed with another key; give every process the same SAYSO_KEY")
    with suppress(InvalidTag):
        return _cipher(key, header).decrypt(_NONCE, memoryview(sealed)[_HEADER:], topic.encode())
    raise UndecodableError("a sealed message is damaged, or belongs to another topic")


def sign(ring: Keyring, value: bytes) -> bytes:
    """The header's value: the key's id, a comma, and the Ed25519 signature in base64."""
    key = ring.keys[0]
    return key.fingerprint.hex().encode() + b"," + base64.b64encode(_signer(key).sign(value))


def signing_keys(ring: Keyring) -> list[SigningKey]:
    public = ((key, _signer(key).public_key().public_bytes_raw()) for key in ring.keys)
    return [SigningKey(key.fingerprint.hex(), base64.b64encode(raw).decode()) for key, raw in public]


def _cipher(key: Key, header: bytes) -> AESGCM:
    return AESGCM(hmac.digest(_topic_key(key), header, "sha256"))


@lru_cache(16)
def _topic_key(key: Key) -> bytes:
    return key.derive(b"sayso topics")


@lru_cache(16)
def _signer(key: Key) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(key.derive(b"sayso decisions"))
