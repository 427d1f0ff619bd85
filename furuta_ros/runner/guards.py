"""The guards of an episode. `response.py` has those that watch how the pendulum answers the arm."""

import math

from furuta_ros.contract import Fault, RigFault, Sample
from furuta_ros.contract.frame import at_hard_stop, is_balanced, is_upright
from furuta_ros.contract.scores import FALLEN_RAD
from furuta_ros.policy.handover import STEADY_S

STALE_ACTION_S = 0.1
BADLY_LATE_PERIODS, MAX_LATE_TICKS = 2.0, 3
MAX_TURNS = 12  # In one direction, without once being balanced.
NO_BALANCE_S, _STANDING_S = 30.0, 1.0


class Guards:
    """Each check raises `RigFault` if the motor must go off."""

    def __init__(self, period_s: float, is_timed: bool, stop_rad: float, start: str) -> None:
        self._stop_rad, self._start, self._may_fall = stop_rad, start, False
        self._period_s, self._patience_s = period_s, math.inf if is_timed else NO_BALANCE_S
        self._down_at_s = self._stood_at_s = 0.0
        self._late = self._unanswered = 0
        self._balanced_at_rad = 0.0

    def start_episode(self, sample: Sample) -> None:
        self._late = self._unanswered = 0
        self._may_fall = self._start in ("upright", "lifted")
        self._balanced_at_rad = sample.pendulum_pos.item()
        self._down_at_s = self._stood_at_s = sample.time_s.item()

    def check_pace(self, tick_s: float) -> None:
        """Whether the computer keeps up. Call it at each tick in which that matters."""
        self._late = self._late + 1 if tick_s > BADLY_LATE_PERIODS * self._period_s else 0
        if self._late >= MAX_LATE_TICKS:
            raise RigFault(Fault.LATE_TICKS)

    def check_episode(self, sample: Sample, answered: bool) -> None:
        """Whether the controller is there, and is getting anywhere."""
        self._unanswered = 0 if answered else self._unanswered + 1
        if at_hard_stop(sample.motor_pos, self._stop_rad)[0]:
            raise RigFault(Fault.HARD_STOP)
        if self._unanswered * self._period_s >= STALE_ACTION_S - 1e-9:
            raise RigFault(Fault.STALE_ACTION)
        if is_balanced(sample.theta, sample.pendulum_vel)[0]:
            self._balanced_at_rad = sample.pendulum_pos.item()
        if abs(sample.pendulum_pos.item() - self._balanced_at_rad) > MAX_TURNS * math.tau:
            raise RigFault(Fault.GAVE_UP)
        time_s = sample.time_s.item()
        if not is_upright(sample.theta)[0]:
            self._down_at_s = time_s
        elif time_s >= self._down_at_s + _STANDING_S:
            self._stood_at_s = time_s
        self._may_fall |= self._start == "swing-up" and time_s > self._down_at_s + STEADY_S
        if self._may_fall and abs(sample.theta[0]) > FALLEN_RAD:
            raise RigFault(Fault.FELL)
        if time_s > self._stood_at_s + self._patience_s:
            raise RigFault(Fault.NO_BALANCE)
