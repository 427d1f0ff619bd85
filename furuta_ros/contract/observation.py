"""The observation: K frames of measured values, oldest first. Only this module knows its layout."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from furuta_ros.contract.frame import HARD_STOP_RAD, Array, Sample
from furuta_ros.contract.settings import Contract
from furuta_ros.errors import UserError

FRAME_BOUNDS = {
    "motor_pos": HARD_STOP_RAD,
    "sin_theta": 1.0,
    "cos_theta": 1.0,
    "motor_vel": 200.0,
    "pendulum_vel": 200.0,
    "prev_action": 1.0,
}
FRAME = len(FRAME_BOUNDS)
# Where an observation of whole frames has each value of its newest frame, counted from its end.
NEWEST = {name: index - FRAME for index, name in enumerate(FRAME_BOUNDS)}


def frame_fields(contract: Contract) -> list[str]:
    """The names of one frame's values, in order."""
    kept = dict.fromkeys(("motor_vel", "pendulum_vel"), contract.obs_include_velocities)
    kept["prev_action"] = contract.obs_include_prev_action
    return [name for name in FRAME_BOUNDS if kept.get(name, True)]


def observation_fields(contract: Contract) -> list[str]:
    """The name of each of an observation's D values."""
    return frame_fields(contract) * contract.obs_history_len


def by_field(contract: Contract, values: Mapping[str, float], default: float = 1) -> Array:
    """One number for each of an observation's values (D,), looked up by the value's name."""
    return np.array([values.get(name, default) for name in observation_fields(contract)])


def observation_bounds(contract: Contract, stop_rad: float = HARD_STOP_RAD) -> Array:
    """The largest magnitude of each value, (D,). An arm with wider stops is seen all the way."""
    bounds = FRAME_BOUNDS | {"motor_pos": max(stop_rad, HARD_STOP_RAD)}
    return by_field(contract, bounds).astype(np.float32)


class Observations(np.ndarray[Any, np.dtype[Any]]):  # From NumPy 2.5, `Array` is no class.
    """The observations of N rigs: an array (N, D) that also gives the newest state by name.

    Each name has shape (N,). Angles are in rad, with `theta` 0 upright, and speeds in rad/s.

    Args:
        values: The observations, (N, D).
        contract: Says which values an observation holds.
    """

    motor_pos = property(lambda self: self.history("motor_pos")[..., -1])
    theta = property(lambda self: self.history("theta")[..., -1])
    motor_vel = property(lambda self: self.history("motor_vel")[..., -1])
    pendulum_vel = property(lambda self: self.history("pendulum_vel")[..., -1])
    prev_action = property(lambda self: self.history("prev_action")[..., -1])

    def __new__(cls, values: ArrayLike, contract: Contract) -> Self:
        observations = np.array(values, np.float32).view(cls)
        observations._fields = frame_fields(contract)
        return observations

    def __array_finalize__(self, source: Array | None) -> None:
        """A copy, some rows or a single row keeps the names."""
        self._fields = getattr(source, "_fields", [])

    def history(self, name: str) -> Array:
        """Get one value from each of the last K ticks.

        Args:
            name: `motor_pos`, `theta`, `motor_vel`, `pendulum_vel` or `prev_action`.

        Returns:
            The values, oldest first, (N, K).
        """
        if name == "theta":
            angles: Array = np.arctan2(self.history("sin_theta"), self.history("cos_theta"))
            return angles
        if name not in self._fields:
            raise UserError(f"this contract observes no {name}, only {', '.join(self._fields)}")
        return np.asarray(self, np.float64)[..., self._fields.index(name) :: len(self._fields)]

    @property
    def state(self) -> Array:
        """`motor_pos`, `theta`, `motor_vel` and `pendulum_vel` side by side, (N, 4)."""
        names = ("motor_pos", "theta", "motor_vel", "pendulum_vel")
        return np.stack([self.history(name)[..., -1] for name in names], axis=-1)


class _Number(np.float64):
    """One rig's value. It may still be indexed as an array of one."""

    def __getitem__(self, key: Any) -> Any:
        return np.array([float(self)])[key]


class OneObservation(Observations):
    """The observation of one rig, (1, D), whose names give plain numbers."""

    motor_pos = property(lambda self: _Number(self.history("motor_pos")[0, -1]))
    theta = property(lambda self: _Number(self.history("theta")[0, -1]))
    motor_vel = property(lambda self: _Number(self.history("motor_vel")[0, -1]))
    pendulum_vel = property(lambda self: _Number(self.history("pendulum_vel")[0, -1]))
    prev_action = property(lambda self: _Number(self.history("prev_action")[0, -1]))


class FrameStack:
    """The last K frames of N rigs, which are their observations, (N, D) float32."""

    def __init__(self, contract: Contract, count: int, stop_rad: float = HARD_STOP_RAD) -> None:
        self._columns = np.array([NEWEST[name] for name in frame_fields(contract)])
        self._bounds = observation_bounds(contract, stop_rad)[: len(self._columns)]
        self._history = contract.obs_history_len
        self.observation = np.zeros((count, self._history * len(self._columns)), np.float32)

    def reset(self, rows: Array, sample: Sample) -> Array:
        """Fill the stacks that the mask `rows` picks with copies of their first frame."""
        frame = self._frame(sample, np.zeros_like(sample.motor_pos))
        self.observation = np.where(rows[:, None], np.tile(frame, self._history), self.observation)
        return self.observation

    def push(self, sample: Sample, action: Array) -> Array:
        """Add the frame that the clipped `action` (N,) led to."""
        older = self.observation[:, len(self._columns) :]
        self.observation = np.concatenate((older, self._frame(sample, action)), axis=1)
        return self.observation

    def _frame(self, sample: Sample, action: Array) -> Array:
        theta = sample.theta
        speeds = (sample.motor_vel, sample.pendulum_vel)
        full = np.array((sample.motor_pos, np.sin(theta), np.cos(theta), *speeds, action), "f4")
        frame: Array = np.minimum(np.maximum(full[self._columns].T, -self._bounds), self._bounds)
        return frame
