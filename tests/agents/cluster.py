"""Workers and gateways as processes, on real services."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from sayso.settings import Settings

SAYSO = Path(sys.executable).with_name("sayso")
ROLES = ("vad", "features", "scoring", "decision")
KEY = "an-administrators-key-for-tests"


def namespace():
    return f"test-{uuid.uuid4().hex[:8]}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)
    return found


def fetch(url):
    with urllib.request.urlopen(url, timeout=5) as reply:
        return reply.read().decode()


async def everything_on(topic, settings):
    async with AIOKafkaConsumer(bootstrap_servers=settings.kafka) as consumer:
        parts = [TopicPartition(topic.on(settings), number) for number in range(settings.partitions)]
        consumer.assign(parts)
        await consumer.seek_to_beginning()
        return [await consumer.getone() for _ in range(sum((await consumer.end_offsets(parts)).values()))]


class Process:
    """A worker, `gateway` or `serve`."""

    def __init__(self, role, environment, logs, port=None):
        self.role, self.port = role, port or free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", logs / f"{role}-{uuid.uuid4().hex[:6]}.log"
        arguments = ["worker", role, "--metrics-port"] if role in ROLES else [role, "--port"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [SAYSO, *arguments, str(self.port)], env=environment, stdout=log, stderr=log
            )

    def samples(self):
        return [s for family in text_string_to_metric_families(fetch(f"{self.url}/metrics")) for s in family.samples]

    def metric(self, name, **labels):
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return fetch(f"{self.url}/readyz") == "ok\n"
        return False


class Cluster:
    def __init__(self, home, roles=ROLES, **settings):
        usual = {"home": home, "partitions": 2, "timeout_s": 60, "namespace": namespace(), "api_key": KEY}
        settings = {name: value for name, value in (usual | settings).items() if value is not None}
        self.settings = Settings(**settings)
        self.environment = os.environ | {f"SAYSO_{name.upper()}": str(value) for name, value in settings.items()}
        self.started = []
        self.workers = {role: self.start(role) for role in roles}

    def start(self, role, port=None):
        self.started.append(Process(role, self.environment, self.settings.home, port))
        return self.started[-1]

    def wait(self):
        wait_until(lambda: all(worker.ready() for worker in self.workers.values()), 180)

    def close(self):
        for worker in self.started:
            worker.process.kill()
            worker.process.wait()
