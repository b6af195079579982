import itertools

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from sayso.learning import kohonen
from sayso.learning.perceptron import Perceptron, back_propagate, levenberg_marquardt


def test_the_kohonen_layer_follows_naseers_worked_example():
    start, points = np.array([[7, 2], [2, 9]]), np.array([[1, 1], [9.4, 6.4], [2.5, 2.1]])
    first, second, third = (kohonen.learn(start, points[:count], 0.5) for count in (1, 2, 3))
    assert kohonen.distances(start, points[0]).tolist() == [37, 65]
    assert first.tolist() == [[4, 1.5], [2, 9]]
    assert kohonen.distances(first, points[1]) == pytest.approx([53.17, 61.52])  # printed as 60.15
    assert second[0] == pytest.approx([6.7, 3.95])
    assert third[1].tolist() == [2, 9]


@pytest.mark.parametrize("hidden", [(), (2,), (5, 10)])
def test_the_derivatives_match_finite_differences(hidden):
    rng = np.random.default_rng(0)
    network, inputs, slopes = Perceptron.random([3, *hidden, 1], rng), rng.normal(size=(6, 3)), rng.normal(size=(6, 1))
    expected = approx_fprime(network.weights, lambda weights: network.with_weights(weights)(inputs)[:, 0])
    np.testing.assert_allclose(network.jacobian(inputs), expected, atol=1e-5)
    assert Perceptron(tuple(network.gradients(inputs, slopes))).weights == pytest.approx(
        slopes[:, 0] @ expected, abs=1e-5
    )


def test_levenberg_marquardt_learns_exclusive_or_on_any_scale():
    points = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    inputs, labels = points * [1000, 0.01] + [5000, 0], points.prod(1) > 0
    network = levenberg_marquardt(inputs[:400], labels[:400], (5,), np.random.default_rng(0))
    assert np.mean((network(inputs[400:])[:, 0] > 0) == labels[400:]) > 0.93


def test_back_propagation_learns_several_classes():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 2))
    quadrants = (points > 0) @ [1, 2]
    network = back_propagate(
        Perceptron.random([2, 8, 4], rng), itertools.repeat((points[:300], quadrants[:300]), 200), 0.1
    )
    assert np.mean(network(points[300:]).argmax(1) == quadrants[300:]) > 0.93
