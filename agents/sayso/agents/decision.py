"""The decision agent: weighs the evidence, settles the attempt in SQL and publishes the answer."""

import asyncio
import logging
from functools import partial

from sayso.agents import topics
from sayso.agents.wiring import Wiring, log_fault
from sayso.engines.catalogue import DEFAULT
from sayso.schemas.errors import ServiceError
from sayso.schemas.messages import Enrolled, Refused, Scored
from sayso.schemas.outcomes import Answer, Reason

log = logging.getLogger(__name__)


def attach(wiring: Wiring) -> None:
    attempts = wiring.store.attempts
    log.info("the threshold is %.2f", wiring.engines[DEFAULT].calibration.threshold)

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

    def decide(message: Scored | Enrolled | Refused) -> Answer | None:
        """Only a stored answer is published. If none can be stored, the reaper gives one once the database is back."""
        for version in (message, message.refused(Reason.ERROR)):
            try:
                return settle(version)
            except Exception as error:
                log_fault(message, error)
        return None

    async def reap() -> None:
        try:
            for answer in await asyncio.to_thread(attempts.reap):
                await wiring.send(topics.DECISIONS, answer.attempt_id, answer)
        except ServiceError as error:
            log.error("%s", error)

    wiring.app.timer(2.0)(reap)
    wiring.relay("decision", topics.SCORES, topics.DECISIONS, decide)
