"""Checking that a record on the decisions topic is Sayso's."""

import base64
from collections.abc import Iterable
from contextlib import suppress

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from sayso.schemas.errors import DeniedError
from sayso.schemas.messages import DECISIONS, SIGNATURE_HEADER
from sayso.schemas.outcomes import Answer
from sayso.schemas.records import SigningKey


def read_decision(value: bytes, headers: Iterable[tuple[str, bytes]], keys: Iterable[SigningKey]) -> Answer:
    """The answer in a Kafka record, if one of `keys` signed it; otherwise DeniedError."""
    signer, _, signature = dict(headers).get(SIGNATURE_HEADER, b"").partition(b",")
    for key in keys:
        if key.id.encode() == signer:
            with suppress(InvalidSignature, ValueError):
                public = Ed25519PublicKey.from_public_bytes(base64.b64decode(key.public_key))
                public.verify(base64.b64decode(signature), value)
                return DECISIONS.decode(value)
    raise DeniedError("this record was not signed by any of the keys")
