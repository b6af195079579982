"""The deployment files, checked by the programs that read them and against the code."""

import re
import shutil
import subprocess

import pytest

from sayso.agents import topics
from sayso.settings import Settings
from tests.deploy.compose import DEPLOY, ROOT, instruction, new_secrets, ours, program, read_yaml, services
from tests.monitoring.prometheus import ALERTS, FOLDER

SETTINGS = {f"SAYSO_{name.upper()}" for name in Settings.model_fields}


def run(*command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def compose_file(tmp_path):
    return services(new_secrets(tmp_path / ".env"))


def test_compose_takes_its_file_only_once_there_are_secrets(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    assert "run deploy/new-secrets" in run(program("docker-compose"), "config", folder=tmp_path).stderr
    secrets = new_secrets(tmp_path / ".env")
    done = run(program("docker-compose"), "config", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(secret in done.stdout for secret in secrets.values())


def test_secrets_are_fresh_private_and_never_overwritten(tmp_path):
    first, second = (new_secrets(tmp_path / name) for name in ("one", "two"))
    assert not set(first.values()) & set(second.values())
    assert (tmp_path / "one").stat().st_mode & 0o077 == 0
    assert run(DEPLOY / "new-secrets", "one", folder=tmp_path).returncode == 1
    assert first["SAYSO_KEY"] in (tmp_path / "one").read_text()


def test_every_container_is_pinned_checked_and_published_on_loopback_only(compose_file):
    assert set(ours(compose_file)) == {"gateway", *topics.INPUTS}
    for service in compose_file.values():
        assert service["healthcheck"]["test"]
        assert "build" in service or re.search(r":v?\d+\.\d+", service["image"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
    assert not any("ports" in compose_file[role] for role in topics.INPUTS)  # or it could not be scaled
    assert instruction("USER") == ["10001:10001"]


def test_the_files_name_only_real_settings_and_the_manual_names_them_all():
    def named(*paths):
        return {name for path in paths for name in re.findall(r"SAYSO_[A-Z_]+", path.read_text())}

    assert named(ROOT / "docker-compose.yml", ROOT / "Dockerfile", *(DEPLOY / "kubernetes").iterdir()) <= SETTINGS
    assert named(ROOT / "docs/settings.md") == SETTINGS


def test_kubernetes_runs_composes_commands_and_scales_each_role_on_its_own_lag(compose_file, settings):
    def items(name, kind):
        listed = read_yaml(DEPLOY / "kubernetes" / name)["items"]
        return {item["metadata"]["name"]: item["spec"] for item in listed if item["kind"] == kind}

    pods = {role: spec["template"]["spec"] for role, spec in items("workloads.yaml", "Deployment").items()}
    commands = {role: pod["containers"][0]["args"] for role, pod in pods.items()}
    assert commands == {role: service["command"] for role, service in ours(compose_file).items()}
    scaled = items("autoscaling.yaml", "ScaledObject")
    for role, topic in topics.INPUTS.items():
        watched = scaled[role]["triggers"][0]["metadata"]
        assert (watched["consumerGroup"], watched["topic"]) == (topics.group(role, settings), topic.on(settings))
        assert (scaled[role]["scaleTargetRef"]["name"], scaled[role]["maxReplicaCount"]) == (role, settings.partitions)


@pytest.mark.parametrize("arguments", [("check", "config", "prometheus.yml"), ("test", "rules", "alerts.test.yml")])
def test_promtool_passes_the_configuration_and_the_alerts_cases(arguments):
    done = run(program("promtool"), *arguments, folder=FOLDER)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_seen_to_fire_and_has_a_line_of_runbook():
    cases = [
        case for test in read_yaml(FOLDER / "alerts.test.yml")["tests"] for case in test.get("alert_rule_test", ())
    ]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == ALERTS
    assert set(re.findall(r"^\| `(Sayso\w+)` \|", (ROOT / "docs/monitoring.md").read_text(), re.M)) == ALERTS
