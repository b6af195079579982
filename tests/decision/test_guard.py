import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from sayso.decision.guard import Pair, Shadows, rate

THRESHOLD, TARGET = 4.0, 0.001


def strangers(*scores):
    return [Pair(f"caller {n}", f"other {n}", 1, [score], [15.0]) for n, score in enumerate(scores)]


@pytest.mark.parametrize("errors", [0, 3, 1000])
def test_the_bounds_are_clopper_and_pearsons(errors):
    found, exact = rate(errors, 1000, 1000), binomtest(errors, 1000).proportion_ci(0.9)
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high))


def test_with_no_trials_there_is_no_rate_and_no_tightening():
    assert (Shadows(0, 0, []).far(THRESHOLD), Shadows(0, 0, []).tightening(THRESHOLD, TARGET, 0, 5)) == (None, 0)


def test_one_person_enrolled_twice_is_listed_and_left_out():
    twice = Pair("ann", "anne", 50, [14.0] * 50, [15.0] * 50)
    window = Shadows(1001, 1050, [twice, *strangers(4.5)])
    assert [(pair.speakers, pair.left_out) for pair in window.twins] == [(("ann", "anne"), True)]
    assert window.far(THRESHOLD).value == 1 / 1000


def test_a_frequent_caller_counts_once():
    often = Pair("ann", "bob", 50, [4.5] * 50, [15.0] * 50)
    window = Shadows(1000, 1049, [often])
    assert (window.twins, window.far(THRESHOLD).value) == ([], pytest.approx(1 / 1000))


def test_the_guard_waits_until_the_rate_is_clearly_high_and_a_quiet_day_does_not_undo_it():
    assert Shadows(1000, 1000, strangers(5, 6)).tightening(THRESHOLD, TARGET, 0, 5) == 0
    assert Shadows(1000, 1000, strangers(4.5, 5, 5.5, 6.05, 7)).tightening(THRESHOLD, TARGET, 0, 5) == 2.1
    assert Shadows(10, 10, []).tightening(THRESHOLD, TARGET, 2.1, 5) == 2.1
    assert Shadows(5000, 5000, []).tightening(THRESHOLD, TARGET, 2.1, 5) == 0


@given(st.lists(st.floats(THRESHOLD, 12), max_size=40), st.floats(0, 5))
def test_the_guard_stays_within_its_bounds_and_meets_the_target_unless_at_its_limit(scores, present):
    window = Shadows(2000, 2000, strangers(*scores))
    tightening = window.tightening(THRESHOLD, TARGET, present, 5)
    assert 0 <= tightening <= 5
    assert tightening in (0, 5) or window.far(THRESHOLD + tightening + 1e-9).value <= TARGET
