"""What a key may ask of a live stream."""

from sayso.client.pipeline import prepared
from sayso.decision.tries import MAX_TRIES
from sayso.engines.catalogue import DEFAULT
from sayso.gateway.door import require
from sayso.schemas.api import SessionOptions
from sayso.schemas.claims import Claim, Details, Purpose
from sayso.schemas.errors import BadInputError
from sayso.schemas.factors import parse_factors
from sayso.schemas.messages import MAX_TAKES
from sayso.schemas.records import ApiKey, Role
from sayso.store.sessions import Ticket


def ticket_for(speaker: str, options: SessionOptions, key: ApiKey, *, explain: bool = False) -> Ticket:
    enrolling = options.purpose == "enrol"
    require(key, [Role.ENROL if enrolling else Role.VERIFY])
    if not enrolling and (options.replace or options.consent or options.phrase):
        raise BadInputError("replace, consent and phrase are for the purpose enrol")
    if enrolling and explain:
        raise BadInputError("explain is for the purpose verify")
    claim = Claim(
        speaker=speaker,
        purpose=Purpose.TAKE if enrolling else Purpose.VERIFY,
        engine=options.engine or (DEFAULT if enrolling else None),
        call_id=options.call_id,
        replace=options.replace,
        live=True,
        explain=explain,
        details=Details(factors=parse_factors(options.factor), consent=options.consent, phrase=options.phrase),
        actor=key.name,
    )
    return Ticket(prepared(claim), options.tries or (MAX_TAKES if enrolling else MAX_TRIES))
