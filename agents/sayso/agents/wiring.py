"""What every agent shares: decoding, dead letters, timing, and the order of sending and acknowledging."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import faust
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from faust.exceptions import ProducerSendError
from faust.types import ChannelT, StreamT

from sayso.agents import topics
from sayso.agents.acks import OrderedAcks, Receipt
from sayso.agents.topics import Topic
from sayso.engines.catalogue import Engines
from sayso.monitoring import metrics
from sayso.schemas.errors import SaysoError, UndecodableError
from sayso.schemas.messages import DeadLetter, Message, Refused
from sayso.schemas.outcomes import Reason
from sayso.settings import Settings
from sayso.store.store import Store

log = logging.getLogger(__name__)
In = TypeVar("In", bound=Message)
Out = TypeVar("Out")

_RESEND_S = 0.5


class Wiring:
    """One faust app and what its agents work with. Topics are Kafka's, or in-memory channels without a broker."""

    def __init__(self, app: faust.App, settings: Settings, store: Store | None = None) -> None:
        self.app, self.settings = app, settings
        self.engines = Engines(settings.home.expanduser())
        self._store = store
        self._channels: dict[str, ChannelT[bytes]] = {}

    @cached_property
    def store(self) -> Store:
        """Opened on first use: the VAD and features workers need no database."""
        return self._store or Store(self.settings)

    def channel(self, topic: Topic[Any]) -> ChannelT[bytes]:
        if topic.name not in self._channels:
            kafka = self.settings.kafka
            self._channels[topic.name] = self.app.topic(topic.on(self.settings)) if kafka else self.app.channel()
        return self._channels[topic.name]

    async def send(self, topic: Topic[Out], key: str, message: Out) -> None:
        """Returns once the broker has the message. Faust would only log a failure, and commit the input."""
        value = topic.codec.encode(message)
        while True:
            try:
                await (await self.channel(topic).send(key=key.encode(), value=value, force=True))
            except (KafkaError, ProducerSendError) as error:
                if isinstance(error.__cause__ or error, MessageSizeTooLargeError) and isinstance(message, Message):
                    log.error("%s refuses a message of %d bytes; raise its max.message.bytes", topic.name, len(value))
                    value = topic.codec.encode(cast(Out, message.refused(Reason.ERROR)))
                log.warning("sending to %s failed, and will be tried again: %r", topic.name, error)
                await asyncio.sleep(_RESEND_S)
            else:
                return

    def agent(
        self, role: str, source: Topic[In], acks: OrderedAcks, handle: Callable[[In, Receipt], Awaitable[None]]
    ) -> None:
        """Start the faust agent for `role`. `handle` releases each receipt once its message is safely passed on."""

        async def consume(stream: StreamT[bytes]) -> None:
            async for event in cast("faust.Stream[bytes]", stream).noack().events():
                receipt = acks.hold(event)
                raw = event.message.value or b""
                try:
                    message = source.codec.decode(raw)
                except UndecodableError as error:
                    place = event.message
                    letter = DeadLetter(source.on(self.settings), place.partition, place.offset, len(raw), str(error))
                    log.warning("%s", letter)
                    metrics.DEAD_LETTERS.labels(role).inc()
                    await self.send(topics.DEAD_LETTERS, letter.topic, letter)
                    acks.release(receipt)
                else:
                    await handle(message, receipt)

        async def on_revoked(*_: object, **__: object) -> None:
            acks.forget()

        self.app.on_partitions_revoked.connect(on_revoked)
        self.app.agent(self.channel(source), name=role)(consume)

    def relay(self, role: str, source: Topic[In], sink: Topic[Out], work: Callable[[In], Out | None]) -> None:
        """An agent with no state: work off the event loop, wait for the broker to take the result, then acknowledge."""
        acks, timed = OrderedAcks(), metrics.STAGE_LATENCY.labels(role).time()(work)

        async def handle(message: In, receipt: Receipt) -> None:
            if (result := await asyncio.to_thread(timed, message)) is not None:
                await self.send(sink, message.attempt.id, result)
            acks.release(receipt)

        self.agent(role, source, acks, handle)


def failing_closed(work: Callable[[In], Out]) -> Callable[[In | Refused], Out | Refused]:
    """Pass a refusal on untouched, and turn any fault in `work` into one."""

    def guarded(message: In | Refused) -> Out | Refused:
        if isinstance(message, Refused):
            return message
        if time.time() > message.attempt.deadline:  # under overload, live calls must not queue behind dead ones
            return message.refused(Reason.TIMEOUT)
        try:
            return work(message)
        except Exception as error:
            log_fault(message, error)
            return message.refused(Reason.ERROR)

    return guarded


def log_fault(message: Message, error: Exception) -> None:
    log.error("attempt %s failed: %s", message.attempt.id, error, exc_info=not isinstance(error, SaysoError))
