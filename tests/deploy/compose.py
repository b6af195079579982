"""docker-compose.yml as data, and its Sayso services as processes. Each has a loopback address for a container."""

import itertools
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.agents.cluster import SAYSO, Process, wait_until

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"


def program(name, *other_names):
    if found := next(filter(None, map(shutil.which, (name, *other_names))), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def new_secrets(file):
    program("openssl")
    subprocess.run([DEPLOY / "new-secrets", file], check=True)
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def services(variables):
    """As Compose reads them, with `variables` in .env."""
    text = re.sub(r"\$\{(\w+)[^}]*}", lambda found: variables[found[1]], (ROOT / "docker-compose.yml").read_text())
    found = yaml.safe_load(text)["services"]
    for service in found.values():
        given = {name: value or variables.get(name) for name, value in service.get("environment", {}).items()}
        service["environment"] = {name: value for name, value in given.items() if value is not None}
    return found


def ours(found):
    return {name: service for name, service in found.items() if "build" in service}


def instruction(start):
    """The words of the Dockerfile's one instruction that starts so."""
    (line,) = (x for x in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines() if x.startswith(start))
    return shlex.split(re.sub(r"[\[\],]", " ", line))[1:]


class Container(Process):
    def __init__(self, role, command, environment, check, host, log):
        self.role, self.host, self.log = role, host, log
        self._check = [word.replace("127.0.0.1", host) for word in check]
        self.url = re.search(r"http://[\d.:]+", self._check[-1])[0]
        self.kernels = Path(environment["NUMBA_CACHE_DIR"])
        with log.open("w") as file:
            self.process = subprocess.Popen(command, env=environment, stdout=file, stderr=file)

    def healthy(self):
        return subprocess.run([sys.executable, *self._check[2:]], capture_output=True).returncode == 0


class Deployment:
    """Only addresses differ from the file's: `backing` gives those of Kafka, Redis and PostgreSQL."""

    def __init__(self, folder, backing, **chosen):
        self.folder, self.home, self.backing, self.started = folder, folder / "home", backing, []
        self.home.mkdir()
        self.variables = new_secrets(folder / ".env") | chosen
        network = f"127.{random.SystemRandom().randrange(1, 255)}.{os.getpid() % 256}"
        self._hosts = (f"{network}.{number}" for number in itertools.count(1))
        outside = {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        self._image = outside | {"PATH": f"{SAYSO.parent}:{os.defpath}", "HOME": folder, "SAYSO_HOME": self.home}

    def build(self):
        """The Dockerfile's step that compiles the kernels."""
        shutil.copytree(DEPLOY / "image", self.folder / "image")
        step = " ".join(self._here(instruction("RUN NUMBA_CACHE_DIR")))
        subprocess.run(step, shell=True, check=True, env=self._image)

    def start(self, role):
        service, host = services(self.variables)[role], next(self._hosts)
        settings = {name: self.backing.get(name, value) for name, value in service["environment"].items()}
        settings = {name: host if value == "0.0.0.0" else value for name, value in settings.items()}
        environment = self._image | settings | {"NUMBA_CACHE_DIR": self.folder / f"kernels-{host}"}
        command = [*self._here(instruction("ENTRYPOINT")), *service["command"]]
        log = self.folder / f"{role}-{host}.log"
        self.started.append(Container(role, command, environment, service["healthcheck"]["test"], host, log))
        return self.started[-1]

    def running(self, role=None):
        return [one for one in self.started if one.process.returncode is None and role in (None, one.role)]

    def wait(self):
        wait_until(lambda: all(one.ready() for one in self.running()), 180)

    def stop(self, role=None):
        """As `docker compose stop` does. Gives the exit codes."""
        stopping = self.running(role)
        for one in stopping:
            one.process.terminate()
        return [one.process.wait(60) for one in stopping]

    def close(self):
        for one in self.running():
            one.process.kill()
            one.process.wait()

    def _here(self, words):
        return [word.replace("/opt/sayso", str(self.folder)) for word in words]
