"""The frame of reference, the arm's limits and one reading of the sensors.

The arm angle α is 0 at the centre and positive counter-clockwise from above. The pendulum's joint
angle φ is 0 hanging, right-handed about the arm's outward axis, and counts turns. θ is 0 upright.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The stock rig's, which its boards are built for. A rig file may give others.
HARD_STOP_DEG, STOP_MARGIN_DEG = 135.0, 10.0
HARD_STOP_RAD = math.radians(HARD_STOP_DEG)
SOFT_LIMIT_RAD = math.radians(HARD_STOP_DEG - STOP_MARGIN_DEG)
ENCODER_COUNTS = 4096
# An arm on a slip ring has no limit. This is 160,000 turns, and keeps the sums finite.
NO_LIMIT_RAD = 1e6
HANGING_RAD = 0.15  # Further from its zero than this, the pendulum swings or is held aside.
UPRIGHT_RAD = math.radians(15)
BALANCED_RAD_S = 2.0
JOINTS = ARM_JOINT, PENDULUM_JOINT = ["arm_joint", "pendulum_joint"]
ONLY_ROW = np.array([True])  # The mask that picks the rig of a batch of one.


class Sample(NamedTuple):
    """Measured values of N rigs, each of shape (N,), in s, rad and rad/s."""

    time_s: Array
    motor_pos: Array
    pendulum_pos: Array
    motor_vel: Array
    pendulum_vel: Array

    @classmethod
    def single(cls, *values: float) -> "Sample":
        """The sample of one rig, from its five numbers."""
        return cls(*np.array(values, dtype=np.float64)[:, None])

    @property
    def theta(self) -> Array:
        """The angle from upright, in [-π, π]."""
        return theta_of(self.pendulum_pos)


def theta_of(pendulum_pos: Array) -> Array:
    """wrap(φ - π)."""
    return pendulum_pos % (2 * math.pi) - math.pi


def joint_values(message: Any, joints: Sequence[str] = JOINTS) -> list[float]:
    """α, φ and their speeds in a `JointState` message, found by name. NaN stands for absent."""
    columns = (message.position, message.velocity)
    whole = (values if len(values) == len(message.name) else () for values in columns)
    by_name = [dict(zip(message.name, values, strict=False)) for values in whole]
    return [values.get(joint, math.nan) for values in by_name for joint in joints]


def is_upright(theta: Array) -> Array:
    """The gate on the angle, shared by the reward and the scores."""
    return np.abs(theta) <= UPRIGHT_RAD


def is_balanced(theta: Array, pendulum_vel: Array) -> Array:
    """Upright and slow."""
    return is_upright(theta) & (np.abs(pendulum_vel) <= BALANCED_RAD_S)


def at_hard_stop(motor_pos: Array, stop_rad: float) -> Array:
    """True at or beyond a stop. That may be a whole number of steps: rounding must not hide it."""
    return np.abs(motor_pos) >= stop_rad - 1e-6
