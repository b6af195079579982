"""An attempt is reserved against the speaker's tries before it is scored."""

import hashlib
import time
import uuid
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from sayso.audio.clock import to_seconds
from sayso.decision import lockout
from sayso.decision.tries import MAX_TRIES
from sayso.schemas.claims import Claim, Purpose
from sayso.schemas.errors import ConflictError
from sayso.schemas.messages import Attempt
from sayso.schemas.outcomes import Answer, Reason
from sayso.settings import Settings
from sayso.store.database import Database, Row
from sayso.store.erasure import Eraser, erased_at
from sayso.store.ledger import ANSWER, BY_ID, Ledger, refusal
from sayso.store.sessions import latest_details
from sayso.store.tables import attempts, counters, speakers
from sayso.vad.endpointer import MAX_PHRASE

LONGEST_CALL_S = 3600  # a switch may use a call's id again
SAME_CALL = (
    (attempts.c.speaker == sa.bindparam("claimed"))
    & (attempts.c.call_id == sa.bindparam("call"))
    & (attempts.c.opened_at > sa.bindparam("since"))
)

_IN_FLIGHT = (attempts.c.deadline >= sa.bindparam("now")) & (attempts.c.purpose == Purpose.VERIFY.value)
_COUNT = sa.select(sa.func.count()).select_from(attempts)
_STATE = (
    sa.select(
        speakers,
        counters.c.value.label("watchlist"),
        _COUNT.where(_IN_FLIGHT, attempts.c.speaker == sa.bindparam("claimed")).scalar_subquery().label("in_flight"),
        _COUNT.where(SAME_CALL, _IN_FLIGHT | attempts.c.counted).scalar_subquery().label("in_this_call"),
    )
    .select_from(counters.outerjoin(speakers, speakers.c.id == sa.bindparam("claimed")))
    .where(counters.c.name == "watchlist")
)
_INSERT = attempts.insert()
_PAUSE_S = 2  # room for the wait that ends a phrase
_REPEATABLE_S = 86_400
_NO_CALL = "-"  # takes that come with no call id go together


class Repeated(NamedTuple):
    """The same request came before. `answer` is None while that attempt is still open."""

    id: str
    answer: Answer | None


class Claims:
    def __init__(self, settings: Settings, database: Database, ledger: Ledger, eraser: Eraser) -> None:
        self._settings, self._database, self._ledger, self._eraser = settings, database, ledger, eraser

    @property
    def longest_live_try_s(self) -> float:
        return self._settings.no_input_s + to_seconds(MAX_PHRASE) + _PAUSE_S + self._settings.timeout_s

    def reserve(
        self, claim: Claim, default_engine: str, reply: int = 0, digest: str | None = None
    ) -> Attempt | Answer | Repeated:
        """The attempt to send on, or the stored refusal. `digest` tells a repeated request from a misused id."""
        number = _attempt_id(claim)
        call_id = claim.call_id or (_NO_CALL if claim.purpose is Purpose.TAKE else number)
        with self._database.write(claim.speaker) as connection:
            if claim.request_id and (earlier := connection.execute(BY_ID, {"number": number}).first()):
                if earlier.digest != digest:
                    raise ConflictError("this idempotency key was used for a different request")
                if earlier.answer and not earlier.reason and not _stands(connection, earlier):
                    raise ConflictError("this request succeeded over a day ago, or before its speaker was erased")
                return Repeated(number, earlier.answer and ANSWER.decode(earlier.answer))
            now = time.time()
            about = {"claimed": claim.speaker, "call": call_id, "now": now, "since": now - LONGEST_CALL_S}
            state = connection.execute(_STATE, about).one()
            if self._eraser.expire_if_idle(connection, state):
                state = connection.execute(_STATE, about).one()
            attempt = Attempt(
                id=number,
                purpose=claim.purpose,
                speaker=claim.speaker,
                call_id=call_id,
                engine=claim.engine or state.engine or default_engine,
                takes=claim.takes,
                deadline=now + (self.longest_live_try_s if claim.live else self._settings.timeout_s),
                patience_s=self._settings.timeout_s,
                revision=state.revision or "",
                phrase=state.phrase,
                watchlist=state.watchlist,
                no_input_s=self._settings.no_input_s if claim.live else None,
                explain=claim.explain,
                reply=reply,
            )
            details = latest_details(connection, claim.session) if claim.session else claim.details
            names = ("id", "purpose", "speaker", "call_id", "engine", "deadline", "reply")
            row = {name: getattr(attempt, name) for name in names} | {"opened_at": now, "counted": False}
            origin = {"actor": claim.actor, "session": claim.session, "digest": digest}
            connection.execute(_INSERT, {**row, **origin, "details": msgspec.json.encode(details).decode()})
            reason = _obstacle(claim, attempt, state, now)
            return attempt if reason is None else self._ledger.close(connection, attempt, refusal(attempt, reason))


def _attempt_id(claim: Claim) -> str:
    if claim.request_id is None:
        return uuid.uuid4().hex
    return hashlib.sha256(f"{claim.actor}\n{claim.request_id}".encode()).hexdigest()[:32]


def _stands(connection: sa.Connection, success: Row) -> bool:
    """Whether an accept may be given again. A search's row has no speaker, so its answer is asked."""
    speaker = ANSWER.decode(success.answer).speaker or ""
    return bool(success.opened_at >= max(time.time() - _REPEATABLE_S, erased_at(connection, "speaker", speaker)))


def _obstacle(claim: Claim, attempt: Attempt, state: Row, now: float) -> Reason | None:
    if state.opted_out:
        return Reason.OPTED_OUT
    if claim.purpose is not Purpose.VERIFY:
        return Reason.ALREADY_ENROLLED if state.revision and not claim.replace else None
    if not state.revision:
        return Reason.EXPIRED if state.id else Reason.NOT_ENROLLED
    if state.engine != attempt.engine:
        return Reason.ENGINE_MISMATCH
    # Attempts in flight hold their tries, so parallel calls get no extra guesses.
    if state.in_flight >= lockout.tries_left(state.failures, state.failed_at, now) or state.in_this_call >= MAX_TRIES:
        return Reason.LOCKED
    return None
