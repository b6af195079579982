"""One try on a live line: audio goes to the pipeline until the endpointer has heard enough, then the answer comes."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable

from sayso.agents.listening import LIVE_CHUNK_S
from sayso.audio.clock import to_samples, to_seconds
from sayso.client.pipeline import LONGEST_CHUNK, Pipeline
from sayso.gateway.line import TICK_S, Line
from sayso.schemas.api import SpeechEnd, SpeechStart, StreamEvent
from sayso.schemas.errors import ServiceError
from sayso.schemas.messages import Answered, Attempt, Chunk, Heard, Reply
from sayso.schemas.outcomes import Reason
from sayso.vad.endpointer import MAX_PHRASE

Tell = Callable[[StreamEvent], Awaitable[None]]

_STALL_S = 1.5  # some lines send nothing during silence
_PAUSES = to_samples(2)


class LiveTry:
    """It listens from the sample `start`. After `run`, the audio from `rest` on belongs to the next try."""

    def __init__(self, pipeline: Pipeline, line: Line, tell: Tell, attempt: Attempt, start: int) -> None:
        self._pipeline, self._line, self._tell, self._attempt = pipeline, line, tell, attempt
        self._start = self._sent = self.rest = start
        self._no_input_s = attempt.no_input_s or 0
        self._last = start + to_samples(self._no_input_s) + MAX_PHRASE + _PAUSES
        self._began = time.time()
        self._replies: deque[Reply] = deque()
        self._sequence = 0
        self._due: int | None = None
        self._speaking = self._ended = False
        self._sent_all_at: float | None = None
        self._answer: Answered | None = None

    async def run(self) -> Answered:
        with self._pipeline.following(self._attempt, self._note):
            try:
                await self._listen()
                with self._pipeline.awaiting():
                    return await self._await_answer()
            except ServiceError:
                return await self._pipeline.give_up(self._attempt, Reason.ERROR)

    async def _listen(self) -> None:
        loop, line = asyncio.get_running_loop(), self._line
        beat = _next_beat(loop.time())
        while True:
            await self._read_replies()
            if self._answer or self._ended or self._sent_all_at or time.time() > self._attempt.deadline:
                return
            on_beat = loop.time() >= beat - TICK_S / 10
            reached = self._due is not None and self._sent < self._due <= line.received
            over = line.closed or self._gone_quiet()
            if on_beat:
                beat = _next_beat(loop.time())
            if over or reached or line.eager(self._sent) or (on_beat and line.received > self._sent):
                await self._send(over)
            else:
                await line.wait(beat, self._sent, self._due if self._due and self._due > self._sent else None)

    def _gone_quiet(self) -> bool:
        """On the clock, since a line that sends nothing, or too little, gives the endpointer nothing to count."""
        now = time.time()
        if now - self._began > to_seconds(self._last - self._start):
            return True
        return now - self._line.last_at > _STALL_S and (self._speaking or now - self._began > self._no_input_s)

    async def _send(self, over: bool) -> None:
        line, now = self._line, time.time()
        end = min(line.received, self._sent + LONGEST_CHUNK, self._last)
        last = end == self._last or (over and end == line.received)
        chunk = Chunk(self._attempt, now, self._sequence, line.between(self._sent, end), last, last and line.hung_up)
        self._sequence, self._sent, self.rest = self._sequence + 1, end, end
        self._sent_all_at = now if last else None
        await self._pipeline.send(chunk)

    async def _await_answer(self) -> Answered:
        loop, attempt = asyncio.get_running_loop(), self._attempt
        deadline = min(attempt.deadline, (self._sent_all_at or time.time()) + attempt.patience_s)
        while self._answer is None:
            if time.time() >= deadline:
                return await self._pipeline.give_up(attempt, Reason.TIMEOUT)
            await self._line.wait(loop.time() + deadline - time.time(), self._line.received, None)
            await self._read_replies()
        return self._answer

    def _note(self, reply: Reply) -> None:
        self._replies.append(reply)
        self._line.wake()

    async def _read_replies(self) -> None:
        while self._replies:
            reply = self._replies.popleft()
            if isinstance(reply, Answered):
                self._answer = reply
            elif not self._ended:  # a worker that takes over tells the same news again
                await self._read_news(reply)

    async def _read_news(self, news: Heard) -> None:
        if news.start is not None and not self._speaking:
            self._speaking = True
            await self._tell(SpeechStart(to_seconds(self._start + news.start)))
        if news.due is not None:
            self._due = max(self._due or 0, self._start + news.due)
        if news.rest is not None:
            self._ended, self.rest = True, min(self._sent, self._start + news.rest)
        if news.end is not None:
            await self._tell(SpeechEnd(to_seconds(self._start + news.end)))


def _next_beat(now: float) -> float:
    return math.floor((now + LIVE_CHUNK_S) / TICK_S + 0.5) * TICK_S
