"""Results of checks other than the voice."""

from typing import Annotated

import msgspec


class Factor(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the bank's own check found: a PIN, a password, a fingerprint. Sayso never sees the secret itself.

    `score` is a natural-log likelihood ratio, from a matcher that gives one.
    """

    passed: bool
    score: Annotated[float, msgspec.Meta(ge=-1000, le=1000)] | None = None
