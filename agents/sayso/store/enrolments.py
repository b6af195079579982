"""Storing a new template, and the takes that are gathered one by one on the way to it."""

import time

import sqlalchemy as sa

from sayso.schemas.messages import MIN_TAKES, Attempt, Drafted, Enrolled
from sayso.schemas.outcomes import Answer, Reason
from sayso.schemas.speech import Utterance
from sayso.schemas.template import TAKES
from sayso.store import audit, signatures
from sayso.store.claims import LONGEST_CALL_S
from sayso.store.database import Database, Row
from sayso.store.erasure import Eraser, note_erasure
from sayso.store.imprints import Imprints, retire_takes
from sayso.store.ledger import DETAILS, Ledger, enrolment
from sayso.store.tables import attempts, drafts, speakers, voices
from sayso.store.vault import Vault


class Enrolments:
    def __init__(self, database: Database, ledger: Ledger, eraser: Eraser, vault: Vault) -> None:
        self._database, self._ledger, self._eraser, self._vault = database, ledger, eraser, vault

    def enrol(self, message: Enrolled) -> Answer:
        def apply(connection: sa.Connection, row: Row) -> Answer:
            speaker, answer = row.speaker, self._ledger.close(connection, row, enrolment(row, None), message)
            # The consent may have come with any of the takes.
            earlier = sa.select(attempts.c.details).join(drafts, drafts.c.id == attempts.c.id).where(_gathered(row))
            given = [DETAILS.decode(text) for text in (row.details, *connection.scalars(earlier))]
            standing = connection.scalar(sa.select(speakers.c.consent).where(speakers.c.id == speaker))
            consent = next((details.consent for details in given if details.consent), standing)
            phrase = next((details.phrase for details in given if details.phrase), None)

            connection.execute(drafts.delete().where(drafts.c.speaker == speaker))
            if replaced := self._eraser.remove_template(
                connection, speaker, Reason.NOT_ENROLLED, Reason.ALREADY_ENROLLED
            ):
                note_erasure(connection, "speaker", speaker, row.opened_at)
                retire_takes(connection, speaker)
            record = {"id": speaker, "engine": row.engine, "revision": row.id, "enrolled_at": time.time()}
            labels = {"consent": consent, "phrase": phrase}
            connection.execute(speakers.insert(), {**record, **labels, "opted_out": False, "failures": 0})
            connection.execute(
                voices.insert(), {"speaker": speaker, "template": message.template, "takes": message.takes}
            )
            Imprints(connection, self._vault, speaker)
            action = "speaker.replace" if replaced else "speaker.enrol"
            audit.record(connection, row.actor, action, speaker, f"consent {consent}" if consent else "")
            signatures.put(connection, speaker, row.engine, message.model, message.signature)
            return answer

        return self._ledger.settle(message, apply)

    def draft(self, message: Drafted) -> Answer:
        def apply(connection: sa.Connection, row: Row) -> Answer:
            connection.execute(drafts.delete().where(drafts.c.speaker == row.speaker, drafts.c.id.in_(message.dropped)))
            if message.take:
                take = {"speaker": row.speaker, "id": row.id, "call_id": row.call_id, "sealed": message.take}
                connection.execute(drafts.insert(), {**take, "at": time.time()})
            held = connection.scalar(sa.select(sa.func.count()).where(_gathered(row))) or 0
            answer = enrolment(row, Reason.MORE_TAKES, message.problems, needed=max(1, MIN_TAKES - held))
            return self._ledger.close(connection, row, answer, message)

        return self._ledger.settle(message, apply)

    def gathered(self, attempt: Attempt) -> dict[str, Utterance]:
        """The good takes so far in this attempt's call, oldest first."""
        with self._database.read() as connection:
            rows = connection.execute(drafts.select().where(_gathered(attempt)).order_by(drafts.c.at)).all()
        return {row.id: TAKES.decode(self._vault.open(attempt.speaker, row.sealed))[0] for row in rows}

    def drop_abandoned(self) -> None:
        with self._database.write("drafts") as connection:
            connection.execute(drafts.delete().where(drafts.c.at < time.time() - LONGEST_CALL_S))


def _gathered(attempt: Attempt | Row) -> sa.ColumnElement[bool]:
    recent = drafts.c.at > time.time() - LONGEST_CALL_S
    return (drafts.c.speaker == attempt.speaker) & (drafts.c.call_id == attempt.call_id) & recent
