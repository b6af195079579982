"""Four worker processes on real services."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from sayso.settings import Settings

SAYSO = Path(sys.executable).with_name("sayso")
ROLES = ("vad", "features", "scoring", "decision")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)


class Worker:
    def __init__(self, role, environment, logs):
        self.port = free_port()
        self.log = logs / f"{role}-{self.port}.log"
        with self.log.open("w") as log:
            command = [SAYSO, "worker", role, "--metrics-port", str(self.port)]
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def metric(self, name, **labels):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics", timeout=5) as reply:
            samples = [s for family in text_string_to_metric_families(reply.read().decode()) for s in family.samples]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return self.metric("sayso_assigned_partitions") > 0
        return False


class Cluster:
    def __init__(self, home, **settings):
        settings = {"home": home, "partitions": 2, "timeout_s": 60, **settings}
        self.settings = Settings(**settings)
        self.environment = os.environ | {f"SAYSO_{name.upper()}": str(value) for name, value in settings.items()}
        self.started = []
        self.workers = {role: self.start(role) for role in ROLES}

    def start(self, role):
        self.started.append(Worker(role, self.environment, self.settings.home))
        return self.started[-1]

    def close(self):
        for worker in self.started:
            worker.process.kill()
            worker.process.wait()
