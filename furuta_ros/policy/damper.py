"""The damped reset: take the swing out of the pendulum, and bring the arm to the centre."""

import math
from collections import deque

import numpy as np

from furuta_ros.contract import Contract, RigParams, Sample, accel_cap, speed_cap
from furuta_ros.contract.dynamics import predict
from furuta_ros.contract.frame import is_balanced

TIMEOUT_S = 8.0
# In units of the swing frequency.
DAMPING, CENTRING, BRAKING = 0.65, 0.07, 0.32
TOPPLE_SHARE = 0.6  # Of the acceleration cap.
MAX_BIAS_RAD = 0.12
# At rest: over half a swing, the pendulum stays within this span and the arm within this of 0.
REST_SPAN_RAD, REST_ARM_RAD = 0.07, 0.1


class Damper:
    """A controller that takes energy out of the swing, and pulls the arm to the centre."""

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        self._rig, self._period_s = rig, 1 / contract.control_freq_hz
        self._accel_cap, self._speed_cap = accel_cap(contract, rig), speed_cap(contract, rig)
        self._elapsed_s = self._accel = 0.0
        self._half_swing_ticks = math.ceil(math.pi / rig.swing_freq_rad_s / self._period_s)
        self._recent: deque[tuple[float, float]] = deque(maxlen=self._half_swing_ticks)

    @property
    def is_done(self) -> bool:
        """The pendulum hangs still, at the centre."""
        arm, angle = np.array(self._recent).T
        hangs = len(angle) == self._half_swing_ticks and math.cos(angle[-1]) > 0
        return bool(hangs and np.ptp(angle) < REST_SPAN_RAD and np.abs(arm).max() < REST_ARM_RAD)

    @property
    def has_timed_out(self) -> bool:
        return self._elapsed_s > TIMEOUT_S

    def command(self, sample: Sample) -> float:
        """The arm acceleration in rad/s² that answers this tick's sample."""
        rig, omega = self._rig, self._rig.swing_freq_rad_s
        self._elapsed_s += self._period_s
        self._recent.append((float(sample.motor_pos[0]), float(sample.pendulum_pos[0])))
        # Half a swing apart, two angles average to the sensor's bias, which would park the arm.
        bias = math.remainder((self._recent[0][1] + self._recent[-1][1]) / 2, math.tau)
        theta = sample.theta - (bias if abs(bias) < MAX_BIAS_RAD else 0.0)
        state = np.array((sample.motor_pos, theta, sample.motor_vel, sample.pendulum_vel))
        lead_s = rig.delay_s + rig.motor_lag_s + self._period_s / 2
        ahead = predict(rig, state, np.array([self._accel]), lead_s, self._speed_cap)
        arm, angle, arm_speed, speed = ahead[:, 0].tolist()
        accel = -DAMPING * omega * speed * math.cos(angle) / rig.coupling
        accel -= CENTRING * omega**2 * arm + BRAKING * omega * arm_speed
        if is_balanced(sample.theta, sample.pendulum_vel)[0]:  # Damping would only hold it there.
            accel = -math.copysign(TOPPLE_SHARE * self._accel_cap, sample.motor_pos[0])
        self._accel = min(max(accel, -self._accel_cap), self._accel_cap)
        return self._accel
