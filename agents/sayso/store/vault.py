"""Encryption of what is stored about a voice: AES-256-GCM, bound to the speaker's id."""

import os
from contextlib import suppress
from typing import Self

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.schemas.errors import BadInputError, UndecodableError
from sayso.settings import Settings
from sayso.store.database import Database
from sayso.store.keyring import FINGERPRINT, Keyring
from sayso.store.tables import keys

_VERSION = b"\x01"
_HEADER = 1 + FINGERPRINT
_NONCE = 12


class Vault:
    """Sealed bytes are a version byte, the key's 8-byte fingerprint, a nonce, then the ciphertext and its tag."""

    def __init__(self, ring: Keyring) -> None:
        self.ring = ring
        self._ciphers: dict[bytes, AESGCM] = {}

    @classmethod
    def unlock(cls, settings: Settings, database: Database) -> Self:
        """Refuse a key ring that lacks one of the database's keys: those templates would be lost."""
        with database.write("key") as connection:
            known = {row.number: row.fingerprint for row in connection.execute(keys.select())}
            ring = Keyring(settings, create=not known)
            if not set(known.values()) <= {key.fingerprint.hex() for key in ring.keys}:
                raise BadInputError(f"{ring.origin} is not the key that this database's templates are encrypted with")
            if (first := ring.keys[0].fingerprint.hex()) not in known.values():
                connection.execute(keys.insert().values(number=max(known, default=0) + 1, fingerprint=first))
            return cls(ring)

    @property
    def header(self) -> bytes:
        """How whatever is sealed now begins."""
        return _VERSION + self.ring.keys[0].fingerprint

    def seal(self, subject: str, plain: bytes) -> bytes:
        header, nonce = self.header, os.urandom(_NONCE)
        return header + nonce + self._cipher(header).encrypt(nonce, plain, header + subject.encode())

    def open(self, subject: str, sealed: bytes) -> bytes:
        header, nonce, body = sealed[:_HEADER], sealed[_HEADER : _HEADER + _NONCE], sealed[_HEADER + _NONCE :]
        with suppress(InvalidTag, LookupError):
            if body:
                return self._cipher(header).decrypt(nonce, body, header + subject.encode())
        raise UndecodableError("a stored record is damaged, is another speaker's, or was sealed with another key")

    def reseal(self, subject: str, sealed: bytes) -> bytes:
        return self.seal(subject, self.open(subject, sealed))

    def _cipher(self, header: bytes) -> AESGCM:
        if header not in self._ciphers and header[:1] == _VERSION and (key := self.ring.find(header[1:])):
            self._ciphers[header] = AESGCM(key.secret)
        return self._ciphers[header]


def retire_keys(connection: sa.Connection, vault: Vault) -> None:
    """Nothing is sealed with any but the first key now, so a ring without the others will do."""
    connection.execute(keys.delete())
    connection.execute(keys.insert().values(number=1, fingerprint=vault.header[1:].hex()))
