"""What the motor does outside an episode, mostly so that the arm's zero stays true.

The arm has no sensor. With the motor off, a falling pendulum drags it along and no step is counted.
"""

import math
from typing import Protocol

from furuta_ros.contract import Contract, RigParams, Sample
from furuta_ros.contract.frame import HANGING_RAD
from furuta_ros.drivers.interface import Rig
from furuta_ros.runner.arm_zero import SLOWEST_HALF_SWING_S
from furuta_ros.runner.damper import Damper

HOLD_LIMIT_S = 60.0
PARKING_LIMIT_S = 4.75  # The motor is then off within 5 s.
_ARRIVAL_S = 0.1  # For the arm to make the last steps that it was told to.
_LONGEST_GLIDE_S = 1.0
_CENTRING_RAD_S, _LIFTED_RAD, _LIFTED_S = 0.7, math.radians(5), 0.5


class Manoeuvre(Protocol):
    """A use of the motor that ends by itself."""

    is_ready: bool = False
    """An episode may start now, and take the motor over."""

    def drive(self, rig: Rig, sample: Sample) -> bool:
        """Answer this tick's sample. False once it is over, and the motor should go off."""


class Hold(Manoeuvre):
    """Hold the arm where it is, until the pendulum's swing is too small to drag it."""

    def __init__(self) -> None:
        self._first: Sample | None = None
        self._swung_s = 0.0

    def drive(self, rig: Rig, sample: Sample) -> bool:
        self._first = self._first or sample
        elapsed_s = float(sample.time_s[0] - self._first.time_s[0])
        # A tenth less than what counts as moving, since a sample seldom falls on a swing's peak.
        if abs(math.remainder(sample.pendulum_pos[0], math.tau)) >= 0.9 * HANGING_RAD:
            self._swung_s = elapsed_s
        rig.move_to(float(self._first.motor_pos[0]))
        return elapsed_s - self._swung_s < SLOWEST_HALF_SWING_S and elapsed_s < HOLD_LIMIT_S


class AwaitLift(Manoeuvre):
    """Bring the arm to the centre, and hold it there until a hand has the pendulum steady upright.

    With the motor off, that hand would move a stepper's arm, and no step would be counted.
    """

    def __init__(self) -> None:
        self._first: Sample | None = None
        self._unsteady_s, self.has_arrived = 0.0, False

    def drive(self, rig: Rig, sample: Sample) -> bool:
        self._first = self._first or sample
        elapsed_s = float(sample.time_s[0] - self._first.time_s[0])
        start_rad = float(self._first.motor_pos[0])
        left_rad = max(abs(start_rad) - _CENTRING_RAD_S * elapsed_s, 0.0)
        rig.move_to(math.copysign(left_rad, start_rad))
        self.has_arrived = not left_rad
        if left_rad or abs(sample.theta[0]) > _LIFTED_RAD:
            self._unsteady_s = elapsed_s
        self.is_ready = elapsed_s > self._unsteady_s + _LIFTED_S
        return elapsed_s < HOLD_LIMIT_S


class DampedReset(Manoeuvre):
    """Damp the pendulum and centre the arm, and keep them so until the next episode starts."""

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        self._damper = Damper(contract, rig)

    def drive(self, rig: Rig, sample: Sample) -> bool:
        rig.accelerate(self._damper.command(sample))
        self.is_ready = self._damper.is_done
        return not self._damper.has_timed_out


class Parking(Manoeuvre):
    """The end of a run: damp the pendulum, and leave the arm at the centre for the next start."""

    def __init__(
        self, contract: Contract, rig: RigParams, limit_s: float, centre_rad: float
    ) -> None:
        self._centre_rad = centre_rad
        self._damper, self._period_s = Damper(contract, rig), 1 / contract.control_freq_hz
        self._start_s, self._limit_s = math.inf, limit_s
        self._glide: tuple[float, float, float] | None = None  # From where, until when, how long.

    def drive(self, rig: Rig, sample: Sample) -> bool:
        self._start_s = min(self._start_s, float(sample.time_s[0]))
        elapsed_s = float(sample.time_s[0]) - self._start_s
        if self._glide is None:
            rig.accelerate(self._damper.command(sample))
            # A steady move that takes one whole swing ends by cancelling the swing that it began.
            span_s = min(self._damper.swing_s, _LONGEST_GLIDE_S)
            end_s = elapsed_s + span_s
            if self._damper.is_done or end_s + _ARRIVAL_S + self._period_s >= self._limit_s:
                self._glide = float(sample.motor_pos[0]), end_s, span_s
            return True
        start_rad, end_s, span_s = self._glide
        left = max(end_s - elapsed_s, 0.0) / span_s
        rig.move_to(left * start_rad + (1 - left) * self._centre_rad)
        return elapsed_s < end_s + _ARRIVAL_S
