"""The ramp, which keeps the arm's motion within its caps and its limits."""

import numpy as np

from furuta_ros.contract import Array


class Ramp:
    """How the firmware changes the arm's speed in one time step.

    Time is counted in those steps, which takes their length out of the loop: speeds are in rad a
    step, and accelerations in rad a step squared.
    """

    def __init__(self, accel_cap: Array, speed_cap: Array, skip_rad: Array) -> None:
        self._slew, self._cap = accel_cap, speed_cap
        self._half_slew, self._twice_slew = accel_cap / 2, 2 * accel_cap
        self._half_slew_squared = self._half_slew**2
        self._twice_skip = 2 * skip_rad if skip_rad.any() else None

    def next_speed(self, speed: Array, accel: Array, gaps: Array) -> Array:
        """`gaps` (2, ...) lead from the arm to the lowest and highest angle where it may stop."""
        # The speed towards each end of the range from which the arm can just stop there.
        distance = np.abs(gaps)
        braking = np.sqrt(self._half_slew_squared + self._twice_slew * distance) - self._half_slew
        low, high = np.copysign(np.minimum(np.minimum(braking, distance), self._cap), gaps)
        wanted = np.minimum(np.maximum(speed + accel, low), high)
        result: Array = np.minimum(np.maximum(wanted, speed - self._slew), speed + self._slew)
        if self._twice_skip is None:
            return result
        slowest = np.sqrt(self._twice_skip * np.minimum(np.abs(accel), self._slew))
        jumps = np.abs(result) < np.minimum(slowest, np.minimum(-low, high))
        jumped = np.minimum(np.maximum(np.copysign(slowest, accel), low), high)
        return np.where(jumps, jumped, result)
