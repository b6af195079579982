"""The VAD agent: audio chunks in, each attempt's phrases out.

Audio is held in memory and its events stay unacknowledged until the phrases are sent on, so whoever takes over a
partition hears every unfinished attempt again from its start.
"""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial

from sayso.agents import topics
from sayso.agents.acks import OrderedAcks, Receipt
from sayso.agents.listening import Live, Progress, Recorded, listener
from sayso.agents.wiring import Stage, Wiring, log_fault
from sayso.schemas.messages import Attempt, Chunk, Heard, Refused, Utterances
from sayso.schemas.outcomes import Reason
from sayso.vad import detectors
from sayso.vad.recording import warm_up


@dataclass
class _Held:
    deadline: float
    ear: Recorded | Live
    receipts: list[Receipt] = field(default_factory=list)

    def hear(self, chunk: Chunk) -> Progress | Refused:
        if chunk.sequence != len(self.receipts) - 1:  # audio is missing, so any endpoints would be a guess
            return chunk.refused(Reason.ERROR)
        try:
            return self.ear.hear(chunk)
        except Exception as error:
            log_fault(chunk, error)
            return chunk.refused(Reason.ERROR)


def attach(wiring: Wiring) -> None:
    acks, start, stage = OrderedAcks(), wiring.background(), Stage("vad")
    attempts: dict[str, _Held] = {}
    detector = detectors.check_name(wiring.settings.vad or detectors.DEFAULT)
    wiring.warm_ups.append(partial(warm_up, vad=detector))

    async def handle(chunk: Chunk, receipt: Receipt) -> None:
        attempt = chunk.attempt
        if chunk.sequence == 0 and attempt.id not in attempts and time.time() < attempt.deadline:
            attempts[attempt.id] = _Held(attempt.deadline, listener(attempt, detector))
        held = attempts.get(attempt.id)
        if held is None or chunk.sequence < len(held.receipts):  # a finished attempt's tail, or a duplicate
            acks.release(receipt)
            return
        held.receipts.append(receipt)
        began = stage.begin(receipt)
        step = held.hear(chunk)  # on the event loop: a chunk takes less time than a hop to a thread would
        seconds = stage.end(began)
        news, result = (None, step) if isinstance(step, Refused) else (step.news, step.result)
        if result:
            del attempts[attempt.id]
            stage.log(chunk, result, seconds)
        if news or result:
            await start(partial(pass_on, attempt, news, result, held.receipts))

    async def pass_on(
        attempt: Attempt, news: Heard | None, result: Utterances | Refused | None, receipts: list[Receipt]
    ) -> None:
        sends = [wiring.send(topics.REPLIES, attempt.id, news, attempt.reply)] if news else []
        if result:
            await asyncio.gather(wiring.send(topics.UTTERANCES, attempt.id, result), *sends)
            acks.release(*receipts)
        else:
            await sends[0]

    async def drop_abandoned() -> None:
        """They would pin the partition's commit. The decision agent's reaper answers them."""
        for key in [key for key, held in attempts.items() if held.deadline < time.time()]:
            acks.release(*attempts.pop(key).receipts)

    async def on_revoked(*_: object, **__: object) -> None:
        attempts.clear()

    wiring.every(1.0, drop_abandoned)
    wiring.app.on_partitions_revoked.connect(on_revoked)
    wiring.agent("vad", topics.AUDIO, acks, handle)
