"""What a client asks of the pipeline, before any audio is heard."""

import unicodedata
from enum import StrEnum

import msgspec

from sayso.schemas.errors import BadInputError
from sayso.schemas.factors import Factor

LONGEST_ID = 128
MOST_FACTORS = 16
LOCAL = "local"  # who acts, in the audit trail, when it is a command or the Python API and so no key


class Purpose(StrEnum):
    VERIFY = "verify"
    ENROL = "enrol"
    TAKE = "take"  # one take of an enrolment
    IDENTIFY = "identify"
    WATCH = "watch"  # put a voice on the watchlist

    @property
    def enrols(self) -> bool:
        return self in (Purpose.ENROL, Purpose.TAKE)

    @property
    def keeps_takes(self) -> bool:
        return self.enrols or self is Purpose.WATCH

    @property
    def public(self) -> bool:
        """Whether its answers go to the decisions topic and the webhook."""
        return self.enrols or self is Purpose.VERIFY


class Details(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is needed only when an attempt is settled. It stays in SQL, and off the topics."""

    factors: dict[str, Factor] = {}
    consent: str | None = None
    phrase: str | None = None
    entry: str | None = None  # the name on the watchlist


class Claim(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`speaker` is empty where nobody is claimed. An `engine` of None means the speaker's own, or the default.

    Claims by one `actor` with the same `request_id` are one attempt.
    """

    speaker: str = ""
    purpose: Purpose = Purpose.VERIFY
    engine: str | None = None
    call_id: str | None = None
    takes: int = 1
    replace: bool = False
    live: bool = False
    explain: bool = False
    details: Details = Details()
    actor: str = LOCAL
    session: str | None = None
    request_id: str | None = None


def checked_id(text: str, what: str = "speaker id") -> str:
    """Ids are the bank's own text. Only the two Unicode spellings of an accent are made one."""
    name = unicodedata.normalize("NFC", text) if isinstance(text, str) else ""
    if not 0 < len(name) <= LONGEST_ID or not name.isprintable() or name != name.strip():
        raise BadInputError(f"a {what} is 1 to {LONGEST_ID} printable characters, with no space at either end")
    return name


def checked_factors(factors: dict[str, Factor]) -> dict[str, Factor]:
    if len(factors) > MOST_FACTORS or "voice" in factors:
        raise BadInputError(f"give at most {MOST_FACTORS} other factors, none of them named voice")
    if not all(isinstance(factor, Factor) and isinstance(factor.passed, bool) for factor in factors.values()):
        raise BadInputError("give each factor's result as Factor(passed=True) or Factor(passed=False)")
    return {checked_id(name, "factor's name"): factor for name, factor in factors.items()}


def checked(claim: Claim) -> Claim:
    """The claim with every text of the user's in its stored form."""

    def optional(text: str | None, what: str) -> str | None:
        return None if text is None else checked_id(text, what)

    details, claimed = claim.details, claim.purpose.public
    return msgspec.structs.replace(
        claim,
        speaker=checked_id(claim.speaker) if claimed else "",
        call_id=optional(claim.call_id, "call id"),
        request_id=optional(claim.request_id, "request id"),
        details=Details(
            factors=checked_factors(details.factors),
            consent=optional(details.consent, "consent reference"),
            phrase=optional(details.phrase, "phrase label"),
            entry=optional(details.entry, "watchlist name"),
        ),
    )
