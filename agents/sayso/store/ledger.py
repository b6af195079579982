"""An attempt is settled exactly once. The first answer is stored, and any later one repeats it."""

import time
from collections.abc import Callable
from typing import Any

import msgspec
import sqlalchemy as sa

from sayso.monitoring import metrics
from sayso.schemas.claims import Details, Purpose
from sayso.schemas.errors import ServiceError
from sayso.schemas.messages import Attempt, Message, Refused
from sayso.schemas.outcomes import Answer, Decision, Enrolment, Identification, Reason, TakeProblem, Verdict
from sayso.store import audit
from sayso.store.database import Database, Row, after_commit
from sayso.store.tables import attempts, outbox

ANSWER: msgspec.json.Decoder[Answer] = msgspec.json.Decoder(Answer)
DETAILS = msgspec.json.Decoder(Details)
OPEN = attempts.c.deadline.is_not(None)
BY_ID = attempts.select().where(attempts.c.id == sa.bindparam("number"))

_CLOSE = attempts.update().where(attempts.c.id == sa.bindparam("number"))
_REAPER_GRACE_S = 2  # the attempt's own client settles it at the deadline, if it is alive

Apply = Callable[[sa.Connection, Row], Answer]


class Ledger:
    def __init__(self, database: Database, *, notify: bool) -> None:
        """With `notify`, each public answer is queued for the webhook as it is stored."""
        self._database, self._notify = database, notify

    def settle(self, message: Message, apply: Apply) -> Answer:
        """`apply` runs only if the attempt is still open and in time, and must `close` it."""

        def in_time(connection: sa.Connection, row: Row) -> Answer:
            if message.overdue:
                return self.close(connection, row, refusal(row, Reason.TIMEOUT), message)
            return apply(connection, row)

        return self._once(message.attempt.speaker, message.attempt.id, in_time)

    def refuse(self, message: Refused) -> Answer:
        def apply(connection: sa.Connection, row: Row) -> Answer:
            note_match(connection, row, message.listed)
            return self.close(connection, row, refusal(row, message.reason, message.problems), message)

        return self.settle(message, apply)

    def reap(self) -> list[tuple[Row, Answer]]:
        """Settle as `timeout` what a dead client or worker left open."""
        with self._database.read() as connection:
            overdue = attempts.c.deadline < time.time() - _REAPER_GRACE_S
            rows = connection.execute(attempts.select().where(overdue).limit(1000)).all()
        return [(row, self._once(row.speaker, row.id, self._time_out)) for row in rows]

    def answer(self, number: str) -> Answer | None:
        """None while the attempt is open and in time."""
        with self._database.read() as connection:
            row = connection.execute(BY_ID, {"number": number}).one()
        if row.answer is None and row.deadline >= time.time():
            return None
        return self._once(row.speaker, number, self._time_out)

    def close(
        self,
        connection: sa.Connection,
        attempt: Attempt | Row,
        answer: Answer,
        cause: Message | None = None,
        *,
        counted: bool = False,
        weight: float | None = None,
    ) -> Answer:
        """The caller holds the speaker's lock, and has seen that the attempt is open."""
        purpose, latency = Purpose(attempt.purpose), max(0, time.time() - cause.heard_at) if cause else None
        settled = {"answer": msgspec.json.encode(answer).decode(), "reason": answer.reason, "deadline": None}
        connection.execute(
            _CLOSE, {"number": attempt.id, **settled, "latency": latency, "counted": counted, "weight": weight}
        )
        if self._notify and purpose.public:
            connection.execute(outbox.insert(), {"attempt": attempt.id, "due_at": time.time(), "tries": 0})
        after_commit(connection, lambda: metrics.count(purpose, answer, latency))
        return answer

    def _time_out(self, connection: sa.Connection, row: Row) -> Answer:
        return self.close(connection, row, refusal(row, Reason.TIMEOUT))

    def _once(self, speaker: str, number: str, apply: Apply) -> Answer:
        with self._database.write(speaker) as connection:
            row = connection.execute(BY_ID, {"number": number}).first()
            if row is None or row.speaker != speaker:
                raise ServiceError(f"attempt {number} was never reserved here; do all share one SAYSO_DATABASE?")
            return apply(connection, row) if row.answer is None else ANSWER.decode(row.answer)


def note_match(connection: sa.Connection, row: Row, listed: str | None) -> None:
    if listed is not None:
        audit.record(connection, row.actor, "watchlist.match", row.speaker, f"attempt {row.id} matches {listed}")


def refusal(attempt: Attempt | Row, reason: Reason, problems: tuple[TakeProblem, ...] = ()) -> Answer:
    match attempt.purpose:
        case Purpose.VERIFY:
            return decision(attempt, Verdict.refusal(reason))
        case Purpose.IDENTIFY:
            return Identification(outcome=reason.outcome, reason=reason, engine=attempt.engine, attempt_id=attempt.id)
    return enrolment(attempt, reason, problems)


def decision(attempt: Attempt | Row, verdict: Verdict) -> Decision:
    names = {"speaker": attempt.speaker, "engine": attempt.engine, "attempt_id": attempt.id, "call_id": attempt.call_id}
    fields: dict[str, Any] = msgspec.structs.asdict(verdict) | names
    return Decision(**fields)


def enrolment(
    attempt: Attempt | Row, reason: Reason | None, problems: tuple[TakeProblem, ...] = (), needed: int = 0
) -> Enrolment:
    names = {"speaker": attempt.speaker, "engine": attempt.engine, "attempt_id": attempt.id}
    return Enrolment(enrolled=reason is None, reason=reason, problems=problems, takes_needed=needed, **names)
