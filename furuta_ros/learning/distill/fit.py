"""Fitting a small perceptron to a teacher's actions, and rounding it to the board's integers."""

from collections.abc import Sequence

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.networks import Mlp
from furuta_ros.learning.sac.optimizers import Adam
from furuta_ros.learning.sac.recipe import input_scale
from furuta_ros.policy import student
from furuta_ros.policy.student import ACTION_ONE, MAX_SUM, MAX_UNIT, SHIFT, Student

BATCH_SIZE = 256
# Stacked frames are nearly equal, and whitening brings out their differences. Directions with
# less variance than this are mostly noise, and are not amplified further.
VARIANCE_FLOOR = 0.02
# Errors beyond this count linearly. Where the teacher flips between two ways to swing, the
# student should then pick one rather than their mean.
HUBER_ERROR = 0.1
# A unit saturates at this many times the largest value that it took in training. A finer scale
# would leave the next layer with coarse weights.
HEADROOM = 4.0
_ROUNDING_MARGIN = 0.98
_TINY = 1e-9


class Fit:
    """A network in floating point whose output, clipped to ±1, is the action."""

    def __init__(self, contract: Contract, width: int, observations: Array, seed: int) -> None:
        """`observations` (N, D) are typical ones."""
        self._contract, self._rng = contract, np.random.default_rng([seed, 1])
        scale = input_scale(contract)
        variances, axes = np.linalg.eigh(np.cov((observations * scale).T))
        whitening = axes / np.sqrt(variances + VARIANCE_FLOOR) @ axes.T
        self._mean = observations.mean(0)
        self._whitening = (scale[:, None] * whitening).astype(np.float32)
        self._mlp = Mlp([len(scale), width, width, 1], 1, self._rng)
        self._adam = Adam(self._mlp.parameters, self._mlp.gradient)

    def __call__(self, observations: Array) -> Array:
        """Actions (N, 1)."""
        actions: Array = self._mlp.forward(self._whiten(observations).T)[0].T
        return actions.clip(-1, 1)

    def learn(self, observations: Array, actions: Array, rates: Array) -> None:
        """One update towards `actions` (N, 1) for each learning rate."""
        rows = np.hstack((self._whiten(observations), actions))
        for rate in rates.tolist():
            batch = rows.take(self._rng.integers(len(rows), size=BATCH_SIZE), axis=0).T
            # The slope passes straight through the clip, so no output gets stuck beyond it.
            error = self._mlp.forward(batch[:-1]).clip(-1, 1) - batch[-1]
            self._mlp.backward(error.clip(-HUBER_ERROR, HUBER_ERROR))
            self._adam.step(rate)

    def student(self, observations: Array) -> Student:
        """The network in fixed point, for plain observations such as these."""
        layers = [(w[0].T.copy(), b[0, :, 0].copy()) for w, b in self._mlp.layers]
        weight = self._whitening @ layers[0][0]
        layers[0] = weight, layers[0][1] - self._mean @ weight
        return to_student(layers, self._contract, observations)

    def _whiten(self, observations: Array) -> Array:
        whitened: Array = (observations - self._mean) @ self._whitening
        return whitened


def to_student(
    layers: Sequence[tuple[Array, Array]], contract: Contract, observations: Array
) -> Student:
    """Round ReLU layers, with weights (inputs, outputs), that were trained on `observations`.

    A ReLU unit can be scaled freely if the next layer undoes it. So each takes the finest scale
    at which its weights fit 16 bits, its sum fits 32 for any input, and its values do not saturate.
    """
    ones, high = inputs = student.observation_ones(contract), student.input_bounds(contract)
    low, values, rounded = -high, observations, []
    for index, (weight, bias) in enumerate(layers, 1):
        values = np.maximum(values @ weight + bias, 0)
        weight, bias = weight / ones[:, None] * 2**SHIFT, bias.astype(np.float64) * 2**SHIFT
        finest = _ROUNDING_MARGIN * np.minimum(
            MAX_UNIT / (np.abs(weight).max(0) + _TINY),
            MAX_SUM / (student.largest_sums(weight, bias, low, high) + _TINY),
        )
        if index < len(layers):
            ones = np.minimum(finest, MAX_UNIT / (HEADROOM * values.max(0) + _TINY))
        elif finest[0] >= ACTION_ONE:
            ones = np.array([ACTION_ONE])
        else:
            raise UserError("the student does not fit the board's integers; try another --seed")
        # The board's shift rounds down, which half a step in the bias turns into to nearest.
        whole_bias = np.rint(bias * ones + 2 ** (SHIFT - 1)).astype(np.int32)
        rounded.append((np.rint(weight * ones).astype(np.int16), whole_bias))
        low, high = np.zeros(len(ones)), np.full(len(ones), MAX_UNIT)
    return Student(*inputs, tuple(rounded))
