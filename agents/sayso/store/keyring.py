"""The master keys. The first seals; the others still open what was sealed before a rotation."""

import base64
import hashlib
import hmac
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from sayso.schemas.errors import BadInputError
from sayso.settings import Settings

FINGERPRINT = 8


class Key:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self.fingerprint = hashlib.sha256(b"sayso key fingerprint" + secret).digest()[:FINGERPRINT]

    def derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self.secret, purpose, "sha256")


class Keyring:
    """From `SAYSO_KEY`, or else from the key file, which is read again when it changes."""

    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        self.path: Path | None = None
        self._read_at: tuple[int, int] | None = None
        if settings.key:
            self.origin = "SAYSO_KEY"
            self._keys = self._parse(settings.key.get_secret_value().encode())
            return
        self.path = settings.state_folder() / "template.key"
        self.origin = str(self.path)
        if create and not self.path.exists():
            with suppress(FileExistsError):
                self._write(self.path, b"", replace=False)
        try:
            self._read(self.path)
        except OSError as error:
            fault = f"{self.path}: {error.strerror}; restore the key there, or set SAYSO_KEY to it"
            raise BadInputError(fault) from error

    @property
    def keys(self) -> list[Key]:
        if self.path:
            with suppress(OSError):
                self._read(self.path)
        return self._keys

    def find(self, fingerprint: bytes) -> Key | None:
        return next((key for key in self.keys if key.fingerprint == fingerprint), None)

    def add_new(self) -> None:
        """Put a fresh key first in the key file. `SAYSO_KEY` is its operator's to change."""
        if self.path:
            self._write(self.path, self.path.read_bytes(), replace=True)

    def _read(self, path: Path) -> None:
        status = path.stat()
        if self._read_at != (version := (status.st_ino, status.st_mtime_ns)):
            self._keys, self._read_at = self._parse(path.read_bytes()), version

    def _parse(self, text: bytes) -> list[Key]:
        with suppress(ValueError):
            secrets = [base64.b64decode(part, validate=True) for part in text.replace(b",", b" ").split()]
            if {len(secret) for secret in secrets} == {32}:
                return [Key(secret) for secret in secrets]
        raise BadInputError(f"{self.origin} must be 32 bytes in base64, as `openssl rand -base64 32` prints")

    @staticmethod
    def _write(path: Path, older: bytes, *, replace: bool) -> None:
        """The file appears whole, with mode 600, and is on the disk before anything is sealed with it."""
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / "key"
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                file.write(base64.b64encode(os.urandom(32)) + b"\n" + older)
                file.flush()
                os.fsync(file.fileno())
            if replace:
                draft.replace(path)
            else:
                path.hardlink_to(draft)
