"""The compose file's commands and settings under Prometheus, with a calibration that is too lax on purpose.

One cluster goes through `idle`, `lax`, `guarded` and `loaded` in turn. Each keeps what its tests look at.
"""

import asyncio
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest
import sqlalchemy as sa

from sayso.engines.catalogue import DEFAULT, calibration_path, write_calibration
from sayso.evaluation.folder import Kind
from sayso.evaluation.scoring import write_lists
from sayso.remote import AsyncClient, BusyError
from sayso.schemas.api import Start
from sayso.settings import Settings
from sayso.store.database import Database
from sayso.store.tables import shadows
from tests.agents.cluster import ROLES, fetch, namespace, wait_until
from tests.deploy.compose import ROOT, Deployment, program
from tests.material import GENUINE, TAKES, int16, pcm, run_tool
from tests.monitoring.prometheus import RULES, TARGETS, Prometheus, selectors

LAX, TARGET = -2.0, 0.01
SAME_PHRASE = '{method="same_phrase"}'


@pytest.fixture(scope="module")
def site(tmp_path_factory, kafka, redis_url, new_postgres, engine, trials):
    folder = tmp_path_factory.mktemp("deployment")
    backing = {"SAYSO_KAFKA": kafka, "SAYSO_REDIS": redis_url, "SAYSO_DATABASE": new_postgres()}
    chosen = {"NAMESPACE": namespace(), "PARTITIONS": "2", "TIMEOUT_S": "60", "GUARD": "false"}
    chosen |= {"SHADOW_SHARE": "0.9", "REPLAY_CHECK": "false", "MIN_SPEECH_S": "0"}
    with (
        closing(Prometheus(folder)) as prometheus,
        closing(Deployment(folder, backing, **{f"SAYSO_{k}": v for k, v in chosen.items()})) as deployment,
        closing(Database(Settings(database=backing["SAYSO_DATABASE"]))) as database,
    ):
        lax = msgspec.structs.replace(engine.calibration, threshold=LAX, far=TARGET)
        write_calibration(lax, calibration_path(deployment.home, DEFAULT))
        deployment.build()

        def up(*roles):
            for role in roles:
                deployment.start(role)
            prometheus.resolve(deployment.running())
            deployment.wait()

        def ask(request):
            async def run():
                url, key = deployment.running("gateway")[0].url, deployment.variables["SAYSO_API_KEY"]
                async with AsyncClient(url, key) as client:
                    for _ in range(60):
                        try:
                            return await request(client)
                        except BusyError:
                            await asyncio.sleep(1)
                    return await request(client)

            return asyncio.run(run())

        up("gateway", *ROLES, "decision")
        yield SimpleNamespace(deployment=deployment, prometheus=prometheus, database=database, up=up, ask=ask)


@pytest.fixture(scope="module")
def true_far(quiet, tmp_path_factory):
    """The share of all the impostor trials that score_trials.py finds accepted at a threshold."""

    def at(threshold):
        calibration = msgspec.structs.replace(quiet.engine.calibration, threshold=threshold)
        results, out = (
            replace(quiet, engine=replace(quiet.engine, calibration=calibration)),
            tmp_path_factory.mktemp("s"),
        )
        write_lists(results, results.verdicts(), out)
        report = json.loads(run_tool("score_trials.py", quiet.folder.path / "trials.csv", out / "scores.csv"))
        return report["accepted"]["impostor"] / 100

    return at


def count_trials(site):
    with site.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(shadows))


def exported(site):
    """What Prometheus holds once every decision worker shows a reading newer than this call."""
    prometheus = site.prometheus
    now = prometheus.values("vector(time())")[0]
    prometheus.until(f"count(sayso_reading_timestamp_seconds > {now}) == {len(site.deployment.running('decision'))}")
    return SimpleNamespace(
        far=prometheus.values(f"sayso_far{SAME_PHRASE}"),
        low=prometheus.values(f"sayso_far_lower_bound{SAME_PHRASE}"),
        high=prometheus.values(f"sayso_far_upper_bound{SAME_PHRASE}"),
        threshold=prometheus.values("sayso_threshold"),
        counted=prometheus.values(f"sayso_impostor_trials_total{SAME_PHRASE} > 0"),
        audit=site.ask(lambda client: client.audit(DEFAULT)).items,
    )


def alerts(site, wanted):
    """Those that fire, once `wanted` is true of them."""
    return wait_until(lambda: wanted(firing := site.prometheus.firing()) and [firing])[0]


