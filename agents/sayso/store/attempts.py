"""An attempt is reserved against the speaker's tries before it is scored, and settled exactly once."""

import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from sayso.decision import lockout
from sayso.decision.tries import MAX_TRIES, Judgement
from sayso.monitoring import metrics
from sayso.schemas.errors import ServiceError
from sayso.schemas.messages import Attempt, Enrolled, Message, Refused, Scored
from sayso.schemas.outcomes import Answer, Decision, Enrolment, Reason, TakeProblem, Verdict
from sayso.store.cache import TemplateCache
from sayso.store.database import Database
from sayso.store.tables import attempts, speakers

_ANSWER: msgspec.json.Decoder[Answer] = msgspec.json.Decoder(Answer)
_OPEN = attempts.c.deadline.is_not(None)
_STATE = sa.select(*speakers.c["opted_out", "engine", "revision", "failures", "failed_at"])
_LONGEST_CALL_S = 3600  # a switch may use a call's id again
_REAPER_GRACE_S = 2  # the attempt's own client settles it at the deadline, if it is alive
Row = sa.Row[*tuple[Any, ...]]


class Claim(NamedTuple):
    """What a client asks for. An `engine` of None means the one that the speaker enrolled with."""

    speaker: str
    engine: str | None
    call_id: str | None = None
    takes: int = 1
    enrolling: bool = False
    replace: bool = False


class Attempts:
    def __init__(self, database: Database, cache: TemplateCache) -> None:
        self._database, self._cache = database, cache

    def reserve(self, claim: Claim, default_engine: str, timeout_s: float) -> Attempt | Answer:
        """The attempt to send on, or the stored refusal."""
        number = uuid.uuid4().hex
        with self._database.write(claim.speaker) as connection:
            now, speaker = time.time(), connection.execute(_STATE.where(speakers.c.id == claim.speaker)).first()
            attempt = Attempt(
                id=number,
                speaker=claim.speaker,
                call_id=claim.call_id or number,
                engine=claim.engine or (speaker and speaker.engine) or default_engine,
                revision=None if claim.enrolling else (speaker and speaker.revision) or "",
                takes=claim.takes,
                deadline=now + timeout_s,
            )
            reason = _obstacle(connection, claim, attempt, speaker, now)
            row = {name: getattr(attempt, name) for name in ("id", "speaker", "call_id", "engine", "enrolling")}
            connection.execute(
                attempts.insert(), {**row, "opened_at": now, "deadline": attempt.deadline, "counted": False}
            )
            if reason is None:
                return attempt
            answer = _close(connection, _refusal(attempt, reason))
        metrics.count(answer)
        return answer

    def refuse(self, message: Refused) -> Answer:
        return self._settle(
            message, lambda connection, row: _close(connection, _refusal(row, message.reason, message.problems))
        )

    def decide(self, message: Scored, judge: Callable[[Sequence[float | None]], Judgement]) -> Answer:
        """`judge` is given the weights of the call's earlier tries."""

        def apply(connection: sa.Connection, row: Row) -> Answer:
            tries = (
                sa.select(attempts.c.weight).where(_same_call(row), attempts.c.counted).order_by(attempts.c.opened_at)
            )
            verdict, weight = judge(connection.scalars(tries).all())
            speaker = speakers.update().where(speakers.c.id == row.speaker)
            if failed := lockout.is_failure(verdict):
                connection.execute(speaker.values(failures=speakers.c.failures + 1, failed_at=time.time()))
            elif verdict.accepted:
                connection.execute(speaker.values(failures=0, failed_at=None, accepted_at=time.time()))
                if message.successor:
                    unchanged = speaker.where(speakers.c.revision == message.attempt.revision)
                    connection.execute(unchanged.values(template=message.successor, revision=row.id))
                    self._cache.drop(message.attempt.revision)
            return _close(connection, _decision(row, verdict), counted=failed, weight=weight)

        return self._settle(message, apply)

    def enrol(self, message: Enrolled) -> Answer:
        def apply(connection: sa.Connection, row: Row) -> Answer:
            answer = _close(connection, _enrolment(row, None))
            self.erase(connection, row.speaker, Reason.NOT_ENROLLED, Reason.ALREADY_ENROLLED)
            record = {"id": row.speaker, "engine": row.engine, "revision": row.id, "enrolled_at": time.time()}
            sealed = {"template": message.template, "takes": message.takes}
            connection.execute(speakers.insert(), {**record, **sealed, "opted_out": False, "failures": 0})
            return answer

        return self._settle(message, apply)

    def erase(self, connection: sa.Connection, speaker: str, verifying: Reason, enrolling: Reason) -> bool:
        """Remove a speaker's row and refuse the attempts in flight, so that none is judged by the old template."""
        for row in connection.execute(attempts.select().where(_OPEN, attempts.c.speaker == speaker)).all():
            metrics.count(_close(connection, _refusal(row, enrolling if row.enrolling else verifying)))
        self.forget_tries(connection, speaker)
        old = connection.execute(
            speakers.delete().where(speakers.c.id == speaker).returning(speakers.c.revision)
        ).first()
        self._cache.drop(old.revision if old else None)
        return old is not None

    def forget_tries(self, connection: sa.Connection, speaker: str) -> None:
        """Calls in progress start afresh. The answers stay on record."""
        connection.execute(
            attempts.update().where(attempts.c.speaker == speaker, attempts.c.counted).values(counted=False)
        )

    def reap(self) -> list[Answer]:
        """Settle as `timeout` what a dead client or worker left open."""
        with self._database.read() as connection:
            overdue = attempts.c.deadline < time.time() - _REAPER_GRACE_S
            rows = connection.execute(attempts.select().where(overdue).limit(1000)).all()
        return [self._settle_row(row.speaker, row.id, None, _time_out) for row in rows]

    def _settle(self, message: Message, apply: Callable[[sa.Connection, Row], Answer]) -> Answer:
        return self._settle_row(message.attempt.speaker, message.attempt.id, message.heard_at, apply)

    def _settle_row(
        self, speaker: str, number: str, heard_at: float | None, apply: Callable[[sa.Connection, Row], Answer]
    ) -> Answer:
        """The first answer is stored and any later one repeats it. Past the deadline the answer is `timeout`."""
        with self._database.write(speaker) as connection:
            row = connection.execute(
                attempts.select().where(attempts.c.id == number, attempts.c.speaker == speaker)
            ).first()
            if row is None:
                raise ServiceError(f"attempt {number} was never reserved here; do all share one SAYSO_DATABASE?")
            if row.answer is not None:
                return _ANSWER.decode(row.answer)
            answer = (_time_out if time.time() > row.deadline else apply)(connection, row)
        metrics.count(answer, heard_at)
        return answer


