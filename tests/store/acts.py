"""What the agents do to the store, with made-up contents."""

import time

from sayso.engines.engine import made_up_phrase
from sayso.schemas.claims import Claim, Purpose
from sayso.schemas.messages import Enrolled, Scored
from sayso.schemas.outcomes import Outcome, Verdict
from sayso.schemas.template import TAKES
from sayso.store.tables import voices
from sayso.store.verdicts import Ruling


def reserve(store, speaker="ann", **claim):
    return store.claims.reserve(Claim(speaker=speaker, **claim), "default")


def finish_enrolment(store, attempt, template=b"first"):
    takes, signature = (
        store.vault.seal(attempt.speaker, plain) for plain in (TAKES.encode([made_up_phrase()]), bytes(8))
    )
    return store.enrolments.enrol(Enrolled(attempt, time.time(), template, takes, signature, "a-model"))


def enrol(store, speaker="ann", template=b"first", **claim):
    return finish_enrolment(store, reserve(store, speaker, purpose=Purpose.ENROL, **claim), template)


def decide(store, attempt, reason=None, weight=1.0, seen=None, heard_at=None, **scored):
    def judge(context):
        if seen is not None:
            seen[:] = context.earlier
        verdict = Verdict(outcome=reason.outcome if reason else Outcome.ACCEPT, reason=reason, score=weight or 0.0)
        return Ruling(verdict, verdict, weight)

    return store.verdicts.decide(Scored(attempt, heard_at or time.time(), None, **scored), judge)


def stored_template(store):
    with store.database.read() as connection:
        row = connection.execute(voices.select()).first()
    return row and row.template
