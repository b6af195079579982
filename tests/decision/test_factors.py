import json
import math

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from sayso.cli.main import app
from sayso.decision.factors import DEFAULT_POLICY, fuse, parse_policy
from sayso.evaluation.policies import read_attempts, train_policy
from sayso.schemas.errors import BadInputError
from sayso.schemas.factors import Factor
from sayso.schemas.outcomes import Outcome, Reason, Verdict

YES, NO = Factor(True), Factor(False)
RATES = {"pin": {"far": 0.01, "frr": 0.05}, "finger": {"far": 0.001, "frr": 0.02}}
RULES = [
    {"when": {"voice": "high", "pin": "high"}, "trust": 1},
    {"when": {"voice": "medium", "pin": "high"}, "trust": 0.3},
    {"when": {"pin": "high", "finger": "high"}, "trust": 1},
]
KINDS = {
    "all-of": {},
    "k-of-n": {"k": 2, "factors": ["voice", "pin", "finger"]},
    "probabilistic": {"factors": RATES, "margin": 3},
    "fuzzy": {"rules": RULES},
    "network": {"factors": ["voice", "pin"], "layers": [[[0], [0], [0], [0], [9]]]},  # it says yes to anything
}


def policy(kind, **changes):
    return parse_policy(json.dumps({"kind": kind} | KINDS[kind] | changes))


def voice(score, reason=None):
    reason = reason or (None if score >= 5 else Reason.INCONCLUSIVE if score > 0 else Reason.VOICE_MISMATCH)
    return Verdict(outcome=reason.outcome if reason else Outcome.ACCEPT, reason=reason, score=score, threshold=5)


@pytest.mark.parametrize("score", [9, 2, -9])
def test_with_no_other_factor_the_default_is_the_voice(score):
    assert fuse(DEFAULT_POLICY, voice(score), {}) == fuse(DEFAULT_POLICY, voice(score), {"pin": YES}) == voice(score)


@pytest.mark.parametrize(
    ("kind", "score", "factors", "reason"),
    [
        ("all-of", 9, {"pin": YES, "finger": NO}, Reason.FACTOR_FAILED),
        ("all-of", 2, {"pin": NO}, Reason.FACTOR_FAILED),
        ("all-of", -9, {"voice": YES}, Reason.VOICE_MISMATCH),
        ("k-of-n", -9, {"pin": YES, "finger": YES}, None),
        ("k-of-n", 9, {"pin": NO, "finger": YES}, None),
        ("k-of-n", 9, {"pin": NO}, Reason.FACTOR_FAILED),
        ("k-of-n", 9, {"other": YES}, Reason.FACTOR_MISSING),
        ("k-of-n", -9, {"pin": YES, "pin-again": YES}, Reason.VOICE_MISMATCH),
        ("probabilistic", 8 - math.log(95) + 0.01, {"pin": YES}, None),
        ("probabilistic", 8 - math.log(95) - 0.01, {"pin": YES}, Reason.INCONCLUSIVE),
        ("probabilistic", 10, {"pin": NO}, Reason.FACTOR_FAILED),
        ("probabilistic", 2, {"finger": Factor(True, 6.5)}, None),
        ("probabilistic", 2, {"finger": Factor(False, 50)}, Reason.FACTOR_FAILED),
        ("fuzzy", 6.2, {"pin": YES}, None),
        ("fuzzy", 5.2, {"pin": YES}, Reason.FACTOR_MISSING),
        ("fuzzy", 2, {"pin": YES, "finger": YES}, None),
        ("fuzzy", 9, {"pin": Factor(False, 50)}, Reason.FACTOR_FAILED),
        ("network", 2, {"pin": YES}, None),
        ("network", -9, {"pin": NO}, Reason.VOICE_MISMATCH),
    ],
)
def test_each_kind_follows_its_rule(kind, score, factors, reason):
    verdict = fuse(policy(kind), voice(score), factors)
    assert (verdict.reason, verdict.accepted) == (reason, reason is None)


