"""Each kind of fault once. `make chaos` sets CHAOS=full for every fault on every role; CHAOS_SEED sets the order."""

import asyncio
import copy
import os
import re
import subprocess
from collections import Counter
from contextlib import closing

import pytest
from msgspec.structs import replace

from sayso.cli.demo import CLIPS
from sayso.evaluation.folder import Folder, Kind, Trial
from sayso.schemas.outcomes import Outcome, Reason
from tests.agents.cluster import ROLES, Cluster
from tests.chaos.checker import violations
from tests.chaos.storm import weather
from tests.conftest import service
from tests.deploy.compose import DEPLOY
from tests.material import GENUINE, IMPOSTOR, TAKES

CALLS = Folder(
    CLIPS,
    {"demo": [take.name for take in TAKES]},
    [
        Trial("demo", clip.name, kind, "demo", clip.stem, "", "")
        for clip, kind in ((GENUINE, Kind.TARGET), (IMPOSTOR, Kind.IMPOSTOR))
    ],
)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """Runs deploy/services on a set of its own, which can be stopped while other tests run."""
    for name in ("KAFKA", "REDIS", "DATABASE"):
        service(name)
    port = int(service("SERVICES_PORT")) + 10
    own = os.environ | {"SAYSO_SERVICES": str(tmp_path_factory.mktemp("services")), "SAYSO_SERVICES_PORT": str(port)}

    def run(*arguments):
        return subprocess.run([DEPLOY / "services", *arguments], env=own, check=True, stdout=subprocess.PIPE).stdout

    try:
        run("start")
        yield run
    finally:
        run("stop")


@pytest.fixture(scope="module")
def aftermath(tmp_path_factory, services):
    full, seed = os.environ.get("CHAOS") == "full", int(os.environ.get("CHAOS_SEED", "1"))
    addresses = {name.lower(): value for name, value in re.findall(r"SAYSO_(\w+)=(.*)", services("env").decode())}
    with closing(
        Cluster(tmp_path_factory.mktemp("chaos"), (*ROLES, "gateway"), timeout_s=None, **addresses)
    ) as cluster:
        cluster.wait()
        return asyncio.run(weather(cluster, services, CALLS, seed, 30 if full else 10, full))


def test_no_fault_loses_or_repeats_a_decision_or_lets_anybody_in(aftermath):
    reasons = Counter(str(attempt.answer.reason or "accept") for attempt in aftermath.attempts if attempt.answer)
    print(f"{len(aftermath.calls)} calls, {len(aftermath.acknowledged)} enrolments; stored: {dict(reasons)}")
    assert list(violations(aftermath)) == []
    assert min(reasons["accept"], reasons["voice_mismatch"], len(aftermath.published)) > 5


def change_answer(found, outcome, /, **changes):
    """Of a caller who heard this outcome, in the database alone."""
    call = next(call for call in found.calls if call.answers and call.answers[0].outcome is outcome)
    at = next(at for at, attempt in enumerate(found.attempts) if attempt.call_id == call.planned.id)
    found.attempts[at] = replace(found.attempts[at], answer=replace(call.answers[0], **changes) if changes else None)


def taken(found):
    return next(
        attempt for attempt in found.attempts if attempt.call_id in {c.planned.id for c in found.calls if c.taken}
    )


PLANTED = {
    "unsettled": lambda found: change_answer(found, Outcome.ACCEPT),
    "accepted only under faults": lambda found: change_answer(
        found, Outcome.REJECT, outcome=Outcome.ACCEPT, reason=None
    ),
    "told something else": lambda found: change_answer(found, Outcome.REJECT, reason=Reason.REPLAY),
    "published something else": lambda found: found.published.append(replace(found.published[0], score=99.0)),
    "not one stored decision: call .* has 0": lambda found: found.attempts.remove(taken(found)),
    "not one stored decision: call .* has 2": lambda found: found.attempts.append(replace(taken(found), id="again")),
    "enrolment lost": lambda found: found.failures.pop(min(found.acknowledged)),
    "miscounted": lambda found: found.failures.update({name: count + 1 for name, count in found.failures.items()}),
}


@pytest.mark.parametrize("complaint", PLANTED)
def test_the_checker_catches_a_planted_fault(aftermath, complaint):
    found = type(aftermath)(**{name: copy.copy(part) for name, part in vars(aftermath).items()})
    PLANTED[complaint](found)
    assert any(re.match(complaint, line) for line in violations(found))