def _obstacle(
    connection: sa.Connection, claim: Claim, attempt: Attempt, speaker: Row | None, now: float
) -> Reason | None:
    if speaker and speaker.opted_out:
        return Reason.OPTED_OUT
    if claim.enrolling:
        return Reason.ALREADY_ENROLLED if speaker and not claim.replace else None
    if speaker is None:
        return Reason.NOT_ENROLLED
    if speaker.engine != attempt.engine:
        return Reason.ENGINE_MISMATCH

    def count(*conditions: sa.ColumnElement[bool]) -> int:
        return connection.scalar(sa.select(sa.func.count()).where(*conditions)) or 0

    # Attempts in flight hold their tries, so parallel calls get no extra guesses.
    in_flight = (attempts.c.deadline >= now) & ~attempts.c.enrolling
    if count(in_flight, attempts.c.speaker == claim.speaker) >= lockout.tries_left(
        speaker.failures, speaker.failed_at, now
    ):
        return Reason.LOCKED
    if claim.call_id and count(_same_call(attempt), in_flight | attempts.c.counted) >= MAX_TRIES:
        return Reason.LOCKED
    return None


def _same_call(attempt: Attempt | Row) -> sa.ColumnElement[bool]:
    recent = attempts.c.opened_at > time.time() - _LONGEST_CALL_S
    return (attempts.c.speaker == attempt.speaker) & (attempts.c.call_id == attempt.call_id) & recent


def _close(connection: sa.Connection, answer: Answer, **columns: object) -> Answer:
    settled = {"answer": msgspec.json.encode(answer).decode(), "deadline": None, **columns}
    connection.execute(attempts.update().where(attempts.c.id == answer.attempt_id, _OPEN), settled)
    return answer


def _time_out(connection: sa.Connection, row: Row) -> Answer:
    return _close(connection, _refusal(row, Reason.TIMEOUT))


def _refusal(attempt: Attempt | Row, reason: Reason, problems: tuple[TakeProblem, ...] = ()) -> Answer:
    return _enrolment(attempt, reason, problems) if attempt.enrolling else _decision(attempt, Verdict.refusal(reason))


def _decision(attempt: Attempt | Row, verdict: Verdict) -> Decision:
    names = {"speaker": attempt.speaker, "engine": attempt.engine, "attempt_id": attempt.id, "call_id": attempt.call_id}
    fields: dict[str, Any] = msgspec.structs.asdict(verdict) | names
    return Decision(**fields)


def _enrolment(attempt: Attempt | Row, reason: Reason | None, problems: tuple[TakeProblem, ...] = ()) -> Enrolment:
    names = {"speaker": attempt.speaker, "engine": attempt.engine, "attempt_id": attempt.id}
    return Enrolment(enrolled=reason is None, reason=reason, problems=problems, **names)
