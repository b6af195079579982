"""A client's two ends of the pipeline: audio goes in, and everyone's answers come out."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Protocol, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from faust.types import StreamT

from sayso.agents import apps, topics
from sayso.agents.topics import Topic
from sayso.schemas.errors import UndecodableError
from sayso.schemas.outcomes import Answer
from sayso.settings import Settings
from sayso.store.store import Store

T = TypeVar("T")


class Send(Protocol):
    async def __call__(self, topic: Topic[T], key: str, message: T) -> None: ...


@asynccontextmanager
async def embedded_link(settings: Settings, store: Store, deliver: Callable[[Answer], None]) -> AsyncIterator[Send]:
    wiring = apps.embedded(settings, store)

    async def answers(stream: StreamT[bytes]) -> None:
        async for value in stream:
            deliver(topics.DECISIONS.codec.decode(value))

    wiring.app.agent(wiring.channel(topics.DECISIONS), name="answers")(answers)
    await wiring.app.start()
    try:
        yield wiring.send
    finally:
        await wiring.app.stop()


@asynccontextmanager
async def kafka_link(settings: Settings, deliver: Callable[[Answer], None]) -> AsyncIterator[Send]:
    await topics.create_missing(settings)
    servers, decisions = settings.brokers, topics.DECISIONS.on(settings)
    producer = AIOKafkaProducer(bootstrap_servers=servers, acks="all")
    consumer = AIOKafkaConsumer(bootstrap_servers=servers, fetch_max_wait_ms=50)

    async def listen() -> None:
        async for record in consumer:
            with suppress(UndecodableError):
                deliver(topics.DECISIONS.codec.decode(record.value or b""))

    async def send(topic: Topic[T], key: str, message: T) -> None:
        async with topics.reaching_kafka(settings):
            await producer.send_and_wait(topic.on(settings), topic.codec.encode(message), key.encode())

    async with AsyncExitStack() as cleanup:
        cleanup.push_async_callback(producer.stop)
        cleanup.push_async_callback(consumer.stop)
        async with topics.reaching_kafka(settings):
            await asyncio.gather(producer.start(), consumer.start())
            partitions = [TopicPartition(decisions, number) for number in await producer.partitions_for(decisions)]
            consumer.assign(partitions)
            await consumer.seek_to_end(*partitions)  # before any audio is sent, so that no answer is missed
        cleanup.callback(asyncio.create_task(listen()).cancel)
        yield send
