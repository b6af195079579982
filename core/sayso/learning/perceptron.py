"""A feed-forward network of tanh units, trained by back-propagation or by Levenberg and Marquardt's method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from sayso.schemas.arrays import Floats, Ints, Mask

_DECAY = 0.1  # on each weight, as a residual of its own; it also keeps the residuals more than the weights
_MOMENTUM = 0.9


@dataclass(frozen=True)
class Perceptron:
    """Each layer is (inputs + 1, outputs), with the bias as its last row. The last layer gives log-odds."""

    layers: tuple[Floats, ...]

    @classmethod
    def random(cls, sizes: Sequence[int], rng: np.random.Generator) -> Self:
        """`sizes` counts the inputs, the units of each hidden layer, and the outputs."""
        return cls(tuple(rng.normal(0, (above + 1) ** -0.5, (above + 1, below)) for above, below in pairwise(sizes)))

    def __call__(self, inputs: Floats) -> Floats:
        """(examples, inputs) to (examples, outputs)."""
        return self._activations(inputs)[-1]

    def gradients(self, inputs: Floats, slopes: Floats) -> list[Floats]:
        """A cost's gradient for each layer, given its `slopes` at the outputs."""
        steps = list(self._propagate(self._activations(inputs), slopes))
        return [np.asarray(seen.T @ blame) for seen, blame in reversed(steps)]

    def jacobian(self, inputs: Floats) -> Floats:
        """How a lone output moves with each weight, (examples, weights)."""
        steps = self._propagate(self._activations(inputs), np.ones((len(inputs), 1)))
        return np.hstack([(seen[:, :, None] * blame[:, None]).reshape(len(inputs), -1) for seen, blame in steps][::-1])

    @property
    def weights(self) -> Floats:
        return np.concatenate([layer.ravel() for layer in self.layers])

    def with_weights(self, weights: Floats) -> "Perceptron":
        parts = np.split(weights, np.cumsum([layer.size for layer in self.layers])[:-1])
        return Perceptron(tuple(part.reshape(old.shape) for part, old in zip(parts, self.layers, strict=True)))

    def _activations(self, inputs: Floats) -> list[Floats]:
        values = [inputs]
        for layer in self.layers[:-1]:
            values.append(np.tanh(values[-1] @ layer[:-1] + layer[-1]))
        return [*values, values[-1] @ self.layers[-1][:-1] + self.layers[-1][-1]]

    def _propagate(self, values: list[Floats], blame: Floats) -> Iterator[tuple[Floats, Floats]]:
        """From the last layer back: what it saw, with the bias's 1, and the slope at its sums."""
        for layer, seen in zip(self.layers[::-1], values[-2::-1], strict=True):
            yield np.column_stack([seen, np.ones(len(seen))]), blame
            blame = blame @ layer[:-1].T * (1 - seen**2)


def levenberg_marquardt(
    inputs: Floats, labels: Mask, hidden: Sequence[int], rng: np.random.Generator, epochs: int = 100
) -> Perceptron:
    """A yes-or-no network, whose output through a last tanh is fitted to ±1 by least squares."""
    from scipy.optimize import least_squares  # slow to import, and a worker only runs networks

    centre, spread = inputs.mean(0), inputs.std(0) + 1e-6
    scaled, wanted = (inputs - centre) / spread, np.where(labels, 1.0, -1.0)
    start = Perceptron.random([inputs.shape[1], *hidden, 1], rng)

    def residuals(weights: Floats) -> Floats:
        return np.concatenate([np.tanh(start.with_weights(weights)(scaled)[:, 0] / 2) - wanted, _DECAY * weights])

    def slopes(weights: Floats) -> Floats:
        network = start.with_weights(weights)
        squashing = (1 - np.tanh(network(scaled) / 2) ** 2) / 2
        return np.vstack([squashing * network.jacobian(scaled), _DECAY * np.eye(len(weights))])

    found = least_squares(residuals, start.weights, slopes, method="lm", x_scale=1.0, ftol=1e-4, max_nfev=epochs)
    first, *rest = start.with_weights(found.x).layers
    unscaled = first[:-1] / spread[:, None]
    return Perceptron((np.vstack([unscaled, first[-1] - centre @ unscaled]), *rest))


def back_propagate(network: Perceptron, batches: Iterator[tuple[Floats, Ints]], rate: float) -> Perceptron:
    """Gradient descent with momentum on the cross-entropy, for a network with one output to each class."""
    weights, speed = network.weights, np.zeros(len(network.weights))
    for inputs, classes in batches:
        outputs = network(inputs)
        slopes = np.exp(outputs - outputs.max(1, keepdims=True))
        slopes /= slopes.sum(1, keepdims=True)
        slopes[np.arange(len(classes)), classes] -= 1
        gradient = Perceptron(tuple(network.gradients(inputs, slopes / len(classes)))).weights
        speed = _MOMENTUM * speed - rate * gradient
        network = network.with_weights(weights := weights + speed)
    return network
