import csv
import shutil

import pytest

from sayso.evaluation.folder import Folder, Kind
from sayso.evaluation.report import write_evaluation
from sayso.evaluation.scoring import score_folder
from sayso.schemas.errors import BadInputError
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES, pcm

ENROLL = "speaker,audio\n" + "".join(f"007,{take.name}\n" for take in TAKES)
TRIALS = f"speaker,audio,kind\n007,{GENUINE.name},target\n007,{IMPOSTOR.name},impostor\n007,{SILENCE.name},target\n"


def folder_of(path, enroll=ENROLL, trials=TRIALS):
    shutil.copytree(GENUINE.parent, path, dirs_exist_ok=True)
    (path / "enroll.csv").write_bytes(enroll.encode())
    (path / "trials.csv").write_bytes(trials.encode())
    return Folder.read(path)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: "\n" + text.replace("\n", "\n,\n").replace(",", " , "),
        lambda text: text.replace("speaker,audio", "Speaker,AUDIO").replace("target", "Target"),
    ],
    ids=["excel", "semicolons", "tabs", "blanks", "case"],
)
def test_lists_as_people_save_them_mean_the_same(tmp_path, saved):
    assert folder_of(tmp_path, saved(ENROLL), saved(TRIALS)) == folder_of(tmp_path)
    assert Folder.read(tmp_path).trials[0].kind is Kind.TARGET


@pytest.mark.parametrize(
    ("trials", "cause"),
    [
        ("", "first line"),
        (TRIALS + "007,a.wav,maybe\n", "line 5.*maybe"),
        (TRIALS + "007\n", "line 5"),
        (TRIALS + "7,a.wav,target\n", "'7'"),
    ],
    ids=["empty", "kind", "short", "unknown"],
)
def test_a_bad_list_names_its_fault(tmp_path, trials, cause):
    with pytest.raises(BadInputError, match=cause):
        folder_of(tmp_path, trials=trials)


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_trial_gets_the_librarys_score_or_none(tmp_path, engine, judge, jobs):
    summary = write_evaluation(score_folder(folder_of(tmp_path), engine, jobs), tmp_path)
    assert [(row["speaker"], row["score"], row["outcome"]) for row in rows(tmp_path / "scores.csv")] == [
        ("007", str(judge(pcm(GENUINE)).score), "accept"),
        ("007", str(judge(pcm(IMPOSTOR)).score), "reject"),
        ("007", "", "retry"),
    ]
    assert float(rows(tmp_path / "endpoints.csv")[3]["speech_end_s"]) == judge(pcm(GENUINE)).speech_end_s
    assert (summary.failures_to_acquire, summary.kinds["impostor"].eer.value) == ({"no_speech": 1}, 0.5)
    assert (tmp_path / "report.html").read_text().count("<svg") == 3


def test_trials_without_labels_are_still_scored(tmp_path, engine):
    write_evaluation(score_folder(folder_of(tmp_path, trials=f"speaker,audio\n007,{GENUINE.name}\n"), engine), tmp_path)
    assert [row["outcome"] for row in rows(tmp_path / "scores.csv")] == ["accept"]


def test_a_failure_to_enrol_is_reported_and_its_id_stays_text(tmp_path, engine):
    name = "=cmd()<script>"
    folder = folder_of(
        tmp_path, ENROLL.replace("007", name).replace(TAKES[0].name, SILENCE.name), TRIALS.replace("007", name)
    )
    assert write_evaluation(score_folder(folder, engine), tmp_path).failures_to_enrol == {"no_speech": 1}
    assert {(row["speaker"], row["outcome"]) for row in rows(tmp_path / "scores.csv")} == {(f"'{name}", "unavailable")}
    assert "=cmd()&lt;script&gt;" in (tmp_path / "report.html").read_text()
