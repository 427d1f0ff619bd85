"""Small perceptrons with their backward pass written out.

At this size a framework spends longer loading and dispatching than computing. So these are plain
NumPy, with all weights in one vector. A test holds the gradients to those of torch's autograd.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from furuta_ros.contract import Array

_LEAST_MEAN_SQUARE = 1e-5


def turned(matrices: Array) -> Array:
    """The transpose of each matrix in a stack."""
    return matrices.swapaxes(1, 2)


class Mlp:
    """E perceptrons of one shape, evaluated as one batched product. A batch is B columns."""

    def __init__(
        self,
        sizes: Sequence[int],
        copies: int,
        rng: np.random.Generator,
        normalize: bool = False,
        tanh_units: bool = False,
    ) -> None:
        """`normalize` divides each hidden layer by its root mean square, before the units."""
        self._shapes = [
            (copies, outputs, width) for inputs, outputs in pairwise(sizes) for width in (inputs, 1)
        ]
        self._normalize, self._tanh_units = normalize, tanh_units
        self._ends = list(accumulate(map(math.prod, self._shapes)))
        self.parameters: Array = np.empty(self._ends[-1], np.float32)
        self.gradient = np.zeros_like(self.parameters)
        self.layers = self.split(self.parameters)
        self._layer_gradients = self.split(self.gradient)
        self.inputs: list[Array] = []
        """Each layer's in the last forward pass: (1, inputs, B) at first, then (E, inputs, B)."""
        self._norms: list[tuple[Array, Array]] = []
        for weight, bias in self.layers:
            bound = weight.shape[2] ** -0.5
            weight[:] = rng.uniform(-bound, bound, weight.shape)
            bias[:] = rng.uniform(-bound, bound, bias.shape)

    def split(self, vector: Array) -> list[tuple[Array, Array]]:
        """Views of a parameter vector: weights (E, outputs, inputs) and biases (E, outputs, 1)."""
        parts = np.split(vector, self._ends[:-1])
        views = [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))

    def forward(self, inputs: Array) -> Array:
        """Outputs (E, outputs, B) for inputs (inputs, B). Keeps what the backward pass needs."""
        hidden = inputs[None]
        self.inputs, self._norms = [hidden], []
        for weight, bias in self.layers[:-1]:
            hidden = weight @ hidden
            hidden += bias
            if self._normalize:
                inverse_rms = 1 / np.sqrt(_mean_product(hidden, hidden) + _LEAST_MEAN_SQUARE)
                hidden *= inverse_rms
                self._norms.append((hidden, inverse_rms))
            hidden = np.tanh(hidden) if self._tanh_units else hidden.clip(0, np.inf)
            self.inputs.append(hidden)
        outputs: Array = self.layers[-1][0] @ hidden + self.layers[-1][1]
        return outputs

    def backward(self, slope: Array) -> None:
        """Fill `gradient`, given the loss's slope (E, outputs, B) at the last outputs."""
        ones = np.ones((slope.shape[2], 1), np.float32)
        for index in reversed(range(len(self.layers))):
            weight_gradient, bias_gradient = self._layer_gradients[index]
            np.matmul(slope, turned(self.inputs[index]), out=weight_gradient)
            np.matmul(slope, ones, out=bias_gradient)
            if index:
                slope = self._through(index, slope)

    def last_input_slope(self, slope: Array) -> Array:
        """The loss's slope (1, B) at the last input, given that at the last outputs."""
        for index in range(len(self.layers) - 1, 0, -1):
            slope = self._through(index, slope)
        total: Array = (turned(self.layers[0][0])[:, -1:].copy() @ slope).sum(0)
        return total

    def _through(self, index: int, slope: Array) -> Array:
        """Carry a slope from layer `index`'s product back to that of the layer before."""
        weight, units = turned(self.layers[index][0]), self.inputs[index]
        # For one output the product is an outer one, at which `@` is slow.
        slope = weight * slope if slope.shape[1] == 1 else weight @ slope
        slope *= 1 - units * units if self._tanh_units else units > 0
        if self._normalize:
            normed, inverse_rms = self._norms[index - 1]
            slope -= normed * _mean_product(slope, normed)
            slope *= inverse_rms
        return slope


def _mean_product(first: Array, second: Array) -> Array:
    """Over the units of two layers (E, units, B). The result is (E, 1, B)."""
    mean: Array = np.einsum("eub,eub->eb", first, second)[:, None] / first.shape[1]
    return mean
