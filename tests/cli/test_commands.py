import csv
import json
import os
import re
import socket
import subprocess
from contextlib import closing

import psutil
import pytest

from sayso.remote import Client
from tests.agents.cluster import KEY, SAYSO, Cluster, free_port, wait_until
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


@pytest.fixture
def alone(run, tmp_path):
    """The command, with a home of its own."""
    return lambda *arguments, **variables: run(*arguments, **{"SAYSO_HOME": str(tmp_path / "home"), **variables})


def test_a_list_enrols_whom_it_can_and_reports_every_row(alone, tmp_path):
    rows = [("007", take, "form 3") for take in TAKES] + [("=1+1", take, "") for take in (*TAKES[:2], SILENCE)]
    rows += [("few", TAKES[0], ""), *(("lost", name, "") for name in (*TAKES[:2], "missing.wav"))]
    lines = ["Speaker;Audio;Consent", *(";".join(map(str, row)) for row in rows)]
    (tmp_path / "list.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    code, out, _ = alone("speakers", "enroll-list", tmp_path / "list.csv", "--report", tmp_path / "report.csv")
    report = list(csv.DictReader((tmp_path / "report.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert (code, out.split(";")[0]) == (1, "enrolled 1 of 4 speakers")
    assert [(row["line"], row["speaker"], row["result"], bool(row["detail"])) for row in report] == [
        *((line, "007", "enrolled", False) for line in "234"),
        *((line, "'=1+1", "no_speech", line == "7") for line in "567"),
        ("8", "few", "bad_input", True),
        *((line, "lost", "bad_input", True) for line in ("9", "10", "11")),
    ]
    assert json.loads(alone("speakers", "show", "007", "--json")[1])["consent"] == "form 3"


def test_an_operators_day(alone, tmp_path):
    alone("enroll", "007", *TAKES)
    assert alone("identify", GENUINE)[1].startswith("007 (score")
    assert alone("identify", IMPOSTOR)[:2] == (1, "unknown\n")
    assert alone("watchlist", "add", "case", IMPOSTOR)[0] == 0
    assert alone("encryption", "rotate")[0] == 0
    assert len(json.loads(alone("encryption", "public-keys")[1])) == 2
    assert alone("speakers", "export", tmp_path / "backup")[0] == 0

    fresh = {"SAYSO_HOME": str(tmp_path / "fresh")}
    assert_one_line_error(alone("speakers", "import", tmp_path / "backup", **fresh), "restore the key")
    fresh["SAYSO_KEY"] = (tmp_path / "home" / "template.key").read_text().split()[0]
    assert alone("speakers", "import", tmp_path / "backup", **fresh)[1].startswith("1 restored")
    assert alone("verify", "007", GENUINE, "--factor", "pin:fail", **fresh)[1].startswith("reject: factor_failed")
    assert alone("watchlist", "list", **fresh)[1].startswith("case\t")


def test_serve_makes_a_key_at_its_first_start_only(alone, tmp_path):
    printed = []
    for _ in range(2):
        with closing(Cluster(tmp_path, roles=["serve"], api_key=None)) as cluster:
            cluster.wait()
            serve = cluster.workers["serve"]
            wait_until(lambda: "console" in serve.log.read_text())  # noqa: B023
            printed += re.findall(r"SAYSO_API_KEY=(\S+)", serve.log.read_text())
            with Client(serve.url, printed[0]) as client:
                assert client.speakers().items == []
            assert {listening.laddr.ip for listening in psutil.Process(serve.process.pid).net_connections()} == {
                "127.0.0.1"
            }
            serve.process.terminate()
            assert serve.process.wait(60) == 0
    assert len(printed) == 1
    assert alone("api-keys", "list", SAYSO_HOME=str(tmp_path))[1] == "admin\tadmin\n"


def test_load_plays_fresh_calls_and_leaves_nobody_behind(tmp_path, trials):
    with closing(Cluster(tmp_path, roles=["serve"])) as cluster:
        cluster.wait()
        url = cluster.workers["serve"].url
        command = [SAYSO, "load", trials / "quiet", "--url", url, "--calls", "8", "--seconds", "4", "--json"]
        report = json.loads(subprocess.run(command, env=cluster.environment, capture_output=True, check=True).stdout)
        with Client(url, KEY) as client:
            assert client.speakers().items == []
    assert (report["lost"], report["duplicated"], report["processes"][0]["role"]) == (0, 0, "everything")
    assert report["scored_share"] == pytest.approx(1 - report["refused"] / report["calls"], abs=1e-3)
    assert report["outcomes"]["accept"] > 0 < report["latency_ms"]["p50"]
