"""What `RealRig` needs of a board, whichever firmware or driver class is behind it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np

from furuta_ros.contract import Contract, Sample
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.velocity import VelocityFilter
from furuta_ros.model.motor_probe import MotorModel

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
    """One board. After a `RigFault` from any method, call `stop`."""

    is_unparked: bool = False
    """The board remembers that its arm was left off centre."""
    fixed_steps_per_rev: int | None = None
    """What it takes for a turn, if the rig file cannot change that."""

    parts: Mapping[str, Any] = MappingProxyType({})
    """The keys of a rig file that it has told of its rig. The Nano's firmwares tell none."""
    motor: MotorModel | None = None
    """What `measure_motor` has found."""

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

    def apply_voltage(self, voltage_v: float) -> None:
        """Give a DC motor this voltage, except to keep within the speed cap and the soft limit."""
        raise TypeError("a stepper takes no voltage")

    def measure_motor(self) -> None:
        """Have a DC or brushless motor's servo shake the arm for `PROBE_S`, and tune itself."""
        raise TypeError("a stepper has no servo")

    def ignores_stop(self) -> bool:
        """Try whether a driver class's own `stop` fails to end a push. The motor must be off."""
        return False

    def narrow(self, limit_rad: float) -> None:
        """Lower the soft limit."""

    def stop(self) -> None:
        """Ramp to rest and switch the motor off."""

    def health(self) -> dict[str, str]:
        """Facts for the diagnostics; `firmware` is always among them."""

    def close(self) -> None:
        """Let go of all but the port."""
        return
