"""`make bench-timing`: each command, route and library call, on a usual input and on ten times that. Needs ../shared.

Prints the tables of docs/timing.md. The audio's length, the speakers and the trials all grow together.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from sayso.client import Factor, Sayso, Settings
from sayso.evaluation.folder import Folder, write_list
from sayso.remote import Client
from sayso.schemas.api import Start
from tests.agents.cluster import KEY, SAYSO, Cluster, fetch
from tests.benchmarks.printing import table
from tests.benchmarks.side_by_side import render
from tests.material import GENUINE, IMPOSTOR, TAKES, file_bytes, hiss, pcm

SPEAKERS, SECONDS, ROWS = 30, 4.5, 200
SEALING_KEY = "A" * 43 + "="
# A process starts with its parent's peak memory, so the parent must be small.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Inputs:
    def __init__(self, folder, trials, scale):
        self.folder, self.home = folder, folder / "home"
        *self.takes, self.call, self.stranger = (self._padded(clip, scale) for clip in (*TAKES, GENUINE, IMPOSTOR))
        people = itertools.product(range(SPEAKERS * scale), TAKES)
        write_list(folder / "list.csv", ("speaker", "audio"), people)
        kept = list(trials.takes)[:: 10 // scale]
        takes = ((who, trials.path.resolve() / take) for who in kept for take in trials.takes[who])
        write_list(folder / "enroll.csv", ("speaker", "audio"), takes)
        calls = (one for one in trials.trials if one.speaker in kept)
        rows = ((one.speaker, trials.path.resolve() / one.audio, one.kind, one.person, one.caller) for one in calls)
        write_list(folder / "trials.csv", ("speaker", "audio", "kind", "person", "caller"), rows)
        rng = np.random.default_rng(0)
        scores = ((n % 2, rng.normal(8 * (n % 2) - 4, 3)) for n in range(ROWS * scale))
        rows = ((genuine, int(score > 0), score, int(rng.random() < 0.1 + 0.8 * genuine)) for genuine, score in scores)
        write_list(folder / "attempts.csv", ("genuine", "voice", "voice_score", "pin"), rows)
        (folder / "factor").write_text("a long password")

    def _padded(self, clip, scale):
        samples = pcm(clip)
        wait = hiss(SECONDS * scale - len(samples) / 8000, 10) if len(samples) < 8000 * SECONDS * scale else samples[:0]
        (path := self.folder / clip.name).write_bytes(file_bytes(np.concatenate([samples, wait])))
        return path


def commands(inputs):
    """Seconds and peak megabytes of the whole process: the median of three, for those that can be repeated."""
    folder, takes = inputs.folder, inputs.takes

    def run(command, *arguments, times=3, home=inputs.home):
        environment = os.environ | {"SAYSO_HOME": str(home), "SAYSO_REPLAY_CHECK": "false", "SAYSO_KEY": SEALING_KEY}
        line = [sys.executable, "-S", "-c", STOPWATCH, SAYSO, *command.split(), *arguments]
        printed = (subprocess.check_output(line, cwd=folder, env=environment) for _ in range(times))
        found = [tuple(map(float, text.split())) for text in printed]
        return command, sorted(found)[times // 2]

    yield run("--help")
    yield run("demo")
    yield run("speakers enroll-list", "list.csv", "--report", "report.csv", times=1)
    yield run("enroll", "007", *takes, "--replace")
    yield run("verify", "007", inputs.call)
    yield run("identify", inputs.call)
    yield run("watchlist add", "1", inputs.stranger)
    yield run("speakers list")
    yield run("speakers show", "007")
    yield run("speakers export", "voices.backup")
    yield run("speakers import", "voices.backup", times=1, home=folder / "other")
    yield run("speakers delete", "0", times=1)
    yield run("evaluate", ".", "--out", "out", times=1)
    yield run("calibrate", ".", "--far", "0.01", times=1, home=folder / "other")
    yield run("train-policy", "attempts.csv", "--out", "policy.json", times=1)
    yield run("key vector", *takes, times=1)
    yield run("key commit", *takes, "--out", "kept", "--factor", "factor", times=1)
    yield run("key open", "./kept", inputs.call, "--factor", "factor", times=1)


def milliseconds(call, times=15):
    def once():
        began = time.perf_counter()
        call()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(times))


def uploads(client, inputs):
    """What the gateway's client and the library have in common. Each call must succeed, or it would be too cheap."""

    def checked(answer):
        assert answer.reason in (None, "more_takes"), answer

    calls = map(str, itertools.count())
    yield "enroll", lambda: checked(client.enroll("007", inputs.takes, replace=True))
    yield "add_take", lambda: checked(client.add_take("008", inputs.takes[0], call_id=next(calls)))
    yield "verify", lambda: checked(client.verify("007", inputs.call))
    yield "identify", lambda: checked(client.identify(inputs.call))
    yield "watch", lambda: checked(client.watch("1", [inputs.stranger]))


def library(inputs):
    with Sayso(Settings(home=inputs.home, replay_check=False, key=SEALING_KEY)) as sayso:
        calls = [*uploads(sayso, inputs), ("speakers.list", sayso.speakers.list)]
        yield from ((name, [milliseconds(call)]) for name, call in calls)


def routes(inputs):
    """The server starts with no compiled kernel, so a first call that compiled one would show."""
    os.environ["NUMBA_CACHE_DIR"] = str(inputs.folder / "kernels")
    with closing(Cluster(inputs.home, ["serve"], replay_check=False, key=SEALING_KEY)) as cluster:
        del os.environ["NUMBA_CACHE_DIR"]
        cluster.wait()
        with Client(url := cluster.workers["serve"].url, KEY) as client:
            attempt, session = client.attempts("007").items[0].id, client.open_session("007").id
            live = Start(speaker="007", encoding="pcm16", tries=1), [pcm(inputs.call).tobytes()]
            calls = [
                *uploads(client, inputs),
                ("listen, sent ahead", lambda: client.listen(*live)),
                ("open_session", lambda: client.open_session("007")),
                ("add_factor", lambda: client.add_factor(session, "pin", Factor(True))),
                ("session", lambda: client.session(session)),
                ("speaker", lambda: client.speaker("007")),
                ("attempt", lambda: client.attempt(attempt)),
                ("mark", lambda: client.mark(client.attempts("007", limit=1).items[0].id, genuine=True)),
                ("unlock", lambda: client.unlock("007")),
                ("opt_out", lambda: client.opt_out("1")),
                *((name, getattr(client, name)) for name in ("speakers", "attempts", "audit", "watchlist", "overview")),
                ("/metrics", lambda: fetch(f"{url}/metrics")),
            ]
            yield from ((name, [milliseconds(call, 1), milliseconds(call)]) for name, call in calls)


def main(work):
    render(work)
    found = defaultdict(lambda: defaultdict(list))
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            inputs = Inputs(Path(folder), Folder.read(work / "test" / "quiet"), scale)
            for part in (commands, library, routes):
                for name, figures in part(inputs):
                    found[part][name] += figures

    def rows(part, styles):
        return ((f"`{name}`", *map(format, figures, styles)) for name, figures in found[part].items())

    table("Commands", ("`sayso`", "Seconds", "MB", "Ten times: seconds", "MB"), rows(commands, [".2f", ".0f"] * 2))
    table("The library (ms)", ("`Sayso`", "Usual", "Ten times"), rows(library, [".1f"] * 2))
    table("Over HTTP (ms)", ("`Client`", "First", "Usual", "Ten times: first", "Usual"), rows(routes, [".1f"] * 4))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
