"""A session lets a switch that holds no key stream one claim, once. Any gateway can serve any part of it."""

import time
import uuid
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from sayso.schemas.claims import Claim, Details, checked_factors, checked_id
from sayso.schemas.errors import ConflictError, DeniedError, NotFoundError
from sayso.schemas.factors import Factor
from sayso.schemas.outcomes import Outcome, outcome_of
from sayso.schemas.records import Session, moment
from sayso.store.api_keys import hashed
from sayso.store.database import Database, Row
from sayso.store.ledger import ANSWER, OPEN
from sayso.store.tables import attempts, sessions

_UNUSED_S = 300
_KEPT_S = 86_400
_CLAIM = msgspec.json.Decoder(Claim)


class Ticket(NamedTuple):
    """What a stream may do."""

    claim: Claim
    tries: int


class Sessions:
    def __init__(self, database: Database, longest_try_s: float) -> None:
        self._database, self._longest_try_s = database, longest_try_s

    def open(self, ticket: Ticket) -> Session:
        number, token, expiry = uuid.uuid4().hex, str(uuid.uuid4()), time.time() + _UNUSED_S  # Asterisk needs a UUID
        call_id = ticket.claim.call_id or number
        claim = replace(ticket.claim, session=number, call_id=call_id)
        row = {
            "id": number,
            "token": hashed(token),
            "speaker": claim.speaker,
            "call_id": call_id,
            "claim": _json(claim),
        }
        with self._database.write(number) as connection:
            connection.execute(
                sessions.insert(), {**row, "tries": ticket.tries, "status": "open", "expires_at": expiry}
            )
        return Session(
            id=number, token=token, speaker=claim.speaker, call_id=call_id, status="open", expires_at=moment(expiry)
        )

    def redeem(self, token: str) -> Ticket:
        now, digest = time.time(), hashed(token.lower())
        unused = (sessions.c.token == digest) & (sessions.c.status == "open") & (sessions.c.expires_at > now)
        started = {"status": "streaming", "expires_at": now + (sessions.c.tries + 1.0) * self._longest_try_s}
        with self._database.write(digest) as connection:
            row = connection.execute(sessions.update().where(unused).values(started).returning(sessions)).first()
        if row is None:
            raise DeniedError("the session's token is unknown, used or expired")
        return Ticket(_CLAIM.decode(row.claim), row.tries)

    def end(self, number: str) -> None:
        with self._database.write(number) as connection:
            connection.execute(sessions.update().where(sessions.c.id == number).values(status="ended"))

    def get(self, number: str) -> Session:
        with self._database.read() as connection:
            return self._session(connection, _row(connection, number))

    def _session(self, connection: sa.Connection, row: Row) -> Session:
        made = sa.select(attempts.c.answer).where(_tries_of(row)).order_by(attempts.c.opened_at)
        stored = connection.scalars(made).all()
        answers, status = [ANSWER.decode(text) for text in stored if text], row.status
        last = outcome_of(answers[-1]) if answers and all(stored) else None
        # The answers alone can show that it is over, in case its gateway died before it could say so.
        if status == "streaming" and last and (last is not Outcome.RETRY or len(answers) == row.tries):
            status = "ended"
        elif status != "ended" and row.expires_at < time.time():
            status = "expired"
        return Session(
            id=row.id,
            speaker=row.speaker,
            call_id=row.call_id,
            status=status,
            outcome={"ended": last or Outcome.UNAVAILABLE, "expired": Outcome.UNAVAILABLE}.get(status),
            answers=answers,
            expires_at=moment(row.expires_at),
        )

    def add_factor(self, number: str, name: str, factor: Factor) -> None:
        """It counts for the try in progress too."""
        with self._database.write(self.get(number).speaker) as connection:
            row = _row(connection, number)
            if self._session(connection, row).outcome:
                raise ConflictError("this session is over; give other factors' results before the caller has spoken")
            claim = _CLAIM.decode(row.claim)
            details = replace(claim.details, factors=checked_factors(claim.details.factors | {name: factor}))
            changed = _json(replace(claim, details=details))
            connection.execute(sessions.update().where(sessions.c.id == number).values(claim=changed))
            connection.execute(attempts.update().where(_tries_of(row), OPEN).values(details=_json(details)))

    def drop_old(self) -> None:
        with self._database.write("sessions") as connection:
            connection.execute(sessions.delete().where(sessions.c.expires_at < time.time() - _KEPT_S))


def latest_details(connection: sa.Connection, number: str) -> Details:
    return _CLAIM.decode(_row(connection, number).claim).details


def _row(connection: sa.Connection, number: str) -> Row:
    row = connection.execute(sessions.select().where(sessions.c.id == checked_id(number, "session id"))).first()
    if row is None:
        raise NotFoundError("there is no such session")
    return row


def _tries_of(session: Row) -> sa.ColumnElement[bool]:
    same_call = (attempts.c.speaker == session.speaker) & (attempts.c.call_id == session.call_id)
    return sa.and_(same_call, attempts.c.session == session.id)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
