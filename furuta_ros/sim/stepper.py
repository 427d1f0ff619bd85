"""From commands to a 1 kHz arm profile: the delay, the firmware's ramps and the motor's lag."""

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.sim.model import TIMESTEP_S

# Braking in whole milliseconds can run on by accel * dt² / 8, which this margin absorbs.
_LIMIT_RAD = SOFT_LIMIT_RAD - 2e-4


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


class Stepper:
    """The steppers of N rigs.

    A command is an acceleration and a range of angles in which the arm must be able to stop. An
    acceleration command has the soft limits as its range; a position command has a single angle.
    """

    def __init__(self, count: int, max_delay_ms: int) -> None:
        self.speed_cap = np.zeros(count)
        """In rad/s. At 0, the arm ramps to a stop and holds."""
        self.accel_cap = np.ones(count)
        self.delay_ms = np.zeros(count, dtype=np.int64)
        self.lag_s = np.zeros(count)
        self.skip_rad = np.zeros(count)
        """A generator that ramps in whole steps cannot go slowly: at acceleration a, it jumps over
        the speeds within ±√(2·a·skip_rad). Each reversal is then a kick."""
        self.limit_rad = _LIMIT_RAD
        self._position, self._speed, self._lagged = np.zeros((3, count))
        self._rows = np.arange(count)
        # For each coming ms, the acceleration, lowest angle and highest angle then in effect.
        self._timeline = np.zeros((3, max_delay_ms + 1, count))
        self._coming_ms = np.arange(max_delay_ms + 1)[:, None]

    def reset(self, rows: Array, position: Array, speed: Array) -> None:
        """Place the rigs that the mask `rows` picks, and forget their commands."""
        self._position[rows] = self._lagged[rows] = position[rows]
        self._speed[rows] = speed[rows]
        self._timeline[:, :, rows] = np.array([0.0, -self.limit_rad, self.limit_rad])[:, None, None]

    def allow_delay(self, delay_ms: int) -> None:
        """Make room for commands that wait this long."""
        if (more := delay_ms + 1 - len(self._coming_ms)) > 0:
            self._timeline = np.pad(self._timeline, ((0, 0), (0, more), (0, 0)), "edge")
            self._coming_ms = np.arange(delay_ms + 1)[:, None]

    def accelerate(self, accel_rad_s2: Array) -> None:
        """Command accelerations (N,), to take effect after each rig's delay."""
        limit = np.full_like(accel_rad_s2, self.limit_rad)
        self._schedule(accel_rad_s2, -limit, limit)

    def move_to(self, position_rad: Array) -> None:
        """Command angles (N,), to take effect after each rig's delay."""
        goal = position_rad.clip(-self.limit_rad, self.limit_rad)
        self._schedule(np.zeros_like(goal), goal, goal)

    def _schedule(self, *command: Array) -> None:
        due = self._coming_ms >= self.delay_ms
        np.copyto(self._timeline, np.array(command)[:, None, :], where=due)

    def advance(self, steps: Array) -> Array:
        """Run rig i for `steps[i]` ms. Returns the angle now and after each ms, (N, T + 1)."""
        length, last = int(steps.max()), len(self._coming_ms) - 1
        ramp = Ramp(self.accel_cap * TIMESTEP_S**2, self.speed_cap * TIMESTEP_S, self.skip_rad)
        lag_gain = TIMESTEP_S / (self.lag_s + TIMESTEP_S)
        gains, ranges = self._timeline[0] * TIMESTEP_S**2, self._timeline[1:].swapaxes(0, 1)
        position, speed, lagged = self._position, self._speed * TIMESTEP_S, self._lagged
        history = [(position, speed, lagged)]
        for ms in range(length):
            speed = ramp.next_speed(speed, gains[min(ms, last)], ranges[min(ms, last)] - position)
            position = position + speed
            lagged = lagged + lag_gain * (position - lagged)
            history.append((position, speed, lagged))

        trace = np.array(history)
        self._position, speed, self._lagged = trace[steps, :, self._rows].T
        self._speed = speed / TIMESTEP_S
        self._timeline = self._timeline[:, np.minimum(self._coming_ms + steps, last), self._rows]
        return trace[:, 2].T
