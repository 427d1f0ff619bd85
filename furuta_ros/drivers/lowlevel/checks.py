"""Noticing what LowLevelServer does not report: a garbled reply, a spike, a frozen encoder."""

import math

from furuta_ros.drivers.board import Reading

MAX_ARM_RAD_S, MAX_PENDULUM_RAD_S = 25.0, 200.0
KNOCK_RAD_S = 30.0
# A change of the arm's speed changes the pendulum's by about as much: at 1 rad/s, the encoder
# would move by 40 counts in this time.
FROZEN_S, FROZEN_ARM_RAD_S = 0.06, 1.0


def is_plausible(reading: Reading, last: Reading | None) -> bool:
    """Whether a rig could be here after `last`. Shifted bytes and encoder spikes are not."""
    if not all(map(math.isfinite, reading)):
        return False
    if abs(reading.arm_rad_s) > MAX_ARM_RAD_S or abs(reading.pendulum_rad_s) > MAX_PENDULUM_RAD_S:
        return False
    if last is None:
        return True
    elapsed_s = reading.time_s - last.time_s
    if abs(reading.pendulum_rad_s - last.pendulum_rad_s) > KNOCK_RAD_S + 1000 * elapsed_s:
        return False
    # The speeds are 4 ms old, and either joint may have accelerated by 1,000 rad/s² meanwhile.
    tolerance_rad = 0.15 + 1000 * elapsed_s**2 / 4 + 4 * elapsed_s
    arm_rad = last.arm_rad + (last.arm_rad_s + reading.arm_rad_s) / 2 * elapsed_s
    turn_rad = (last.pendulum_rad_s + reading.pendulum_rad_s) / 2 * elapsed_s
    return (
        abs(reading.arm_rad - arm_rad) <= tolerance_rad
        and abs(reading.pendulum_rad - last.pendulum_rad - turn_rad) <= tolerance_rad
    )


def follows(reading: Reading, last: Reading | None) -> bool:
    """Whether the rig moved smoothly here from `last`. After a knock or a spike it did not."""
    if last is None or not is_plausible(reading, last):
        return False
    elapsed_s = reading.time_s - last.time_s
    turn_rad = (last.pendulum_rad_s + reading.pendulum_rad_s) / 2 * elapsed_s
    jump_rad = abs(reading.pendulum_rad - last.pendulum_rad - turn_rad)
    return (
        jump_rad <= 0.01 + 2 * elapsed_s + 100 * elapsed_s**2
        and abs(reading.pendulum_rad_s - last.pendulum_rad_s) <= 2 + 500 * elapsed_s
    )


class FreezeDetector:
    """A detector for an unplugged encoder, which repeats its angle however the arm moves."""

    def __init__(self) -> None:
        self._first: Reading | None = None
        self._shaken_at_s = math.inf

    def is_frozen(self, reading: Reading) -> bool:
        """Take in the next reading, and judge all since the angle last changed."""
        first = self._first
        if first is None or reading.pendulum_rad != first.pendulum_rad or reading.pendulum_rad_s:
            self._first, self._shaken_at_s = reading, math.inf
            return False
        if abs(reading.arm_rad_s - first.arm_rad_s) >= FROZEN_ARM_RAD_S:
            self._shaken_at_s = min(self._shaken_at_s, reading.time_s)
        return reading.time_s - self._shaken_at_s >= FROZEN_S - 0.005
