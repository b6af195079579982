import json
import os
import socket
import subprocess

import pytest

from tests.agents.cluster import SAYSO, free_port
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")

    def run(*arguments, stdin=b"", **variables):
        environment = os.environ | {"SAYSO_HOME": str(home), **variables}
        done = subprocess.run([SAYSO, *arguments], env=environment, input=stdin, capture_output=True, timeout=120)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    assert run("enroll", "007", *TAKES) == (0, "enrolled 007 from 3 takes\n", "")
    return run


def test_the_demo_shows_an_accept_two_rejects_and_a_retry_whatever_the_settings(run):
    code, out, err = run("demo", SAYSO_KAFKA="127.0.0.1:1", SAYSO_DATABASE="nonsense")
    results = [line.split(" ms  ")[1].split(" (")[0] for line in out.splitlines() if " ms  " in line]
    assert results == ["enrolled", "accept", "reject: voice_mismatch", "reject: wrong_phrase", "retry: no_speech"]
    assert (code, err) == (0, "")


def test_verify_prints_the_decision_as_json(run):
    code, out, err = run("verify", "007", "-", "--json", stdin=GENUINE.read_bytes())
    decision = json.loads(out)
    assert (code, err, decision["outcome"], decision["reason"], decision["speaker"]) == (0, "", "accept", None, "007")
    assert decision["score"] >= decision["threshold"]
    assert 0 < decision["speech_start_s"] < decision["speech_end_s"]
    assert {"engine", "attempt_id"} < decision.keys()


@pytest.mark.parametrize(
    ("speaker", "audio", "start"),
    [
        ("007", IMPOSTOR, "reject: voice_mismatch"),
        ("007", SILENCE, "retry: no_speech"),
        ("7", GENUINE, "unavailable: not_enrolled"),
    ],
)
def test_any_other_outcome_exits_1(run, speaker, audio, start):
    code, out, err = run("verify", speaker, audio)
    assert (code, out[: len(start)], err) == (1, start, "")


def test_a_refused_enrolment_names_the_file(run):
    assert run("enroll", "bob", *TAKES[:2], SILENCE)[:2] == (
        1,
        f"not enrolled: {SILENCE}: take 3 holds no speech (no_speech)\n",
    )


def assert_one_line_error(result, cause):
    code, out, err = result
    assert (code, out, len(err.splitlines())) == (2, "", 1), err
    assert cause in err


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"words", "not an audio file")]
)
def test_a_bad_file_is_a_one_line_error(run, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "call.wav").write_bytes(content)
    assert_one_line_error(run("verify", "007", tmp_path / "call.wav"), cause)


@pytest.mark.parametrize("command", [("verify", "007", GENUINE), ("worker", "vad")])
def test_a_broker_that_refuses_is_a_one_line_error(run, command):
    assert_one_line_error(run(*command, SAYSO_KAFKA=f"127.0.0.1:{free_port()}"), "cannot reach Kafka")


def test_a_broker_that_never_answers_is_a_one_line_error(run):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert_one_line_error(
            run("verify", "007", GENUINE, SAYSO_KAFKA=f"127.0.0.1:{mute.getsockname()[1]}"), "cannot reach Kafka"
        )


@pytest.mark.parametrize("name", ["SAYSO_KAFKA", "SAYSO_DATABASE", "SAYSO_REDIS", "SAYSO_TIMEOUT_S"])
def test_a_bad_setting_is_named(run, name):
    assert_one_line_error(run("speakers", "list", **{name: "nonsense"}), name)


def test_speakers_can_be_listed_opted_out_and_deleted(run):
    assert run("speakers", "opt-out", "eve")[0] == 0
    assert run("speakers", "list")[1] == "007\tenrolled\neve\topted_out\n"
    assert json.loads(run("speakers", "show", "007", "--json")[1])["engine"] == "default"
    assert [run("speakers", verb, "eve")[0] for verb in ("unlock", "delete", "delete", "show")] == [0, 0, 1, 1]
