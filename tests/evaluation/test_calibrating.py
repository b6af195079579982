import itertools
import json
import os
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from sayso.client import Reason, Sayso
from sayso.decision.calibration import Ratios
from sayso.engines.matcher import Terms
from sayso.evaluation.calibrating import Scored, fit
from sayso.evaluation.folder import Folder, Kind, Trial
from sayso.evaluation.rates import Ranking, resample_people
from sayso.schemas.errors import BadInputError
from sayso.schemas.speech import Evidence
from tests.agents.cluster import SAYSO
from tests.decision.test_calibration import CALIBRATION, GOOD
from tests.material import GENUINE, IMPOSTOR, SHARED, TAKES

TERMS = Terms(voice=("1", "v"), phrase=("1", "p"), blame=("1", "b"))


def population(people, seed, tries=3):
    """Voice measures of unit variance, 4 apart, and correlated 0.64 within a call: the true ratio is 4v - 8."""
    rng, trials, evidence = np.random.default_rng(seed), [], []
    for person, call in itertools.product(range(people), range(people + 4)):
        kind, caller = (Kind.IMPOSTOR, call) if person != call < people else (Kind.TARGET, person)
        for voice in 4 * (kind is Kind.TARGET) + rng.normal(0, 0.8) + rng.normal(0, 0.6, tries):
            trials.append(Trial(f"p{person}", "", kind, f"p{person}", f"p{caller}", "", str(call)))
            evidence.append(Evidence("m", GOOD, {"v": voice, "p": 30, "b": -1}))
    return Scored.of([SimpleNamespace(folder=Folder("", {}, trials), evidence=evidence)])


def share_of_calls_accepted(calibration, scored):
    calls = ([calibration.weigh(scored.evidence[index]) for index in call] for call in scored.calls_of(Kind.IMPOSTOR))
    return np.mean([any(verdict.accepted for verdict in calibration.play(call)) for call in calls])


def test_the_fit_recovers_the_true_ratio_and_keeps_what_it_has_no_trials_for():
    start = replace(CALIBRATION, voice={"1": -5, "v": 3})
    calibration = fit(population(70, seed=0), start, TERMS, far=0.01).calibration
    assert calibration.voice == pytest.approx({"1": -8, "v": 4}, rel=0.2)
    assert calibration.correlation == pytest.approx(0.64, abs=0.06)
    assert calibration.phrase == CALIBRATION.phrase


@pytest.mark.parametrize("tries", [3, 1])
def test_the_rate_holds_for_whole_calls_by_new_people(tries):
    start = fit(population(30, seed=2), CALIBRATION, TERMS, far=0.01).calibration
    calibration = fit(population(70, seed=0, tries=tries), start, TERMS, far=0.01).calibration
    assert 0.002 < share_of_calls_accepted(calibration, population(110, seed=1)) <= 0.01


def test_a_lax_threshold_does_not_weaken_the_phrase_check():
    calibration = fit(population(30, seed=0), CALIBRATION, TERMS, far=0.3).calibration
    assert calibration.threshold < -1
    assert calibration.judge(Ratios(20, 0, 1, GOOD), min_speech_s=0).verdict.reason is Reason.WRONG_PHRASE


@pytest.mark.parametrize("point", ["eer", "oer"])
def test_a_threshold_at_the_eer_or_oer_is_where_the_ratio_is_even_and_states_its_rate(point):
    found = fit(population(40, seed=0), replace(CALIBRATION, voice={"1": -8, "v": 4}), TERMS, point)
    assert found.calibration.threshold == pytest.approx(0, abs=1.2)
    assert 0.01 < found.calibration.far == np.divide(*found.accepted[Kind.IMPOSTOR]) < 0.1


def test_the_eer_is_where_the_rates_meet_and_the_oer_where_their_sum_is_least():
    targets = np.arange(8) < 4
    curve = Ranking(np.array([1, 6, 7, 8, 2, 3, 4, 5])).curve(targets, ~targets)
    assert (curve.eer_threshold, curve.oer_threshold) == (5, 6)


def test_too_few_trials_for_the_rate_is_said():
    with pytest.raises(BadInputError, match=r"too few trials.* needs 2995 impostor calls, and there are 380.*0\.0079"):
        fit(population(20, seed=0), CALIBRATION, TERMS, far=0.001)


def test_a_refused_target_counts_as_a_miss():
    targets = np.array([True, True, True, True, False, False])
    curve = Ranking(np.array([np.nan, 3, 4, 5, 1, 2])).curve(targets, ~targets)
    assert (curve.eer, curve.min_dcf) == (0.25, 0.25)


def test_the_bootstrap_draws_people_and_not_trials():
    trials = population(10, seed=0).trials
    for weights in resample_people(trials, rounds=5):
        own = {trial.person: weight for trial, weight in zip(trials, weights, strict=True) if trial.kind is Kind.TARGET}
        assert sum(own.values()) == 10
        assert weights.tolist() == [own[t.person] * (1 if t.kind is Kind.TARGET else own[t.caller]) for t in trials]


def test_a_network_of_ones_own_joins_the_fusion_and_earlier_enrolments_still_work(trials, settings):
    def run(*arguments):
        environment = os.environ | {"SAYSO_HOME": str(settings.home)}
        return subprocess.run(
            [SAYSO, "calibrate", trials / "field", *arguments], env=environment, capture_output=True, text=True
        )

    with Sayso(settings) as sayso:
        sayso.enroll("ann", TAKES)
        before = sayso.verify("ann", IMPOSTOR)
    assert "too few trials" in run().stderr
    assert "shape (batch, frames, 80)" in run("--network", SHARED / "peer" / "silero_vad.onnx").stderr
    assert not (settings.home / "calibrations").exists()

    assert "Threshold" in run("--far", "0.01", "--network", SHARED / "peer" / "campplus.onnx").stdout
    saved = json.loads((settings.home / "calibrations" / "default.json").read_text())
    assert saved["voice"]["guest"] > 0
    with Sayso(settings) as sayso:
        after = sayso.verify("ann", GENUINE)
        assert (after.accepted, sayso.verify("ann", IMPOSTOR).accepted) == (True, False)
    assert after.threshold == saved["threshold"] != before.threshold
