"""What every agent shares: decoding, dead letters, timing, and the order of sending and acknowledging."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar, cast

import faust
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from faust.types import ChannelT, StreamT

from sayso.agents import topics
from sayso.agents.acks import OrderedAcks, Receipt
from sayso.agents.post import ChannelPost, Post
from sayso.agents.topics import Topic
from sayso.engines.catalogue import DEFAULT, Engines
from sayso.engines.engine import made_up_phrase
from sayso.monitoring import logs, metrics
from sayso.schemas.errors import SaysoError, UndecodableError
from sayso.schemas.messages import DeadLetter, Message, Refused
from sayso.schemas.outcomes import Reason
from sayso.scoring import replay
from sayso.settings import Settings
from sayso.store.store import Store

log = logging.getLogger(__name__)
In = TypeVar("In", bound=Message)
Out = TypeVar("Out")

_RESEND_S = 0.5
_IN_FLIGHT = 64  # messages being worked on or sent; past this an agent stops reading, and the rest wait in Kafka


class Wiring:
    """One faust app and what its agents work with. Topics are Kafka's, or in-memory channels without a broker."""

    def __init__(self, app: faust.App, settings: Settings, post: Post, store: Store | None = None) -> None:
        self.app, self.settings, self.post = app, settings, post
        self.engines = Engines(settings.home.expanduser())
        self.warm_ups: list[Callable[[], None]] = []
        self._store = store
        self._tasks: set[asyncio.Task[None]] = set()
        self._threads: list[ThreadPoolExecutor] = []

    @cached_property
    def store(self) -> Store:
        """Opened on first use: the VAD and features workers need no database."""
        return self._store or Store(self.settings)

    def channel(self, topic: Topic[Any]) -> ChannelT[bytes]:
        if isinstance(self.post, ChannelPost):
            return self.post.channels[topic.name]
        return self.app.topic(topic.on(self.settings))

    def warm_engine(self) -> None:
        self.engines[DEFAULT].warm_up()

    def warm_replay(self) -> None:
        mark = replay.imprint(made_up_phrase())
        replay.is_replay(mark, [mark])

    async def start(self, *, warm: bool = True) -> None:
        """Without `warm`, the first call loads what it needs, which is sooner done when it is the only one."""
        for warm_up in dict.fromkeys(self.warm_ups if warm else []):
            await asyncio.to_thread(warm_up)
        await self.app.start()

    async def stop(self) -> None:
        """What is not yet sent is not acknowledged either, so the partition's next owner does it again."""
        await self.app.stop()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for threads in self._threads:
            await asyncio.to_thread(threads.shutdown, cancel_futures=True)

    async def send(self, topic: Topic[Out], key: str, message: Out, partition: int | None = None) -> None:
        """Tries until the broker has the message."""
        while True:
            try:
                return await self.post.send(topic, key, message, partition)
            except KafkaError as error:
                if isinstance(error, MessageSizeTooLargeError) and isinstance(message, Message):
                    log.error("%s refuses a message as too large; raise its max.message.bytes", topic.name)
                    message = cast(Out, message.refused(Reason.ERROR))
                log.warning("sending to %s failed, and will be tried again: %r", topic.name, error)
                await asyncio.sleep(_RESEND_S)

    def background(self) -> Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]:
        """A way to start jobs without waiting for them, so long as few enough are running."""
        room = asyncio.Semaphore(_IN_FLIGHT)

        async def run(job: Callable[[], Awaitable[None]]) -> None:
            try:
                await job()
            except Exception as error:  # its input stays unacknowledged, so only a restart can go on from it
                await self.app.crash(error)
            finally:
                room.release()

        async def start(job: Callable[[], Awaitable[None]]) -> None:
            await room.acquire()
            task = asyncio.create_task(run(job))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        return start

    def every(self, seconds: float, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """A fault is logged, and the job is tried again in its turn."""

        async def tick() -> None:
            try:
                await job()
            except Exception as error:
                log.error("%s failed: %s", job.__name__, error, exc_info=not isinstance(error, SaysoError))

        self.app.timer(seconds, name=job.__name__)(tick)

    def agent(
        self, role: str, source: Topic[In], acks: OrderedAcks, handle: Callable[[In, Receipt], Awaitable[None]]
    ) -> None:
        """Start the faust agent for `role`. `handle` releases each receipt once its message is safely passed on."""
        dead_letters = metrics.DEAD_LETTERS.labels(role)

        async def consume(stream: StreamT[bytes]) -> None:
            async for event in cast("faust.Stream[bytes]", stream).noack().events():
                receipt, place = acks.hold(event), event.message
                raw = place.value or b""
                try:
                    message = self.post.read(source, raw)
                except UndecodableError as error:
                    letter = DeadLetter(source.on(self.settings), place.partition, place.offset, len(raw), str(error))
                    log.warning("%s", letter)
                    dead_letters.inc()
                    await self.send(topics.DEAD_LETTERS, letter.topic, letter)
                    acks.release(receipt)
                else:
                    await handle(message, receipt)

        async def on_revoked(*_: object, **__: object) -> None:
            acks.forget()

        self.app.on_partitions_revoked.connect(on_revoked)
        self.app.agent(self.channel(source), name=role)(consume)

    def relay(
        self,
        role: str,
        source: Topic[In],
        work: Callable[[In], Out],
        deliver: Callable[[In, Out], Awaitable[None]],
        threads: int = 1,
    ) -> None:
        """An agent with no state: work off the event loop, wait for the broker to take the result, then acknowledge."""
        acks, start, stage = OrderedAcks(), self.background(), Stage(role)
        self._threads.append(pool := ThreadPoolExecutor(threads, f"sayso-{role}"))

        def timed(message: In, receipt: Receipt) -> Out:
            began = stage.begin(receipt)
            result = work(message)
            stage.log(message, result, stage.end(began))
            return result

        async def handle(message: In, receipt: Receipt) -> None:
            async def job() -> None:
                await deliver(message, await asyncio.get_running_loop().run_in_executor(pool, timed, message, receipt))
                acks.release(receipt)

            await start(job)

        self.agent(role, source, acks, handle)

    def onward(self, sink: Topic[Out]) -> Callable[[Message, Out], Awaitable[None]]:
        return lambda message, result: self.send(sink, message.attempt.id, result)


class Stage:
    """One role's timings, and its line in the log for each attempt."""

    def __init__(self, role: str) -> None:
        self._role = role
        self._wait, self._latency = metrics.QUEUE_WAIT.labels(role), metrics.STAGE_LATENCY.labels(role)

    def begin(self, receipt: Receipt) -> float:
        now = time.time()
        self._wait.observe(max(0, now - receipt.event.message.timestamp))
        return now

    def end(self, began: float) -> float:
        self._latency.observe(seconds := max(0, time.time() - began))
        return seconds

    def log(self, message: Message, result: object, seconds: float) -> None:
        if log.isEnabledFor(logging.INFO):
            reason = getattr(getattr(result, "answer", result), "reason", None)
            facts = logs.about(message.attempt, stage=self._role, reason=reason, work_ms=round(1000 * seconds, 1))
            log.info(type(result).__name__.lower(), extra=facts)


def failing_closed(work: Callable[[In], Out]) -> Callable[[In | Refused], Out | Refused]:
    """Pass a refusal on untouched, and turn any fault in `work` into one."""

    def guarded(message: In | Refused) -> Out | Refused:
        if isinstance(message, Refused):
            return message
        if message.overdue:  # under overload, live calls must not queue behind dead ones
            return message.refused(Reason.TIMEOUT)
        try:
            return work(message)
        except Exception as error:
            log_fault(message, error)
            return message.refused(Reason.ERROR)

    return guarded


def log_fault(message: Message, error: Exception) -> None:
    unforeseen = not isinstance(error, SaysoError)
    log.error(
        "attempt %s failed: %s", message.attempt.id, error, exc_info=unforeseen, extra=logs.about(message.attempt)
    )
