"""A student: a small perceptron in the board's integer arithmetic, as its `network.c` has it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.contract.observation import by_field, observation_bounds
from furuta_ros.errors import UserError
from furuta_ros.policy.centring import GAIN_PER_S, Trim
from furuta_ros.policy.controller import Controller
from furuta_ros.policy.tensor_file import Tensors

ACTION_ONE = 1024
# The integer that stands for 1 in each value of a frame.
FRAME_ONES = {
    "motor_pos": 4096,
    "sin_theta": 4096,
    "cos_theta": 4096,
    "motor_vel": 128,
    "pendulum_vel": 128,
    "prev_action": ACTION_ONE,
}
SHIFT = 12
MAX_UNIT, MAX_SUM = 2**15 - 1, 2**31 - 1
LAYERS = 3
FORMAT_TENSOR, FORMAT = "student.format", 1
TRIM_TENSOR, TRIM_FORMAT = "student.trim", 1  # It holds that version, and the gain.
# The trim is a sum of integer arm angles times a gain. Shifted right, it is added to the output.
TRIM_SHIFT, TRIM_LIMIT, TRIM_COS = 16, 410, 3891


def observation_ones(contract: Contract) -> Array:
    """The integer that stands for 1 in each value of an observation, (D,)."""
    return by_field(contract, FRAME_ONES)


def input_bounds(contract: Contract) -> Array:
    """The largest magnitude of each integer input, (D,)."""
    bounds: Array = np.rint(observation_bounds(contract) * observation_ones(contract))
    return bounds.astype(np.int64)


def trim_gain_for(contract: Contract) -> int:
    """The usual trim's gain, in the board's integers."""
    scale = (ACTION_ONE << TRIM_SHIFT) / FRAME_ONES["motor_pos"]
    return round(GAIN_PER_S / contract.control_freq_hz * scale)


def largest_sums(weight: Array, bias: Array, low: Array, high: Array) -> Array:
    """The largest magnitude (outputs,) that each sum takes for inputs from `low` to `high`."""
    ends = np.array([low[:, None] * weight, high[:, None] * weight])
    sums: Array = np.maximum(bias + ends.max(0).sum(0), -bias - ends.min(0).sum(0))
    return sums


@dataclass(frozen=True)
class Student(Controller):
    """A network of two hidden layers, in which a unit is its sum shifted right, then saturated."""

    ones: Array
    """As `observation_ones`."""
    bounds: Array
    """As `input_bounds`."""
    layers: tuple[tuple[Array, Array], ...]
    """Weights (inputs, outputs), int16, and biases (outputs,), int32."""
    trim_gain: int = 0
    """From 0, for a student with no trim and so with no state, to 255."""

    @cached_property
    def _trim(self) -> Trim:
        # A frame starts with the arm's angle, whose scale only sin θ and cos θ share.
        frames = self.ones.tolist().count(FRAME_ONES["motor_pos"]) // 3
        return Trim(self.trim_gain, TRIM_LIMIT << TRIM_SHIFT, len(self.ones) // frames, TRIM_COS)

    def reset(self, ended: Array | None = None) -> None:
        self._trim.reset(ended)

    def __call__(self, observations: Array) -> Array:
        """Actions (N, 1) for observations (N, D)."""
        inputs = np.rint(observations * self.ones).clip(-self.bounds, self.bounds)
        trim = self._trim(inputs)[:, 0] // 2**TRIM_SHIFT if self.trim_gain else 0
        actions = (self.outputs(inputs) + trim).clip(-ACTION_ONE, ACTION_ONE) / ACTION_ONE
        return np.array(actions[:, None], np.float32, like=actions)

    def outputs(self, inputs: Array) -> Array:
        """The last unit (N,) for integer inputs (N, D), before it is clipped to an action."""
        units = inputs.astype(np.int64)
        for index, (weight, bias) in enumerate(self.layers, 1):
            lowest = -MAX_UNIT if index == LAYERS else 0
            units = ((units @ weight + bias) >> SHIFT).clip(lowest, MAX_UNIT)
        return units[:, 0]

    def to_tensors(self) -> dict[str, Array]:
        """The named tensors that a policy file holds."""
        tensors: dict[str, Array] = {FORMAT_TENSOR: np.array([FORMAT], np.int32)}
        if self.trim_gain:
            tensors[TRIM_TENSOR] = np.array([TRIM_FORMAT, self.trim_gain], np.uint8)
        for index, (weight, bias) in enumerate(self.layers):
            tensors |= {f"student.{index}.weight": weight, f"student.{index}.bias": bias}
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Tensors, contract: Contract) -> Self:
        """The inverse of `to_tensors`. Raises `UserError` if a sum could overflow on the board."""

        def take(name: str, kind: str, *shape: int) -> Array:
            tensor = tensors.get(name)
            if tensor is None or tensor.dtype != kind or tensor.shape != shape or not tensor.size:
                raise UserError(f"tensor {name} should be {kind} of shape {shape}")
            return tensor

        if (found := take(FORMAT_TENSOR, "int32", 1)[0]) != FORMAT:
            raise UserError(f"the student has format {found}, not {FORMAT}; upgrade furuta_ros")
        found, trim_gain = take(TRIM_TENSOR, "uint8", 2) if TRIM_TENSOR in tensors else (1, 0)
        if found != TRIM_FORMAT:
            raise UserError(f"its trim has format {found}, not {TRIM_FORMAT}; upgrade furuta_ros")
        bounds, width = input_bounds(contract), np.size(tensors.get("student.0.bias", 0))
        low, high, layers = -bounds, bounds, []
        for index, outputs in enumerate((width, width, 1)):
            weight = take(f"student.{index}.weight", "int16", len(high), outputs)
            bias = take(f"student.{index}.bias", "int32", outputs)
            if largest_sums(weight, bias.astype(np.int64), low, high).max() > MAX_SUM:
                raise UserError(f"the sums of layer {index} do not fit the board's 32 bits")
            layers.append((weight, bias))
            low, high = np.zeros(outputs, np.int64), np.full(outputs, MAX_UNIT)
        return cls(observation_ones(contract), bounds, tuple(layers), int(trim_gain))


def require_student(controller: object, name: object) -> Student:
    """Refuse a policy that the board cannot run."""
    if not isinstance(controller, Student):
        raise UserError(
            f"{name} is no student, so it does not fit the board; make one with "
            "`furuta distill POLICY --out DIR`"
        )
    return controller
