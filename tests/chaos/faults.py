"""Things that go wrong. Each fault returns once it has been undone and the process or service is back."""

import asyncio
import signal

import redis
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from sayso.agents import topics
from tests.agents.cluster import ROLES, wait_until

_PAST_THE_SESSION_S = 8


class Faults:
    def __init__(self, cluster, services, rng, verify):
        """`verify` makes one call through the gateway, and says whether it was scored."""
        self._cluster, self._services, self._rng, self._verify = cluster, services, rng, verify

    def everything(self):
        named = {f"kill -9 {role}": (self.signal, role, signal.SIGKILL) for role in (*ROLES, "gateway")}
        named |= {f"SIGTERM {role}": (self.signal, role, signal.SIGTERM) for role in (*ROLES, "gateway")}
        named |= {f"freeze {role}": (self.freeze, role) for role in ROLES}
        named |= {f"add and remove {role}": (self.add_and_remove, role) for role in ROLES}
        named |= {f"restart {name}": (self.restart, name) for name in ("kafka", "postgres")}
        return named | {"stop and flush redis": (self.lose_redis,), "garbage and duplicates": (self.inject,)}

    def few(self):
        """Each kind of fault once."""
        one, two, three, four = self._rng.sample(ROLES, 4)
        kept = [f"kill -9 {one}", "kill -9 gateway", f"SIGTERM {two}", f"freeze {three}", f"add and remove {four}"]
        by_role = ("kill", "SIGTERM", "freeze", "add")
        return {name: how for name, how in self.everything().items() if name in kept or not name.startswith(by_role)}

    async def signal(self, role, number):
        old = self._cluster.workers[role]
        old.process.send_signal(number)
        assert await asyncio.to_thread(old.process.wait, 60) == (0 if number == signal.SIGTERM else -number)
        self._cluster.workers[role] = await self._started(role, old.port)

    async def freeze(self, role):
        """Another worker takes over, and then the first wakes up with work that is not its own any more."""
        frozen = self._cluster.workers[role]
        frozen.process.send_signal(signal.SIGSTOP)
        self._cluster.workers[role], _ = await asyncio.gather(self._started(role), asyncio.sleep(_PAST_THE_SESSION_S))
        frozen.process.send_signal(signal.SIGCONT)
        await asyncio.sleep(2)
        await self._remove(frozen)

    async def add_and_remove(self, role):
        extra = await self._started(role)
        await asyncio.sleep(1)
        await self._remove(extra)

    async def restart(self, name):
        await asyncio.to_thread(self._services, "stop", name)
        await asyncio.to_thread(self._services, "start", name)

    async def lose_redis(self):
        with redis.Redis.from_url(self._cluster.settings.redis.get_secret_value()) as server:
            server.flushall()
        await asyncio.to_thread(self._services, "stop", "redis")
        try:
            assert await self._verify(), "without Redis, the service must go on from SQL"
        finally:
            await asyncio.to_thread(self._services, "start", "redis")

    async def inject(self):
        """Noise, and the newest real messages all over again."""
        settings = self._cluster.settings
        servers = {"bootstrap_servers": settings.kafka}
        async with (
            AIOKafkaConsumer(**servers) as consumer,
            AIOKafkaProducer(**servers, max_request_size=8 << 20) as producer,
        ):
            for name in [topic.on(settings) for topic in topics.ALL if topic.sealed]:
                for part in [TopicPartition(name, number) for number in range(settings.partitions)]:
                    await producer.send(name, self._rng.randbytes(self._rng.randrange(200)), partition=part.partition)
                    consumer.assign([part])
                    end = (await consumer.end_offsets([part]))[part]
                    consumer.seek(part, first := max(0, end - 20))
                    for record in [await consumer.getone() for _ in range(end - first)]:
                        await producer.send(name, record.value, record.key, part.partition)

    async def _started(self, role, port=None):
        started = self._cluster.start(role, port)
        await asyncio.to_thread(wait_until, started.ready)
        return started

    async def _remove(self, worker):
        worker.process.terminate()
        assert await asyncio.to_thread(worker.process.wait, 60) == 0, worker.log.read_text()[-3000:]
