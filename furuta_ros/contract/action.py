"""The action: one float in [-1, 1], and the motor command that it means."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from furuta_ros.contract.frame import SOFT_LIMIT_RAD, Array, Sample
from furuta_ros.contract.settings import Contract

VELOCITY_BLEND = 0.1


def clip_action(action: ArrayLike, count: int) -> Array:
    """The actions of `count` rigs as (N,), clipped, and rounded to float32 as on the wire."""
    values = np.asarray(action, dtype=np.float64)
    if values.size != count:
        raise ValueError(f"expected {count} action(s) of one float each, got shape {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"an action must be finite, got {values.ravel()}")
    return values.reshape(count).clip(-1, 1).astype(np.float32).astype(np.float64)


class ActionMapper:
    """The map from the clipped actions of N rigs to accelerations, angles or voltages."""

    def __init__(self, contract: Contract, count: int, limit_rad: float = SOFT_LIMIT_RAD) -> None:
        self.gives_position = contract.action_mode == "position_delta"
        self._contract, self._limit_rad = contract, limit_rad
        self._recent = np.zeros((count, contract.action_smooth_window))
        self._target = np.zeros(count)
        self._speed = np.zeros(count)

    def reset(self, rows: Array, sample: Sample) -> None:
        """Start the rigs that the mask `rows` picks from where their arms stand."""
        self._recent[rows] = 0.0
        self._target = np.where(rows, sample.motor_pos, self._target)
        self._speed[rows] = 0.0

    def method_of(self, motor: Any) -> Any:
        """The method of a rig, or of a twin's motor, that takes these commands."""
        if self._contract.action_mode == "voltage":
            return motor.apply_voltage
        return motor.move_to if self.gives_position else motor.accelerate

    def command(self, action: Array, sample: Sample) -> Array:
        """The command (N,) that answers `sample`: in rad/s², rad or V."""
        contract = self._contract
        if contract.action_smooth_window > 1:
            self._recent = np.column_stack((self._recent[:, 1:], action))
            action = self._recent.mean(axis=1)
        if contract.action_mode == "accel":
            return action * contract.max_accel_rad_s2
        if contract.action_mode == "voltage":
            return action * contract.max_voltage_v
        if self.gives_position:
            target = self._target + action * contract.position_step_rad
            self._target = target.clip(-self._limit_rad, self._limit_rad)
            return self._target

        cap, rate = contract.max_velocity_rad_s, contract.control_freq_hz
        accel: Array = (action * cap - self._speed) * rate
        accel = accel.clip(-contract.max_accel_rad_s2, contract.max_accel_rad_s2)
        speed = (self._speed + accel / rate).clip(-cap, cap)
        self._speed = speed + VELOCITY_BLEND * (sample.motor_vel - speed)
        return accel
