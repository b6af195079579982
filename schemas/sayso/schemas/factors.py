"""Results of checks other than the voice."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

import msgspec

from sayso.schemas.errors import BadInputError

FACTOR_TEXT = r"^([^:]+):(pass|fail)(?::(-?[0-9]{1,3}(?:\.[0-9]+)?))?$"


class Factor(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the bank's own check found: a PIN, a password, a fingerprint. Sayso never sees the secret itself.

    `score` is a natural-log likelihood ratio, from a matcher that gives one.
    """

    passed: bool
    score: Annotated[float, msgspec.Meta(ge=-1000, le=1000)] | None = None


def parse_factors(texts: Iterable[str]) -> dict[str, Factor]:
    """As they are written in a query or a command: `pin:pass`, `pin:fail` or `fingerprint:pass:3.2`."""
    factors: dict[str, Factor] = {}
    for text in texts:
        if not (found := re.fullmatch(FACTOR_TEXT, text)):
            raise BadInputError(f"write a factor as NAME:pass, NAME:fail or NAME:pass:SCORE, not {text!r}")
        name, result, score = found.groups()
        if name in factors:
            raise BadInputError(f"the factor {name!r} is given twice")
        factors[name] = Factor(result == "pass", None if score is None else float(score))
    return factors


def write_factors(factors: Mapping[str, Factor]) -> list[str]:
    return [
        f"{name}:{'pass' if factor.passed else 'fail'}" + ("" if factor.score is None else f":{factor.score:f}")
        for name, factor in factors.items()
    ]
