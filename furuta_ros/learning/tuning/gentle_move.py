"""The gentle move, which shows the rig's wiring and is the first that the twin is fitted to."""

import math

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.contract.observation import Observations
from furuta_ros.policy import Controller, Policy

GENTLE_S = 2.0
_SWAY_RAD, _SWAY_RAD_S = 0.16, (6.0, 16.0)  # The frequency sweeps past that of any usual pendulum.
_WIDE_SWING_RAD = 0.9
_SHAKE_RAD_S2 = 30.0 * np.array([1, 1, -1, -1, -1, -1, 1, 1])  # It ends where it began, at rest.
_STIFFNESS, _DAMPING = 40.0, 8.0
_PLAIN = {"obs_history_len": 1, "obs_include_velocities": True, "velocity_source": "firmware"}
_PLAIN |= {"action_mode": "accel", "action_smooth_window": 1, "episode_length_s": GENTLE_S}


class Sway(Controller):
    """Sways the arm by 10° to swing the pendulum, and shakes it a little to show the delay."""

    def __init__(self, contract: Contract) -> None:
        self._contract, self._rng = contract, np.random.default_rng(0)
        self._time_s, self._size_rad, self._centre_rad = 0.0, _SWAY_RAD, math.nan
        self._shake: list[float] = []

    def __call__(self, observations: Array) -> Array:
        seen, (lowest, highest) = Observations(observations, self._contract), _SWAY_RAD_S
        if not self._time_s:
            self._centre_rad = seen.motor_pos[0]
        if abs(seen.theta[0]) < math.pi - _WIDE_SWING_RAD:
            self._size_rad = 0.0
        frequency = lowest + (highest - lowest) * self._time_s / GENTLE_S
        phase = (lowest + frequency) / 2 * self._time_s
        self._time_s += 1 / self._contract.control_freq_hz
        aim_rad = self._size_rad * math.sin(phase)
        accel = _STIFFNESS * (self._centre_rad + aim_rad - seen.motor_pos) - frequency**2 * aim_rad
        accel += _DAMPING * (self._size_rad * frequency * math.cos(phase) - seen.motor_vel)
        self._shake = self._shake or (self._rng.choice([-1, 1]) * _SHAKE_RAD_S2).tolist()
        accel += self._shake.pop()
        actions: Array = (accel / self._contract.max_accel_rad_s2).clip(-1, 1)[:, None]
        return actions


def gentle_move(contract: Contract) -> Policy:
    """The gentle move, at the rate and within the caps of a policy's contract."""
    plain = contract.replace(**_PLAIN)
    return Policy(plain, Sway(plain))
