"""The damped reset: take the swing out of the pendulum, and bring the arm to the centre."""

import math
from collections import deque

import numpy as np

from furuta_ros.contract import Contract, RigParams, Sample, accel_cap, speed_cap
from furuta_ros.contract.frame import ONLY_ROW, is_balanced
from furuta_ros.model.dynamics import clip
from furuta_ros.policy.adaptive.inputs import EstimatorInput, columns
from furuta_ros.policy.adaptive.kalman import PendulumFilter

TIMEOUT_S = 8.0
# In units of the swing frequency.
DAMPING, CENTRING, BRAKING = 0.65, 0.07, 0.32
TOPPLE_SHARE = 0.6  # Of the acceleration cap.
LEAST_COUPLING = 0.3  # A smaller estimate would make the gain too high.
# At rest: over half a swing, the pendulum stays within this span and the arm within this of 0.
REST_SPAN_RAD, REST_ARM_RAD = 0.07, 0.14


class Damper:
    """A controller that takes energy out of the swing, and pulls the arm to the centre.

    The rig file is only its first guess: it works out the pendulum as the adaptive policy does.
    """

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        self._period_s = 1 / contract.control_freq_hz
        self._lead_s = rig.delay_s + rig.motor_lag_s + self._period_s / 2
        self._accel_cap, self._speed_cap = accel_cap(contract, rig), speed_cap(contract, rig)
        self._elapsed_s = self._accel = 0.0
        self._start_s = math.inf
        self._filter = PendulumFilter(contract, 1)
        self._filter.guess(rig.swing_freq_rad_s, rig.coupling)
        self._recent: deque[tuple[float, float]] = deque()

    @property
    def swing_s(self) -> float:
        """How long one whole small swing takes."""
        return float(math.tau / self._filter.belief.frequency)

    @property
    def is_done(self) -> bool:
        """The pendulum hangs still, at the centre."""
        arm, angle = np.array(self._recent).T
        hangs = self._elapsed_s >= self.swing_s / 2 and math.cos(angle[-1]) > 0
        return bool(hangs and np.ptp(angle) < REST_SPAN_RAD and np.abs(arm).max() < REST_ARM_RAD)

    @property
    def has_timed_out(self) -> bool:
        return self._elapsed_s > TIMEOUT_S

    def command(self, sample: Sample) -> float:
        """The arm acceleration in rad/s² that answers this tick's sample."""
        now = self._take_in(sample)
        belief, cap = self._filter.belief, self._speed_cap
        omega, coupling = float(belief.frequency), float(belief.coupling)
        # The state as it will be when the command takes effect.
        arm_speed = clip(now.arm_speed + self._accel * self._lead_s, -cap, cap)
        mean_speed, swing = (now.arm_speed + arm_speed) / 2, belief.swing()
        swing.advance(self._lead_s, mean_speed, belief.slope(now.arm))
        arm, cos = now.arm + mean_speed * self._lead_s, math.cos(swing.angle)
        speed = swing.momentum - coupling * arm_speed * cos

        gain = DAMPING * omega / math.copysign(max(abs(coupling), LEAST_COUPLING), coupling)
        accel = gain * speed * cos - CENTRING * omega**2 * arm - BRAKING * omega * arm_speed
        if is_balanced(sample.theta, sample.pendulum_vel)[0]:  # Damping would only hold it there.
            accel = -math.copysign(TOPPLE_SHARE * self._accel_cap, sample.motor_pos[0])
        self._accel = min(max(float(accel), -self._accel_cap), self._accel_cap)
        return self._accel

    def _take_in(self, sample: Sample) -> EstimatorInput:
        time_s, arm, angle, arm_speed, speed = columns(np.ravel(sample))
        arm_before = self._recent[-1][0] if self._recent else arm
        wrapped = (angle + math.pi) % math.tau - math.pi
        reading = EstimatorInput(arm, arm_before, wrapped, arm_speed, speed, ())  # type: ignore[arg-type]
        if self._recent:
            self._filter.update(reading)
        else:
            self._filter.place(ONLY_ROW, reading)
        self._start_s = min(self._start_s, float(time_s))
        self._elapsed_s = float(time_s) - self._start_s
        self._recent.append((arm, angle))
        while (len(self._recent) - 1) * self._period_s >= self.swing_s / 2:
            self._recent.popleft()
        return reading