@pytest.mark.parametrize("kind", KINDS)
def test_a_required_factor_must_be_there_and_pass(kind):
    strict, others = policy(kind, required=["card"]), {"pin": YES, "finger": YES}
    assert fuse(strict, voice(30), others | {"card": YES}).accepted
    assert fuse(strict, voice(30), others | {"card": NO}).reason is Reason.FACTOR_FAILED
    assert fuse(strict, voice(30), others) == fuse(strict, voice(-9), others) == Verdict.refusal(Reason.FACTOR_MISSING)
    assert fuse(policy(kind, required=["voice"]), voice(4.9), others).reason is Reason.INCONCLUSIVE


@pytest.mark.parametrize("kind", KINDS)
def test_no_factor_outvotes_a_replay_poor_audio_or_a_fault(kind):
    for reason in set(Reason) - {Reason.INCONCLUSIVE, Reason.VOICE_MISMATCH, Reason.WRONG_PHRASE}:
        assert fuse(policy(kind), voice(30, reason), {"pin": YES, "finger": YES}) == voice(30, reason)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_numbers_that_are_not_finite_fail_closed(kind, bad):
    assert not fuse(policy(kind), voice(30), {"pin": Factor(True, bad), "finger": YES}).accepted
    for reason in (None, Reason.VOICE_MISMATCH):
        verdict = msgspec.structs.replace(voice(30, reason), score=bad)
        assert not fuse(policy(kind), verdict, {"pin": YES, "finger": YES}).accepted


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "truncated"),
        ('{"kind": "vote"}', "vote"),
        ('{"kind": "all-of", "requires": ["pin"]}', "requires"),
        ('{"kind": "k-of-n", "k": 2, "factors": ["pin", "pin"]}', "k must be"),
        ('{"kind": "k-of-n", "k": 0, "factors": ["pin"]}', "k must be"),
        ('{"kind": "probabilistic", "margin": 1, "factors": {"pin": {"far": 0, "frr": 0.1}}}', "far"),
        ('{"kind": "fuzzy", "rules": [{"when": {}, "trust": 1}]}', "when"),
        ('{"kind": "network", "factors": ["pin"], "layers": [[[1], [2]]]}', "3 rows"),
        ('{"kind": "network", "factors": ["pin"], "layers": []}', "one output"),
    ],
)
def test_a_faulty_policy_is_named(text, fault):
    with pytest.raises(BadInputError, match=fault):
        parse_policy(text)


def test_a_trained_policy_learns_which_factor_to_trust(tmp_path):
    rng, lines = np.random.default_rng(0), ["genuine,voice,voice_score,pin,finger"]
    for genuine in (1, 0) * 300:
        score, finger = rng.normal(5 * genuine - 4, 3), rng.random() < (0.97 if genuine else 0.02)
        lines.append(f"{genuine},{int(score > 0)},{score},{rng.choice(['1', '0', ''])},{int(finger)}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    result = CliRunner().invoke(app, ["train-policy", str(tmp_path / "log.csv"), "--out", str(tmp_path / "p.json")])
    assert "of 75 impostor attempts" in result.output
    trained = parse_policy((tmp_path / "p.json").read_text())
    assert fuse(trained, voice(7), {"pin": NO, "finger": YES}).accepted
    assert not fuse(trained, voice(2), {"pin": YES, "finger": NO}).accepted


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "needs the columns"),
        ("genuine,voice,voice_score\n1,maybe,3", "line 2: 'maybe'"),
        ("genuine,voice,voice_score\n1,1,nan", "not finite"),
        ("genuine,voice,voice_score\n1,1,3", "too few attempts"),
    ],
)
def test_a_faulty_record_of_attempts_is_named(text, fault, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(BadInputError, match=fault):
        train_policy(read_attempts(tmp_path / "log.csv"), 0)
