"""The topics between the agents, and creating them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from sayso.schemas import messages
from sayso.schemas.codec import Codec
from sayso.schemas.errors import ServiceError
from sayso.settings import Settings

T = TypeVar("T")

MAX_MESSAGE_BYTES = 8 << 20  # ten takes of ten seconds, as audio and as features
_CONNECT_S = 5
_MINUTE_MS = 60_000


@dataclass(frozen=True)
class Topic(Generic[T]):
    name: str
    codec: Codec[T]
    keep_minutes: int = 10  # most topics carry a voice, which nobody needs once the attempt is settled

    def on(self, settings: Settings) -> str:
        return f"{settings.namespace}.{self.name}"


AUDIO = Topic("audio", messages.AUDIO)
UTTERANCES = Topic("utterances", messages.UTTERANCES)
FEATURES = Topic("features", messages.FEATURES)
SCORES = Topic("scores", messages.SCORES)
DECISIONS = Topic("decisions", messages.DECISIONS, keep_minutes=24 * 60)
DEAD_LETTERS = Topic("dead-letters", messages.DEAD_LETTERS, keep_minutes=7 * 24 * 60)
ALL = (AUDIO, UTTERANCES, FEATURES, SCORES, DECISIONS, DEAD_LETTERS)


@asynccontextmanager
async def reaching_kafka(settings: Settings) -> AsyncIterator[None]:
    """Turn a broker that refuses, or never answers, into a one-line error."""
    try:
        async with asyncio.timeout(_CONNECT_S):
            yield
    except (KafkaError, OSError) as error:
        raise ServiceError(f"cannot reach Kafka at {settings.kafka}: {str(error) or 'no answer'}") from error


async def create_missing(settings: Settings) -> None:
    """Existing topics are left as the operator made them."""
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.brokers)
    async with AsyncExitStack() as cleanup, reaching_kafka(settings):
        cleanup.push_async_callback(admin.close)
        await admin.start()
        existing = set(await admin.list_topics())
        missing = [topic for topic in ALL if topic.on(settings) not in existing]
        if missing:
            replicas = min(3, len((await admin.describe_cluster())["brokers"]))
            wanted = [
                NewTopic(t.on(settings), settings.partitions, replicas, None, _configuration(t.keep_minutes))
                for t in missing
            ]
            for name, code, *_ in (await admin.create_topics(wanted)).topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise ServiceError(f"Kafka would not create the topic {name}: {for_code(code).__name__}")


def _configuration(keep_minutes: int) -> dict[str, str]:
    # Kafka deletes whole segments, so they must be closed as often as they are to expire.
    keep = str(keep_minutes * _MINUTE_MS)
    return {"retention.ms": keep, "segment.ms": keep, "max.message.bytes": str(MAX_MESSAGE_BYTES)}
