"""A client's two ends of the pipeline: audio goes in, and replies come out."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NamedTuple, cast

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from faust.types import StreamT

from sayso.agents import apps, topics
from sayso.agents.post import ChannelPost, Post, kafka_post
from sayso.schemas.errors import ServiceError, UndecodableError
from sayso.schemas.messages import Reply
from sayso.settings import Settings
from sayso.store.store import Store

log = logging.getLogger(__name__)

Deliver = Callable[[Reply], None]


class Link(NamedTuple):
    """`reply` is the one partition that this client reads, so many clients need not all read everything.

    `lag` gives the messages that wait for each stage, or raises ServiceError.
    """

    post: Post
    reply: int
    lag: Callable[[], Awaitable[dict[str, int]]]


@asynccontextmanager
async def embedded_link(settings: Settings, store: Store, deliver: Deliver, warm: bool) -> AsyncIterator[Link]:
    wiring = apps.embedded(settings, store)

    async def replies(stream: StreamT[bytes]) -> None:
        async for value in stream:
            deliver(wiring.post.read(topics.REPLIES, value))

    async def lag() -> dict[str, int]:
        if wiring.app.crashed:
            raise ServiceError(f"the agents have failed: {wiring.app.crash_reason!r}")
        return {role: cast(ChannelPost, wiring.post).unread[topic.name] for role, topic in topics.INPUTS.items()}

    wiring.app.agent(wiring.channel(topics.REPLIES), name="replies")(replies)
    await wiring.start(warm=warm)
    try:
        yield Link(wiring.post, 0, lag)
    finally:
        await wiring.stop()


@asynccontextmanager
async def kafka_link(settings: Settings, store: Store, deliver: Deliver) -> AsyncIterator[Link]:
    options, replies = topics.connection(settings), topics.REPLIES.on(settings)
    consumer, admin = AIOKafkaConsumer(**options, check_crcs=False), AIOKafkaAdminClient(**options)
    offsets = AIOKafkaConsumer(**options)  # the other's connection is held by its waiting fetch

    async def listen() -> None:
        while True:
            try:
                fetched = await consumer.getmany(timeout_ms=60_000)
            except KafkaError as error:
                log.warning("reading replies failed, and will be tried again: %r", error)
                await asyncio.sleep(0.5)
                continue
            for record in fetched.get(mine, ()):
                with suppress(UndecodableError):
                    deliver(post.read(topics.REPLIES, record.value or b""))

    async def lag() -> dict[str, int]:
        waiting = {}
        async with topics.reaching_kafka(settings):
            for role, topic in topics.INPUTS.items():
                name = topic.on(settings)
                parts = [TopicPartition(name, number) for number in await post.producer.partitions_for(name)]
                first, last = await offsets.beginning_offsets(parts), await offsets.end_offsets(parts)
                done = await admin.list_consumer_group_offsets(topics.group(role, settings), partitions=parts)
                waiting[role] = sum(max(0, last[part] - max(first[part], done[part].offset)) for part in parts)
        return waiting

    async with AsyncExitStack() as cleanup:
        for close in (consumer.stop, offsets.stop, admin.close):
            cleanup.push_async_callback(close)
        ring = await asyncio.to_thread(lambda: store.vault.ring)
        post = await cleanup.enter_async_context(kafka_post(settings, ring))
        async with topics.reaching_kafka(settings):
            await asyncio.gather(consumer.start(), offsets.start(), admin.start())
            mine = TopicPartition(replies, random.choice(list(await post.producer.partitions_for(replies))))
            consumer.assign([mine])
            await consumer.seek_to_end(mine)  # before any audio is sent, so that no reply is missed
        cleanup.callback(asyncio.create_task(listen()).cancel)
        yield Link(post, mine.partition, lag)
