"""Encryption of what is stored about a voice: AES-256-GCM, bound to the speaker's id."""

import base64
import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.schemas.errors import BadInputError, UndecodableError
from sayso.settings import Settings
from sayso.store.database import Database
from sayso.store.tables import keys

_VERSION = b"\x01"
_NONCE = 12


class Vault:
    """Sealed bytes are a version byte, the key's 8-byte fingerprint, a nonce, then the ciphertext and its tag."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)
        self.fingerprint = hashlib.sha256(b"sayso key fingerprint" + key).digest()[:8]

    @classmethod
    def unlock(cls, settings: Settings, database: Database) -> Self:
        """Take `SAYSO_KEY` or the key file, and refuse any key but the database's: its templates would be lost."""
        with database.write("key") as connection:
            known = connection.scalar(sa.select(keys.c.fingerprint))
            if settings.key:
                origin, text = "SAYSO_KEY", settings.key.get_secret_value().encode()
            else:
                path = settings.state_folder() / "template.key"
                if known is None:
                    _make_key_file(path)
                try:
                    origin, text = str(path), path.read_bytes()
                except OSError as error:
                    fault = f"{path}: {error.strerror}; restore this database's key there, or set SAYSO_KEY to it"
                    raise BadInputError(fault) from error
            vault = cls(_decode_key(origin, text))
            if known is None:
                connection.execute(keys.insert().values(number=1, fingerprint=vault.fingerprint.hex()))
            elif known != vault.fingerprint.hex():
                raise BadInputError(f"{origin} is not the key that this database's templates are encrypted with")
            return vault

    def seal(self, speaker: str, plain: bytes) -> bytes:
        header, nonce = _VERSION + self.fingerprint, os.urandom(_NONCE)
        return header + nonce + self._cipher.encrypt(nonce, plain, header + speaker.encode())

    def open(self, speaker: str, sealed: bytes) -> bytes:
        header = _VERSION + self.fingerprint
        body = sealed[len(header) :]
        with suppress(InvalidTag):
            if sealed.startswith(header) and len(body) > _NONCE:
                return self._cipher.decrypt(body[:_NONCE], body[_NONCE:], header + speaker.encode())
        raise UndecodableError("a stored record is damaged, is another speaker's, or was sealed with another key")


def _decode_key(origin: str, text: bytes) -> bytes:
    with suppress(ValueError):
        if len(key := base64.b64decode(text.strip(), validate=True)) == 32:
            return key
    raise BadInputError(f"{origin} must be 32 bytes in base64, as `openssl rand -base64 32` prints")


def _make_key_file(path: Path) -> None:
    """The file appears whole, with mode 600, and never replaces one that is there."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(base64.b64encode(os.urandom(32)) + b"\n")
        draft.flush()
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
