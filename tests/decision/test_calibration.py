import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sayso.decision.calibration import Calibration, Ratios
from sayso.decision.lockout import locked_until, tries_left
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Quality

GOOD = Quality(start=4000, end=20000, spoken_s=2, snr_db=30, clipped_share=0)
CALIBRATION = Calibration(
    model="m",
    far=0.001,
    threshold=4,
    voice={"v": 1},
    phrase={"p": 1},
    blame={"b": 1},
    correlation=0.5,
    spread=1,
)


def judge(voice, phrase=20, blame=-1, earlier=(), quality=GOOD):
    return CALIBRATION.judge(Ratios(voice, phrase, blame, quality), earlier, min_speech_s=0.5)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"voice": 4.1}, None),
        ({"voice": 3.9}, Reason.INCONCLUSIVE),
        ({"voice": -1}, Reason.VOICE_MISMATCH),
        ({"voice": 20, "phrase": -3, "blame": 1}, Reason.WRONG_PHRASE),
        ({"voice": 20, "quality": replace(GOOD, spoken_s=0.2)}, Reason.TOO_SHORT),
        ({"voice": 20, "quality": replace(GOOD, snr_db=1)}, Reason.TOO_NOISY),
        ({"voice": 20, "quality": replace(GOOD, snr_db=math.nan)}, Reason.TOO_NOISY),
        ({"voice": 20, "quality": replace(GOOD, clipped_share=0.3)}, Reason.CLIPPED),
        ({"voice": 3.5, "earlier": [3.4]}, None),
        ({"voice": 3.5, "earlier": [3.5]}, Reason.INCONCLUSIVE),
        ({"voice": 5, "earlier": [-8]}, Reason.VOICE_MISMATCH),
        ({"voice": 5, "earlier": [None]}, None),
        ({"voice": 1, "earlier": [1.1, 1.2]}, Reason.VOICE_MISMATCH),
        ({"voice": 20, "phrase": -3, "blame": 1, "earlier": [3.9]}, Reason.WRONG_PHRASE),
    ],
    ids=str,
)
def test_each_case_has_its_reason(case, reason):
    verdict = judge(**case).verdict
    assert (verdict.reason, verdict.accepted) == (reason, reason is None)


@given(st.floats(), st.floats())
def test_only_finite_evidence_of_both_voice_and_phrase_is_accepted(voice, phrase):
    if judge(voice, phrase).verdict.accepted:
        assert 4 <= voice < math.inf
        assert 1 <= phrase < math.inf


def test_a_wrong_phrase_leaves_no_weight_for_later_tries():
    assert (judge(-9, phrase=-9, blame=1).weight, judge(-9).weight) == (None, -9)


def test_the_customers_voice_in_a_doubtful_phrase_cannot_carry_an_impostors_try():
    doubtful = judge(20, phrase=0.5)
    assert doubtful.verdict.reason is Reason.INCONCLUSIVE
    assert not judge(0, earlier=[doubtful.weight]).verdict.accepted


def test_the_lock_starts_at_five_failures_and_doubles_up_to_a_day():
    assert [locked_until(failures, 0.0) for failures in (4, 5, 6, 7, 999)] == [0, 300, 600, 1200, 86400]
    assert [tries_left(2, 0.0, 1), tries_left(5, 0.0, 299), tries_left(5, 0.0, 300)] == [3, 0, 1]
