"""Settling a verification or a search, in one transaction with the speaker's failures and imprints."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from sayso.decision import lockout
from sayso.schemas.factors import Factor
from sayso.schemas.messages import Matched, Scored
from sayso.schemas.outcomes import Answer, Identification, Match, Reason, Verdict
from sayso.scoring.replay import is_replay
from sayso.store import shadows
from sayso.store.cache import TemplateCache
from sayso.store.claims import LONGEST_CALL_S, SAME_CALL
from sayso.store.database import Database, Row, after_commit
from sayso.store.erasure import Eraser
from sayso.store.imprints import Imprints
from sayso.store.ledger import DETAILS, Ledger, decision, note_match
from sayso.store.tables import attempts, speakers, voices
from sayso.store.vault import Vault

_MATCHES = 5
_EARLIER = sa.select(attempts.c.weight).where(SAME_CALL, attempts.c.counted).order_by(attempts.c.opened_at)
_SPEAKER = speakers.update().where(speakers.c.id == sa.bindparam("claimed"))
_FAIL = _SPEAKER.values(failures=speakers.c.failures + 1, failed_at=sa.bindparam("now"))
_ACCEPT = _SPEAKER.values(failures=0, failed_at=None, accepted_at=sa.bindparam("now"))


class Context(NamedTuple):
    """What only the database knows of a try: the weights of its call's failed tries, and the other factors."""

    earlier: Sequence[float | None]
    replayed: bool
    factors: dict[str, Factor]


class Ruling(NamedTuple):
    """`final` is the `voice` with the other factors. `calibration` names the scale of any shadow trials."""

    voice: Verdict
    final: Verdict
    weight: float | None
    calibration: str = ""


class Verdicts:
    def __init__(self, database: Database, ledger: Ledger, eraser: Eraser, cache: TemplateCache, vault: Vault) -> None:
        self._database, self._ledger, self._eraser, self._cache, self._vault = database, ledger, eraser, cache, vault

    def decide(self, message: Scored, judge: Callable[[Context], Ruling]) -> Answer:
        def apply(connection: sa.Connection, row: Row) -> Answer:
            about = {"claimed": row.speaker, "now": time.time()}
            call = {"claimed": row.speaker, "call": row.call_id, "since": time.time() - LONGEST_CALL_S}
            earlier = connection.scalars(_EARLIER, call).all() if row.call_id != row.id else []
            # Under the speaker's lock, so that of two parallel calls with one recording only one can be fresh.
            heard = Imprints(connection, self._vault, row.speaker) if message.imprint else None
            replayed = bool(heard and message.imprint and is_replay(message.imprint, heard.all()))
            voice, final, weight, calibration = judge(Context(earlier, replayed, DETAILS.decode(row.details).factors))

            note_match(connection, row, message.listed)
            if final.score is None:  # nothing is told of the voice, so nothing is held against it
                return self._ledger.close(connection, row, decision(row, final), message)
            if heard and message.imprint and not replayed:
                heard.remember(row.id, "accepted" if voice.accepted else "failed", message.imprint)
            # Other factors may carry a call whose voice failed, but that was a guess at the voice all the same.
            if failed := lockout.is_failure(voice) or lockout.is_failure(final):
                connection.execute(_FAIL, about)
            elif voice.accepted and final.accepted:
                connection.execute(_ACCEPT, about)
                shadows.record(connection, message, calibration, voice.threshold or 0)
                if message.successor:
                    self._succeed(connection, message, message.successor)
            return self._ledger.close(connection, row, decision(row, final), message, counted=failed, weight=weight)

        return self._ledger.settle(message, apply)

    def identify(self, message: Matched, ranked: Sequence[tuple[str, Verdict]]) -> Answer:
        """A search counts no failure and is not remembered, so the same recording can then be verified."""
        best, verdict = ranked[0] if ranked else ("", Verdict.refusal(Reason.UNKNOWN))
        if verdict.accepted and (objection := self._objection(best, message.imprint)):
            verdict = verdict.overruled(objection)
        elif lockout.is_failure(verdict):
            verdict = verdict.overruled(Reason.UNKNOWN)
        # Nothing limits the searches, so a score would let a guesser practise.
        fields: dict[str, Any] = msgspec.structs.asdict(verdict) | {"score": None}
        if verdict.accepted:
            matches = tuple(Match(who, one.score) for who, one in ranked[:_MATCHES] if one.score is not None)
            fields |= {"speaker": best, "score": verdict.score, "matches": matches}
        answer = Identification(**fields, engine=message.attempt.engine, attempt_id=message.attempt.id)
        return self._ledger.settle(
            message, lambda connection, row: self._ledger.close(connection, row, answer, message)
        )

    def _objection(self, speaker: str, imprint: bytes | None) -> Reason | None:
        with self._database.write(speaker) as connection:
            row = connection.execute(speakers.select().where(speakers.c.id == speaker)).first()
            if row is None or not row.revision or self._eraser.expire_if_idle(connection, row):
                return Reason.UNKNOWN
            if lockout.locked_until(row.failures, row.failed_at) > time.time():
                return Reason.LOCKED
            if imprint and is_replay(imprint, Imprints(connection, self._vault, speaker).all()):
                return Reason.REPLAY
        return None

    def _succeed(self, connection: sa.Connection, message: Scored, successor: bytes) -> None:
        attempt = message.attempt
        unchanged = _SPEAKER.where(speakers.c.revision == attempt.revision).values(revision=attempt.id)
        if connection.execute(unchanged, {"claimed": attempt.speaker}).rowcount:
            connection.execute(voices.update().where(voices.c.speaker == attempt.speaker).values(template=successor))
            after_commit(connection, lambda: self._cache.drop(attempt.revision))
