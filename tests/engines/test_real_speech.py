import json
from collections import defaultdict

import numpy as np
import pytest

from sayso.evaluation.folder import Folder, Kind
from sayso.evaluation.report import write_evaluation
from sayso.evaluation.scoring import score_folder
from sayso.schemas.outcomes import Reason
from tests.material import run_tool


@pytest.fixture(scope="module")
def field(trials, engine):
    return score_folder(Folder.read(trials / "field"), engine)


@pytest.mark.parametrize(("condition", "impostor", "near"), [("quiet", 3, 9), ("field", 6, 13)])
def test_error_rates_by_the_outside_judge(request, tmp_path, condition, impostor, near):
    results = request.getfixturevalue(condition)
    summary = write_evaluation(results, tmp_path)
    theirs = json.loads(run_tool("score_trials.py", results.folder.path / "trials.csv", tmp_path / "scores.csv"))
    assert theirs["eer"]["impostor"] <= impostor
    assert theirs["eer"]["near-phrase"] <= near
    assert theirs["eer"]["wrong-phrase"] <= 3
    assert theirs["accepted"]["impostor"] <= 0.25  # so few trials that one pair of like voices makes 0.1
    assert theirs["endpoints_off"] <= 15
    assert {kind: round(100 * summary.kinds[kind].eer.value, 2) for kind in theirs["eer"]} == theirs["eer"]
    assert round(summary.kinds["all non-targets"].min_dcf.value, 3) == theirs["min_dcf"]


def test_most_failures_get_the_right_reason(quiet):
    reasons = defaultdict(list)
    for trial, verdict in zip(quiet.folder.trials, quiet.verdicts(), strict=True):
        reasons[trial.kind].append(verdict.reason)
    assert reasons[Kind.IMPOSTOR].count(Reason.VOICE_MISMATCH) > 0.85 * len(reasons[Kind.IMPOSTOR])
    assert reasons[Kind.WRONG_PHRASE].count(Reason.WRONG_PHRASE) > 0.9 * len(reasons[Kind.WRONG_PHRASE])
    assert reasons[Kind.NEAR_PHRASE].count(Reason.WRONG_PHRASE) > 0.8 * len(reasons[Kind.NEAR_PHRASE])


def claims(results, engine):
    """Each template, with its calls by kind."""
    calls = defaultdict(lambda: defaultdict(list))
    for trial in results.folder.trials:
        if not isinstance(speech := results.heard[trial.audio], Reason):
            calls[trial.speaker][trial.kind].append(speech)
    for speaker, takes in results.folder.takes.items():
        if speaker not in results.refused:
            yield engine.template([results.heard[take] for take in takes]), calls[speaker]


def score(engine, template, speech):
    return engine.judge(engine.compare(engine.load(template), speech), min_speech_s=0).verdict.score


def test_learning_from_one_line_helps_on_the_next(field, engine):
    gains = []
    for template, calls in claims(field, engine):
        first, *later = calls[Kind.TARGET]
        if learnt := engine.learn(template, first):
            gains += [score(engine, learnt, call) - score(engine, template, call) for call in later]
    assert len(gains) > 20
    assert np.mean(gains) > 0.1


def test_a_template_that_has_learnt_lets_in_no_more_impostors(field, engine):
    before, after = [], []
    for template, calls in claims(field, engine):
        learnt = template
        for call in calls[Kind.TARGET] * 2:
            learnt = engine.learn(learnt, call) or learnt
        before += [score(engine, template, call) for call in calls[Kind.IMPOSTOR]]
        after += [score(engine, learnt, call) for call in calls[Kind.IMPOSTOR]]
    assert before != after
    assert np.mean(np.array(after) >= engine.calibration.threshold) <= 0.001
    assert np.percentile(after, 99) < np.percentile(before, 99) + 1


def test_an_impostor_cannot_drag_a_template_towards_himself(quiet, engine):
    """Not even in small steps, starting from the calls that sound most like the owner."""
    for template, calls in claims(quiet, engine):
        nearest = sorted(calls[Kind.IMPOSTOR], key=lambda call: -score(engine, template, call))[:6]
        learnt = engine.learn(template, calls[Kind.TARGET][0]) or template
        assert [engine.learn(learnt, call) for call in nearest] == [None] * len(nearest)