@pytest.fixture(scope="module")
def idle(site):
    site.prometheus.until("count(sayso_far_target) == 2")
    names = site.prometheus.ask("label/__name__/values")
    return SimpleNamespace(names=set(names), firing=site.prometheus.firing())


@pytest.fixture(scope="module")
def lax(site, idle, quiet):
    """Only genuine calls are made. One that a busy worker had no time to shadow is made again, so runs are alike."""
    folder = quiet.folder
    genuine = [trial for trial in folder.trials if trial.kind is Kind.TARGET]
    phrases = {trial.speaker: trial.source + trial.speaker.removeprefix(trial.person) for trial in genuine}
    for speaker, phrase in phrases.items():
        takes = [folder.path / take for take in folder.takes[speaker]]
        assert site.ask(lambda client, s=speaker, t=takes, p=phrase: client.enroll(s, t, phrase=p)).enrolled
    for trial in genuine:

        def shadowed(trial=trial, before=count_trials(site)):  # noqa: B008 - once for each trial
            decision = site.ask(lambda client: client.verify(trial.speaker, folder.path / trial.audio))
            return not decision.accepted or count_trials(site) > before

        wait_until(shadowed)
    found = exported(site)
    found.trials, found.firing = count_trials(site), alerts(site, lambda firing: "SaysoFarAboveTarget" in firing)
    pairs = zip(folder.trials, quiet.verdicts(), strict=True)
    trial = next(t for t, verdict in pairs if t.kind is Kind.IMPOSTOR and LAX + 0.2 < (verdict.score or LAX) < LAX + 1)
    found.impostor = lambda: site.ask(lambda client: client.verify(trial.speaker, folder.path / trial.audio))
    found.let_in = found.impostor()
    return found


@pytest.fixture(scope="module")
def guarded(site, lax):
    site.deployment.stop("decision")
    del site.deployment.variables["SAYSO_GUARD"]
    site.up("decision", "decision", "scoring")
    site.prometheus.until("count(sayso_guard_tightening > 0) == 2 unless count(sayso_guard_tightening == 0)")
    found = exported(site)
    found.firing = alerts(site, lambda firing: "SaysoGuardTightened" in firing and "SaysoFarAboveTarget" not in firing)
    found.kept_out = lax.impostor()
    return found


@pytest.fixture(scope="module")
def loaded(site, lax, guarded):
    """Live calls at once, a search, and feedback."""
    speakers = [f"customer-{number}" for number in range(8)]

    def call(speaker):
        start = Start(speaker=speaker, call_id=f"call-of-{speaker}", encoding="pcm16")
        site.ask(lambda client: client.enroll(speaker, TAKES, replace=True))
        return site.ask(lambda client: client.listen(start, [int16(pcm(GENUINE)).tobytes()]))[-1].answer

    with ThreadPoolExecutor(4) as pool:
        decisions = list(pool.map(call, speakers))
    wait_until(
        lambda: call(speakers[0]) and site.ask(lambda client: client.overview()).readings[0].far.get("voice_only")
    )
    site.ask(lambda client: client.identify(GENUINE))
    for decision, genuine in [(lax.let_in, False), (guarded.kept_out, False), *((one, True) for one in decisions[:3])]:
        site.ask(lambda client, d=decision, g=genuine: client.mark(d.attempt_id, genuine=g))
    exported(site)
    return decisions


def test_with_no_trials_there_is_no_far_and_no_alarm(idle):
    assert {"sayso_far_target", "sayso_threshold", "sayso_impostor_trials_total"} <= idle.names
    assert not idle.names & {"sayso_far", "sayso_far_lower_bound", "sayso_far_upper_bound", "sayso_frr"}
    assert not idle.firing - {"SaysoRoleDown"}  # which a slow start may rightly fire


def test_the_exported_far_agrees_with_the_labelled_trials_and_the_alert_fires(lax, true_far):
    truth = true_far(LAX)
    print(f"unguarded: {lax.far[0]:.2%} ({lax.low[0]:.2%} to {lax.high[0]:.2%}) in {lax.trials}; truly {truth:.2%}")
    assert 3 * TARGET < lax.low[0] <= truth <= lax.high[0] < 2 * lax.low[0]
    assert "SaysoGuardTightened" not in lax.firing
    assert (lax.threshold, lax.audit, lax.let_in.accepted) == ([LAX, LAX], [], True)


def test_two_decision_workers_share_the_counting_and_show_one_rate(lax):
    assert len(lax.counted) == len(lax.far) == 2
    assert sum(lax.counted) == lax.trials
    assert lax.far[0] == lax.far[1]


