import csv
import shutil

import pytest

from sayso.evaluation.folder import Folder, Kind, read_rows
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
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: "Calls, March, all branches\rExported by: audit\r\r" + text.replace(",", ";").replace("\n", "\r"),
    ],
    ids=["excel", "semicolons", "tabs", "blanks", "case", "sep", "title"],
)
def test_lists_as_people_save_them_mean_the_same(tmp_path, saved):
    assert folder_of(tmp_path, saved(ENROLL), saved(TRIALS)) == folder_of(tmp_path)
    assert Folder.read(tmp_path).trials[0].kind is Kind.TARGET


@pytest.mark.parametrize(
    ("trials", "cause"),
    [
        ("", "first line"),
        (TRIALS + "007,a.wav,maybe\n", "line 5.*maybe"),
        (TRIALS + "007\n", "line 5: the column audio is empty"),
        (TRIALS + "007,a,b.wav,target\n", "line 5: there are more cells"),
        (TRIALS.replace("kind", "Audio"), "two columns are named audio"),
        ("speaker,audio\n", "no rows"),
        (TRIALS + "7,a.wav,target\n", "'7'"),
    ],
    ids=["empty", "kind", "short", "long", "twice", "bare", "unknown"],
)
def test_a_bad_list_names_its_fault(tmp_path, trials, cause):
    with pytest.raises(BadInputError, match=cause):
        folder_of(tmp_path, trials=trials)


def test_rows_come_with_their_place_and_every_column(tmp_path):
    path = tmp_path / "batch.csv"
    path.write_text('Customers\nID;Note\n\n007;"a; b"\n1e3\n')
    assert list(read_rows(path, ["id"])) == [
        ((path, 4), {"id": "007", "note": "a; b"}),
        ((path, 5), {"id": "1e3", "note": ""}),
    ]


def test_a_fault_in_the_last_row_is_told_before_the_first_is_given(tmp_path):
    (tmp_path / "batch.csv").write_text("id,audio\n1,a.wav\n2,\n")
    with pytest.raises(BadInputError, match="line 3"):
        next(read_rows(tmp_path / "batch.csv", ["id", "audio"]))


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
