"""What `SerialRig` needs of a board, whichever firmware it runs."""

from typing import NamedTuple, Protocol

import numpy as np

from furuta_ros.contract import Contract, Sample
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.velocity import VelocityFilter

CLOCK_WRAP_US = 2**32


class Reading(NamedTuple):
    """One sample in the contract's frame. Time is the board's, counted from its first reading."""

    time_s: float
    arm_rad: float
    pendulum_rad: float
    arm_rad_s: float
    pendulum_rad_s: float


class Sampler:
    """The map from the readings after `first` to samples, by the contract's velocity source."""

    def __init__(self, contract: Contract, first: Reading) -> None:
        self._is_filtered = contract.velocity_source == "filtered"
        self._filter = VelocityFilter(1)
        position = np.array([[first.arm_rad, first.pendulum_rad]])
        self._filter.reset(ONLY_ROW, np.array([first.time_s]), position)

    def __call__(self, reading: Reading) -> Sample:
        sample = Sample.single(*reading)
        if not self._is_filtered:
            return sample
        position = np.column_stack((sample.motor_pos, sample.pendulum_pos))
        speed = self._filter.update(sample.time_s, position)
        return sample._replace(motor_vel=speed[:, 0], pendulum_vel=speed[:, 1])


class Board(Protocol):
    """A board with either firmware. After a `RigFault` from any method, call `stop`."""

    is_unparked: bool = False
    """The board remembers that its arm was left off centre."""
    fixed_steps_per_rev: int | None = None
    """What it takes for a turn, if the rig file cannot change that."""

    def read(self) -> Reading:
        """The newest sample."""

    def zero(self) -> None:
        """Take the pendulum's present angle as hanging."""

    def engage(self) -> None:
        """Switch the motor on."""

    def accelerate(self, accel_rad_s2: float) -> None:
        """Accelerate the arm from now on, within the caps and the soft limit."""

    def move_to(self, position_rad: float) -> None:
        """Take the arm to an angle, within the caps and the soft limit."""

    def narrow(self, limit_rad: float) -> None:
        """Lower the soft limit."""

    def stop(self) -> None:
        """Ramp to rest and switch the motor off."""

    def health(self) -> dict[str, str]:
        """Facts for the diagnostics; `firmware` is always among them."""

    def close(self) -> None:
        """Let go of all but the port."""
        return
