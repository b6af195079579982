"""The decision agent: weighs the evidence, settles the attempt in SQL and publishes the answer."""

import asyncio
import logging
from functools import partial

from sayso.agents import topics
from sayso.agents.wiring import Wiring, log_fault
from sayso.schemas.errors import ServiceError
from sayso.schemas.messages import Enrolled, Refused, Scored
from sayso.schemas.outcomes import Answer, Reason
from sayso.store.attempts import unstored_error

log = logging.getLogger(__name__)


def attach(wiring: Wiring) -> None:
    attempts = wiring.store.attempts

    def settle(message: Scored | Enrolled | Refused) -> Answer:
        match message:
            case Scored(attempt, evidence=evidence):
                judge = partial(
                    wiring.engines[attempt.engine].judge, evidence, min_speech_s=wiring.settings.min_speech_s
                )
                return attempts.decide(message, judge)
            case Enrolled():
                return attempts.enrol(message)
            case Refused():
                return attempts.refuse(message)

    def decide(message: Scored | Enrolled | Refused) -> Answer:
        for version in (message, Refused(message.attempt, message.heard_at, Reason.ERROR)):
            try:
                return settle(version)
            except Exception as error:
                log_fault(message, error)
        return unstored_error(message.attempt)

    async def reap() -> None:
        try:
            for answer in await asyncio.to_thread(attempts.reap):
                await wiring.send(topics.DECISIONS, answer.attempt_id, answer)
        except ServiceError as error:
            log.error("%s", error)

    wiring.app.timer(2.0)(reap)
    wiring.relay("decision", topics.SCORES, topics.DECISIONS, decide)
