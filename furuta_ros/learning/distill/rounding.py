"""From a perceptron in floating point to a student in fixed point."""

from collections.abc import Sequence

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.errors import UserError
from furuta_ros.policy import student
from furuta_ros.policy.student import ACTION_ONE, MAX_SUM, MAX_UNIT, SHIFT, Student

# A unit saturates at this many times the largest value that it took in training. A finer scale
# would leave the next layer with coarse weights.
HEADROOM = 4.0
_ROUNDING_MARGIN = 0.98
_TINY = 1e-9


def to_student(
    layers: Sequence[tuple[Array, Array]], contract: Contract, observations: Array
) -> Student:
    """Round ReLU layers, with weights (inputs, outputs), that were trained on `observations`.

    A ReLU unit can be scaled freely if the next layer undoes it. So each takes the finest scale
    at which its weights fit 16 bits, its sum fits 32 for any input, and its values do not saturate.
    """
    ones, high = student.observation_ones(contract), student.input_bounds(contract)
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
    return Student(
        student.observation_ones(contract), student.input_bounds(contract), tuple(rounded)
    )
