"""What every rig offers the runner, whether it is the twin or a board on a serial port."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from furuta_ros.contract import Sample

_PAUSE_PERIODS = 5  # A tick that is later than this was not late, but paused.


class Rig(Protocol):
    """One rig, driven once a tick. Only `await_tick` waits for long. Any may raise `RigFault`.

    An episode is: `begin_reset()`, `sample()` each tick until `is_ready()`, `engage()`, then one
    command and one `sample()` a tick.
    """

    is_open_loop: bool = False
    """The arm's angle is only a count of its steps. So the runner holds the arm between episodes,
    parks it last, and watches the pendulum for signs that the arm does not follow."""

    def await_tick(self) -> float:
        """Wait until the next tick is due. Returns the seconds since the one before."""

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

    def wait(self) -> float:
        """Wait for the next tick. Returns the seconds since the one before."""
        # After a late tick the next is not hurried, or its action would have no time to act.
        self._due_s = max(self._due_s + self.period_s, self._ticked_s + self.period_s / 2)
        if self.now() > self._due_s + _PAUSE_PERIODS * self.period_s:
            self._due_s = self.now() + self.period_s
        self.sleep(max(0.0, self._due_s - self.now()))
        before_s, self._ticked_s = self._ticked_s, self.now()
        return self._ticked_s - before_s
