"""The VAD agent: audio chunks in, each attempt's phrases out.

Audio is held in memory and its events stay unacknowledged until the phrases are sent on, so whoever takes over a
partition hears every unfinished attempt again from its start.
"""

import time
from dataclasses import dataclass, field

from sayso.agents import topics
from sayso.agents.acks import OrderedAcks, Receipt
from sayso.agents.wiring import Wiring, failing_closed
from sayso.monitoring import metrics
from sayso.schemas.messages import Chunk, Refused, Utterances
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Utterance
from sayso.vad.recording import PhraseFinder, warm_up


@dataclass
class _Listening:
    deadline: float
    receipts: list[Receipt] = field(default_factory=list)
    takes: list[Utterance | Reason] = field(default_factory=list)
    finder: PhraseFinder = field(default_factory=PhraseFinder)

    def hear(self, chunk: Chunk) -> Utterances | Refused | None:
        if chunk.sequence != len(self.receipts) - 1:  # audio is missing, so any endpoints would be a guess
            return chunk.refused(Reason.ERROR)
        self.finder.feed(chunk.pcm.array)
        if chunk.ends_take:
            self.takes.append(self.finder.finish())
            self.finder = PhraseFinder()
        return Utterances(chunk.attempt, chunk.heard_at, self.takes) if len(self.takes) == chunk.attempt.takes else None


def attach(wiring: Wiring) -> None:
    acks, latency = OrderedAcks(), metrics.STAGE_LATENCY.labels("vad")
    attempts: dict[str, _Listening] = {}
    warm_up()

    async def handle(chunk: Chunk, receipt: Receipt) -> None:
        key = chunk.attempt.id
        if chunk.sequence == 0 and time.time() < chunk.attempt.deadline:
            attempts.setdefault(key, _Listening(chunk.attempt.deadline))
        listening = attempts.get(key)
        if listening is None or chunk.sequence < len(listening.receipts):  # a finished attempt's tail, or a duplicate
            acks.release(receipt)
            return
        listening.receipts.append(receipt)
        with latency.time():  # on the event loop: a chunk takes less time than a hop to a thread would
            result = failing_closed(listening.hear)(chunk)
        if result:
            del attempts[key]
            await wiring.send(topics.UTTERANCES, key, result)
            acks.release(*listening.receipts)

    async def drop_abandoned() -> None:
        """They would pin the partition's commit. The decision agent's reaper answers them."""
        for key in [key for key, listening in attempts.items() if listening.deadline < time.time()]:
            acks.release(*attempts.pop(key).receipts)

    async def on_revoked(*_: object, **__: object) -> None:
        attempts.clear()

    wiring.app.timer(1.0)(drop_abandoned)
    wiring.app.on_partitions_revoked.connect(on_revoked)
    wiring.agent("vad", topics.AUDIO, acks, handle)
