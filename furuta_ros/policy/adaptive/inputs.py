"""A tick's readings by name, as the estimators take them.

For N rigs, each value is an array (N,). For one rig it is a plain number, which is many times
faster to compute with. The estimators are written so that the same lines serve both, and
also the ONNX export, whose arrays are made `like` the observations that it traces.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.observation import FRAME, NEWEST


class EstimatorInput(NamedTuple):
    """The newest measurements. `angle` is φ, which is 0 hanging."""

    arm: Array
    arm_before: Array
    angle: Array
    arm_speed: Array
    speed: Array
    actions: Sequence[Array]
    """The last K actions, oldest first."""

    @classmethod
    def of(cls, observations: Array) -> "EstimatorInput":
        values = columns(observations[rig_axis(len(observations))].astype(np.float64))
        now = {name: values[index] for name, index in NEWEST.items()}
        arms = now["motor_pos"], values[NEWEST["motor_pos"] - FRAME]
        atan2: Any = math.atan2 if isinstance(arms[0], float) else np.arctan2
        angle = atan2(-now["sin_theta"], -now["cos_theta"])
        actions = values[FRAME + NEWEST["prev_action"] :: FRAME]
        return cls(*arms, angle, now["motor_vel"], now["pendulum_vel"], actions)


def rig_axis(count: int) -> int | slice:
    """The index that takes all rows of an array, and drops the axis if there is only one."""
    return 0 if count == 1 else slice(None)


def columns(rows: Array) -> Any:
    """The values (M,) of one rig as plain numbers, or those of N rigs (N, M) as M arrays."""
    return rows.tolist() if rows.ndim == 1 else rows.T


def anywhere(values: Any) -> bool:
    """Whether any rig's value is true."""
    return bool(values.any() if hasattr(values, "any") else values)


def row_of(table: Array, is_second: Any) -> Any:
    """For each rig the first or the second of a table's two rows, as `is_second` is 0 or 1."""
    if isinstance(is_second, int | np.ndarray | np.integer):
        return table[is_second]
    return table[0] + is_second * (table[1] - table[0])