def test_the_guard_brings_the_far_back_to_its_target_and_says_so(guarded, true_far):
    (threshold,) = set(guarded.threshold)
    truth = true_far(threshold)
    print(f"at {threshold}: {guarded.far[0]:.2%} ({guarded.low[0]:.2%} to {guarded.high[0]:.2%}); truly {truth:.2%}")
    assert guarded.far[0] <= TARGET
    assert guarded.low[0] <= truth <= guarded.high[0] < 2 * TARGET
    assert [(entry.actor, entry.action) for entry in guarded.audit] == [("sayso", "guard.tighten")]
    assert (guarded.kept_out.accepted, guarded.kept_out.threshold) == (False, threshold)


def test_feedback_feeds_the_exported_far_and_frr(site, loaded):
    assert site.prometheus.values('sayso_far{method="feedback"}') == [0.5, 0.5]
    assert site.prometheus.values("sayso_frr") == [0, 0]
    assert site.prometheus.until('sum(sayso_impostor_trials_total{method="feedback"}) == 2')
    assert site.prometheus.until('sum(sayso_false_accepts_total{method="feedback"}) == 1')


def test_every_service_is_healthy_and_scraped_under_its_role(site, loaded):
    assert all(decision.accepted for decision in loaded)
    assert all(wait_until(one.healthy) for one in site.deployment.running())
    site.prometheus.until("sum(up) == 7")
    found = {one["metric"]["role"]: one["value"][1] for one in site.prometheus.query("count by (role) (up)")}
    assert found == {"gateway": "1", "vad": "1", "features": "1", "scoring": "2", "decision": "2"}


def test_no_process_compiled_a_kernel(site, loaded):
    def kernels(folder):
        return sorted(path.name for path in folder.rglob("*.nbc"))

    built = kernels(site.deployment.folder / "image/kernels")
    assert len(built) > 5
    assert all(kernels(one.kernels) == built for one in site.deployment.started)


def test_the_metrics_pass_promtool_name_nobody_and_are_documented(site, loaded, quiet):
    ids = {*quiet.folder.takes, *(text for one in loaded for text in (one.speaker, one.call_id, one.attempt_id))}
    page = (ROOT / "docs/monitoring.md").read_text()
    for one in site.deployment.running():
        text = fetch(f"{one.url}/metrics")
        lint = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
        assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
        assert not [name for name in ids if name in text]
        assert not re.search(r'="[^"]*[0-9a-f]{32}', text)
        assert not [name for name in re.findall(r"# TYPE (sayso_\w+)", text) if not re.search(f"`{name}[`{{]", page)]


@pytest.mark.parametrize("query", [rule["expr"] for rule in RULES], ids=[r.get("alert") or r["record"] for r in RULES])
def test_a_rule_names_series_that_exist(site, loaded, query):
    site.prometheus.query(query)
    assert selectors(query)
    for selector in selectors(query):
        assert site.prometheus.until(selector.replace("5..", "2.."))  # no request has failed


def test_every_panel_of_the_dashboard_draws_something(site, loaded):
    for target in TARGETS:
        for selector in selectors(target["expr"]):
            assert site.prometheus.until(selector)
        labels = set(re.findall(r"\{\{(\w+)}}", target["legendFormat"]))
        assert all(
            labels <= one["metric"].keys() for one in wait_until(lambda t=target: site.prometheus.query(t["expr"]))
        )


def test_the_logs_follow_a_call_through_every_stage_and_hold_no_secret_or_audio(site, loaded):
    lines = [line for one in site.deployment.started for line in one.log.read_text().splitlines()]
    entries = [json.loads(line) for line in lines if not line.startswith("Sayso is at")]
    decision = loaded[-1]
    trail = [entry for entry in entries if entry.get("attempt_id") == decision.attempt_id]
    assert {(entry["stage"], entry["call_id"]) for entry in trail} == {
        (s, decision.call_id) for s in ("client", *ROLES)
    }
    secrets = [site.deployment.variables[name] for name in ("SAYSO_KEY", "SAYSO_API_KEY")]
    secrets += [sa.make_url(url).password for url in site.deployment.backing.values() if "@" in url]
    assert not [line for line in lines if any(secret in line for secret in secrets)]
    assert max(len(json.dumps(entry)) for entry in entries if "exc_info" not in entry) < 1000  # 0.1 s of audio is more


def test_every_service_stops_cleanly(site, loaded):
    assert site.deployment.stop() == [0] * 7
