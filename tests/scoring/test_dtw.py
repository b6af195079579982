import numpy as np
import pytest
from dtaidistance import dtw_ndim
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sayso.features.cepstra import unit_length
from sayso.scoring.dtw import align
from sayso.scoring.timeline import average_takes, warp, worst_stretch

sizes, seeds = st.integers(1, 30), st.integers(0, 999)


@given(sizes, sizes, seeds)
def test_distance_and_path_match_dtaidistance(rows, columns, seed):
    first, second = np.split(np.random.default_rng(seed).normal(size=(rows + columns, 4)), [rows])
    path = align(cdist(first, second, "sqeuclidean"), diagonal=1)
    assert path.cost == pytest.approx(dtw_ndim.distance(first, second) ** 2, rel=1e-4)
    assert list(zip(path.rows, path.columns, strict=True)) == dtw_ndim.warping_path(first, second)


@given(sizes, sizes, seeds, st.integers(0, 40))
def test_a_path_covers_every_column_and_costs_what_it_says(rows, columns, seed, slack):
    costs = np.random.default_rng(seed).random((rows, columns))
    path = align(costs, slack=slack, skip_cost=0.3)
    down, across = np.diff(path.rows, prepend=path.rows[0] - 1), np.diff(path.columns, prepend=-1)
    skipped = (path.rows[0], rows - 1 - path.rows[-1])
    assert set(zip(down, across, strict=True)) <= {(0, 1), (1, 0), (1, 1)}
    assert (path.columns[-1], max(skipped) <= slack) == (columns - 1, True)
    assert path.cost == pytest.approx((down + across) @ costs[path.rows, path.columns] + 0.3 * sum(skipped), rel=1e-4)


@pytest.mark.parametrize("costs", [np.empty((0, 3)), np.full((3, 3), np.nan)])
def test_costs_that_cannot_be_aligned_are_refused(costs):
    with pytest.raises(ValueError, match="DTW"):
        align(costs)


def sounds(count, seed):
    return unit_length(np.random.default_rng(seed).normal(size=(count, 32))).astype(np.float32)


def test_sounds_round_the_phrase_are_passed_over():
    path = warp(np.concatenate([sounds(9, 1), sounds(40, 0), sounds(5, 2)]), sounds(40, 0))
    assert path.rows.tolist() == list(range(9, 49))


def test_one_changed_word_stands_out():
    changed = np.concatenate([sounds(60, 0)[:24], sounds(12, 1), sounds(60, 0)[36:]])
    distances = warp(changed, sounds(60, 0)).distances
    assert worst_stretch(distances, 12) > 3 * distances.mean() > 0


def test_the_average_of_noisy_takes_is_nearer_the_truth_than_any_take():
    truth = sounds(40, 0)
    takes = [unit_length(truth + 0.5 * sounds(40, seed)) for seed in (1, 2, 3)]
    assert np.vdot(average_takes(takes)[0], truth) > max(np.vdot(take, truth) for take in takes)
