"""Ending a spin. The network hardly meets one in training, and may keep a long pendulum in it."""

import math
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.model.dynamics import clip, maths
from furuta_ros.policy.adaptive.features import MIRROR_SIGNS
from furuta_ros.policy.adaptive.inputs import anywhere, columns, rig_axis

_MOST_TURNS, _FORGETTING_S = 3.6, 8.0
_STANDING_COS, _STANDING_RAD_S = 0.99, 1.0  # Turns from before it stood are no part of a spin.
_CALM_ENERGY = -0.15  # It is 0 upright at rest, and -1 hanging.
_CENTRING = 0.2


class SpinBrake:
    """After some turns in a row, slows a pendulum until the network can swing it up from below."""

    def __init__(self, contract: Contract, count: int, like: Any = None) -> None:
        self._period_s, self._rows = 1 / contract.control_freq_hz, rig_axis(count)
        self._turns = np.zeros((count, 1), like=like)

    def forget(self, rows: Array) -> None:
        self._turns[rows] = 0.0

    def __call__(self, actions: Array, features: Array) -> Array:
        """The network's actions (N, 1) for these features, or in their place ones that brake."""
        seen = dict(zip(MIRROR_SIGNS, columns(features[self._rows]), strict=True))
        (turns,), speed = columns(self._turns[self._rows]), seen["pendulum_vel"]
        speed_rad_s = 1.5 * speed * maths(speed).exp(seen["frequency"] / 2.5 + 2.4)
        turns = turns + self._period_s * (speed_rad_s / math.tau - turns / _FORGETTING_S)
        stands = (seen["cos_theta"] > _STANDING_COS) * (abs(speed_rad_s) < _STANDING_RAD_S)
        turns = turns * (1 - stands)
        self._turns[self._rows, 0] = turns = turns * (seen["energy"] - 0.5 > _CALM_ENERGY)
        if not anywhere(is_spinning := abs(turns) > _MOST_TURNS):
            return actions
        brake = clip(-speed * seen["cos_theta"] ** 3 - _CENTRING * seen["motor_pos"], -1.0, 1.0)
        braked: Array = (actions.T + is_spinning * (brake - actions.T)).T
        return braked
