"""The servo for a motor whose own electronics hold a speed, as a stepper's or an ODrive's can."""

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.model.dynamics import clip
from furuta_ros.model.servo import LEASH_RAD, Command, Servo, ServoState

_ANGLE_GAIN_PER_S = 15.0
_TELLING_RAD = 0.01  # Once the arm has moved this far, it shows which way round the motor is.
_PUSH_AT_LEASH = 0.3  # For noticing a blocked arm, as a share of a DC motor's supply.


class SpeedServo(Servo):
    """One motor, which gets the reference's speed and a correction for the angle's error."""

    def __init__(self, period_s: float, most_rad_s: float) -> None:
        super().__init__(1, period_s)
        self._most_rad_s, self._sign = most_rad_s, 0.0
        self._first_rad, self._asked_rad = 0.0, 0.0

    def step(self, measured: Array, command: Command) -> Array:
        """The motor's share of `most_rad_s`."""
        before, is_direct = self.state.reference_speed, np.zeros(1, dtype=bool)
        reference, speed, _ = self._follow(command, measured, before, is_direct)
        error = reference - speed * self.period_s - measured
        watched = self._watch(measured, speed, _PUSH_AT_LEASH * error / LEASH_RAD, ~is_direct)
        self.state = ServoState(reference, speed, measured, speed, *self.state[4:-4], *watched)
        asked = (speed + _ANGLE_GAIN_PER_S * error) * ~self.is_blocked
        if not self._sign:
            self._find_sign(measured.item(), asked.item())
        share: Array = clip((self._sign or 1) * asked / self._most_rad_s, -1.0, 1.0)
        return share

    def _find_sign(self, measured_rad: float, asked_rad_s: float) -> None:
        if not self._asked_rad:
            self._first_rad = measured_rad
        self._asked_rad += asked_rad_s * self.period_s
        if abs(moved_rad := measured_rad - self._first_rad) > _TELLING_RAD < abs(self._asked_rad):
            self._sign = float(np.sign(moved_rad * self._asked_rad))
