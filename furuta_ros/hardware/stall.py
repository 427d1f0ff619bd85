"""Noticing a motor that does not turn. The arm has no sensor, but the pendulum gives it away."""

import math

import numpy as np

from furuta_ros.hardware.board import Reading

STALLED = (
    "motor stalled: the pendulum does not answer the arm's commands; check the motor's power, its "
    "four wires and the driver's current limit, and that nothing blocks the arm or the pendulum"
)
_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.015, 0.06
_MEMORY_S = 0.3
_FIRST_VERDICT_S = 0.3  # After the arm's first clear move.
_CLEAR_CHANGE_RAD_S = 1.4  # A smaller change of the arm's speed may be only its steps' rounding.
_LEAST_NOISE_RAD_S = 0.05
_SURE_SIGMAS = 2.5
# No rig that can swing up has a smaller coupling, and none falls to this share of its own.
_LEAST_COUPLING, _LEAST_SHARE = 0.1, 0.5


class StallDetector:
    """A running least-squares fit of the coupling, which falls to zero when the arm stands still.

    It fits each change of the pendulum's speed to gravity, friction and the arm's change of speed,
    so it needs no rig file. Make one for each time that the motor comes on.
    """

    def __init__(self) -> None:
        self._last: Reading | None = None
        self._sums = np.zeros((4, 4))  # Of the products of the three causes and their effect.
        self._count = self._elapsed_s = self._best_coupling = 0.0

    def is_stalled(self, reading: Reading) -> bool:
        """Take in the next reading, and judge the last few tenths of a second."""
        last = self._last or reading
        step_s = reading.time_s - last.time_s
        if self._last and step_s < _SHORTEST_STEP_S:
            return False
        self._last = reading
        if not 0 < step_s < _LONGEST_STEP_S:
            return False
        angle = (reading.pendulum_rad + last.pendulum_rad) / 2
        speed = (reading.pendulum_rad_s + last.pendulum_rad_s) / 2
        change = reading.arm_rad_s - last.arm_rad_s
        push = change * math.cos(angle) * (abs(change) >= _CLEAR_CHANGE_RAD_S)
        effect = reading.pendulum_rad_s - last.pendulum_rad_s
        row = np.array([push, 100 * math.sin(angle) * step_s, speed * step_s, effect])
        kept = math.exp(-step_s / _MEMORY_S)
        self._sums = kept * self._sums + row[:, None] * row
        self._count = kept * self._count + 1
        self._elapsed_s += step_s * (self._sums[0, 0] > 0)
        if self._elapsed_s < _FIRST_VERDICT_S or self._sums[0, 0] < _CLEAR_CHANGE_RAD_S**2:
            return False

        inverse = np.linalg.inv(self._sums[:3, :3] + 1e-4 * np.eye(3))
        fitted = inverse @ self._sums[:3, 3]
        variance = (self._sums[3, 3] - fitted @ self._sums[:3, 3]) / max(self._count - 2, 1)
        doubt = _SURE_SIGMAS * math.sqrt(max(variance, _LEAST_NOISE_RAD_S**2) * inverse[0, 0])
        coupling = abs(float(fitted[0]))  # Reversed wiring is another fault.
        self._best_coupling = max(self._best_coupling, coupling - doubt)
        return coupling + doubt < max(_LEAST_COUPLING, _LEAST_SHARE * self._best_coupling)
