"""Putting messages on topics and reading them back, for the agents and their clients alike."""

import asyncio
import zlib
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaProducer
from faust.types import ChannelT

from sayso.agents import sealing, topics
from sayso.agents.topics import Topic
from sayso.schemas.claims import Purpose
from sayso.schemas.messages import SIGNATURE_HEADER, Answered
from sayso.settings import Settings
from sayso.store.keyring import Keyring

T = TypeVar("T")


class Sender(Protocol):
    async def send(self, topic: Topic[T], key: str, message: T, partition: int | None = None) -> None:
        """Returns once the message is safely there."""


class Post(Sender, Protocol):
    def read(self, topic: Topic[T], value: bytes) -> T: ...


class KafkaPost:
    def __init__(self, settings: Settings, ring: Keyring, producer: AIOKafkaProducer) -> None:
        self._settings, self._ring, self.producer = settings, ring, producer

    async def send(self, topic: Topic[T], key: str, message: T, partition: int | None = None) -> None:
        name, value, headers = topic.on(self._settings), topic.codec.encode(message), []
        if topic.sealed:
            value = sealing.seal(self._ring, name, value)
        elif topic is topics.DECISIONS:
            headers = [(SIGNATURE_HEADER, sealing.sign(self._ring, value))]
        await self.producer.send_and_wait(name, value, key.encode(), partition, headers=headers)

    def read(self, topic: Topic[T], value: bytes) -> T:
        return topic.codec.decode(
            sealing.unseal(self._ring, topic.on(self._settings), value) if topic.sealed else value
        )


def _partition(key: bytes, partitions: list[int], _: object) -> int:
    """The library's own hash is written in Python."""
    return zlib.crc32(key) % len(partitions)


@asynccontextmanager
async def kafka_post(settings: Settings, ring: Keyring) -> AsyncIterator[KafkaPost]:
    await topics.create_missing(settings)
    producer = AIOKafkaProducer(
        **topics.connection(settings), acks="all", max_request_size=topics.MAX_MESSAGE_BYTES, partitioner=_partition
    )
    try:
        async with topics.reaching_kafka(settings):
            await producer.start()
        yield KafkaPost(settings, ring, producer)
    finally:
        await producer.stop()


class ChannelPost:
    """Faust's in-memory channels. Nothing leaves the process, so nothing is sealed and nobody reads the decisions."""

    def __init__(self, app: faust.App) -> None:
        private = (topic for topic in topics.ALL if topic.sealed)
        self.channels: dict[str, ChannelT[Any]] = {topic.name: app.channel() for topic in private}
        self.unread: Counter[str] = Counter()

    async def send(self, topic: Topic[T], key: str, message: T, partition: int | None = None) -> None:
        if topic.sealed:
            self.unread[topic.name] += 1
            await (
                await self.channels[topic.name].send(key=key.encode(), value=topic.codec.encode(message), force=True)
            )

    def read(self, topic: Topic[T], value: bytes) -> T:
        self.unread[topic.name] -= 1
        return topic.codec.decode(value)


async def announce(post: Sender, purpose: Purpose, reply: int | None, answered: Answered) -> None:
    """A stored answer goes to the client that waits for it, if any, and to the decisions topic."""
    key = answered.attempt_id
    sends = [] if reply is None else [post.send(topics.REPLIES, key, answered, reply)]
    if purpose.public:
        sends.append(post.send(topics.DECISIONS, key, answered.answer))
    await asyncio.gather(*sends)
