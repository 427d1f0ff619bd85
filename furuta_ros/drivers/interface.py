"""What every rig offers the runner, whether it is the twin or a real one."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Protocol

from furuta_ros.contract import Sample
from furuta_ros.model.motor_probe import MotorModel

_PAUSE_PERIODS = 5  # A tick that is later than this was not late, but paused.


class Rig(Protocol):
    """One rig, driven once a tick. Only `await_tick` waits for long. Any may raise `RigFault`.

    An episode is: `begin_reset()`, `sample()` each tick until `is_ready()`, `engage()`, then one
    command and one `sample()` a tick.
    """

    is_real: bool = False
    """It can be wired wrongly, and takes its centre from where the arm stands. So the runner checks
    it first, holds the arm between episodes, parks it last, and watches that it follows."""
    starts_itself: bool = False
    """The board checks the wiring and runs a policy of its own, until `take_over`."""
    port_name: str = ""
    """Names this rig from one process to the next. Without it, nothing of the rig is remembered."""
    is_unparked: bool = False
    """The board itself remembers that its arm was left off centre."""
    start_swing_rad: float = 0.0
    """The span over which the pendulum swung before it came to rest and was zeroed."""
    fixed_steps_per_rev: int | None = None
    """What the board takes for a turn, if the rig file cannot change that."""

    parts: Mapping[str, Any] = MappingProxyType({})
    """The keys of a rig file that the board has told of its rig."""

    @property
    def measured_motor(self) -> MotorModel | None:
        """What `measure_motor` has found on a real rig."""
        return None

    def await_tick(self) -> float:
        """Wait until the next tick is due. Returns the seconds since the one before."""

    def idle_s(self) -> float:
        """The time since the last tick. A twin's time does not pass meanwhile."""
        return 0.0

    def misses_tick(self) -> bool:
        """Whether this tick's action comes too late. Only a twin has to say so itself."""
        return False

    def set_dial(self, name: str, value: float) -> None:
        """Change the rig as it runs, which only a twin allows."""
        return

    def sample(self) -> Sample:
        """This tick's reading, with N = 1, and speeds by the contract's `velocity_source`."""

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

    def narrow(self, limit_rad: float) -> None:
        """From now on keep the arm, which is at rest near its centre, within this angle."""

    def take_over(self) -> None:
        """Have a board that `starts_itself` obey our commands, until its motor goes off."""
        return

    def reopen(self) -> "Rig":
        """This rig connected anew, with its centre where the arm stands. Raises `UserError`."""
        return self

    def begin_reset(self) -> None:
        """Disengage, and start getting ready for an episode."""

    def is_ready(self) -> bool:
        """True if the reset is complete, so that the last sample can start an episode."""

    def engage(self) -> None:
        """Switch the motor on where the arm stands."""

    def disengage(self) -> None:
        """Ramp to a stop and switch the motor off. Never raises."""

    def health(self) -> dict[str, str]:
        """Facts for the diagnostics, such as the firmware's version."""

    def close(self) -> None:
        """Disengage and let go of the rig. Never raises."""


@dataclass
class Metronome:
    """Keeps a loop to its rate, by the wall clock or by the `now` and `sleep` of another."""

    period_s: float
    now: Callable[[], float] = time.perf_counter
    sleep: Callable[[float], None] = time.sleep

    def __post_init__(self) -> None:
        self._ticked_s = self._due_s = self.now()

    def idle_s(self) -> float:
        """The time since the last tick."""
        return self.now() - self._ticked_s

    def wait(self) -> float:
        """Wait for the next tick. Returns the seconds since the one before."""
        # After a late tick the next is not hurried, or its action would have no time to act.
        self._due_s = max(self._due_s + self.period_s, self._ticked_s + self.period_s / 2)
        if self.now() > self._due_s + _PAUSE_PERIODS * self.period_s:
            self._due_s = self.now() + self.period_s
        self.sleep(max(0.0, self._due_s - self.now()))
        before_s, self._ticked_s = self._ticked_s, self.now()
        return self._ticked_s - before_s
