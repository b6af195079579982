"""The topics between the agents, and creating them."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from sayso.schemas import messages
from sayso.schemas.codec import Codec
from sayso.schemas.errors import BadInputError, ServiceError
from sayso.settings import Settings

T = TypeVar("T")

MAX_MESSAGE_BYTES = 8 << 20  # ten takes of ten seconds, as audio and as features
_CONNECT_S = 5
_MINUTE_MS = 60_000


@dataclass(frozen=True)
class Topic(Generic[T]):
    name: str
    codec: Codec[T]
    keep_minutes: int = 5  # most topics carry a voice, which nobody needs once the attempt is settled
    sealed: bool = True

    def on(self, settings: Settings) -> str:
        return f"{settings.namespace}.{self.name}"


AUDIO = Topic("audio", messages.AUDIO)
UTTERANCES = Topic("utterances", messages.UTTERANCES)
FEATURES = Topic("features", messages.FEATURES)
SCORES = Topic("scores", messages.SCORES)
REPLIES = Topic("replies", messages.REPLIES)
DECISIONS = Topic("decisions", messages.DECISIONS, keep_minutes=24 * 60, sealed=False)
DEAD_LETTERS = Topic("dead-letters", messages.DEAD_LETTERS, keep_minutes=7 * 24 * 60, sealed=False)
ALL = (AUDIO, UTTERANCES, FEATURES, SCORES, REPLIES, DECISIONS, DEAD_LETTERS)
INPUTS: dict[str, Topic[Any]] = {"vad": AUDIO, "features": UTTERANCES, "scoring": FEATURES, "decision": SCORES}


def group(role: str, settings: Settings) -> str:
    return f"{settings.namespace}.{role}"


def connection(settings: Settings) -> dict[str, Any]:
    """The options of any aiokafka client."""
    if settings.kafka_sasl and not (settings.kafka_user and settings.kafka_password):
        raise BadInputError("SAYSO_KAFKA_SASL needs SAYSO_KAFKA_USER and SAYSO_KAFKA_PASSWORD")
    context = None
    if settings.kafka_tls or settings.kafka_ca or settings.kafka_cert:
        try:
            context = ssl.create_default_context(cafile=settings.kafka_ca)
            if settings.kafka_cert:
                context.load_cert_chain(settings.kafka_cert, settings.kafka_cert_key)
        except OSError as error:
            raise BadInputError(f"SAYSO_KAFKA_CA or SAYSO_KAFKA_CERT cannot be used: {error}") from error
    return {
        "bootstrap_servers": settings.brokers,
        "security_protocol": ("SASL_" if settings.kafka_sasl else "") + ("SSL" if context else "PLAINTEXT"),
        "ssl_context": context,
        "sasl_mechanism": settings.kafka_sasl or "PLAIN",
        "sasl_plain_username": settings.kafka_user,
        "sasl_plain_password": settings.kafka_password and settings.kafka_password.get_secret_value(),
    }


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
    admin = AIOKafkaAdminClient(**connection(settings))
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
