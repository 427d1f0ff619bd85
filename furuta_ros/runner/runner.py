"""Episodes on one rig, tick by tick: resets, answers, stops and faults."""

import enum
import math
from typing import NamedTuple

from furuta_ros.contract import Rig, RigFault, Sample
from furuta_ros.contract.action import Motor
from furuta_ros.contract.frame import at_hard_stop, is_balanced
from furuta_ros.graph.resolution import GraphSetup
from furuta_ros.runner.manoeuvres import DampedReset, Hold, Manoeuvre, Parking

STALE_ACTION_S = 0.1
BADLY_LATE_PERIODS = 2.0
MAX_LATE_TICKS = 3
MAX_TURNS = 12  # In one direction, without once being balanced.
_FAULTY_ENDS = ("fault", "hard stop")  # After these, only a new episode switches the motor on.


class RigState(enum.IntEnum):
    """As in RigStatus.msg."""

    RESETTING, READY, RUNNING, STOPPED, FAULT = range(5)


class Tick(NamedTuple):
    """What one tick came to."""

    sample: Sample | None
    """None if the rig could not be read."""
    state: RigState
    episode: int
    step: int
    ended: str
    answered: bool
    applied_action: float


class Runner:
    """The rig node's state machine. The motor goes off at once on every stop and fault.

    With `keeps_zero`, which a real rig needs, it holds the arm after an episode and parks it last.
    """

    def __init__(self, rig: Rig, setup: GraphSetup, keeps_zero: bool = False) -> None:
        self.state, self.reason, self.awaits_answer = RigState.RESETTING, "", False
        self.episode = 1
        self.last_ended_episode = self.completed = self.ran_to_time = 0
        self._rig, self._setup, self._keeps_zero = rig, setup, keeps_zero
        self._period_s = 1 / setup.contract.control_freq_hz
        self._episode_steps = setup.episode_steps
        self._motor = Motor(rig, setup.contract)
        self._manoeuvre: Manoeuvre | None = None
        self._parking_reason = ""
        self._sample: Sample | None = None
        self._answered, self._action, self._turns_from_rad = False, 0.0, 0.0
        self._step = self._unanswered = self._late = 0
        self._unreported_end = ""
        self._reset_is_due, self._was_faulty = True, False

    @property
    def engaged(self) -> bool:
        return self._motor.is_on

    @property
    def is_complete(self) -> bool:
        """All the episodes that were asked for have run."""
        return self.completed == self._setup.episodes

    @property
    def is_parking(self) -> bool:
        return isinstance(self._manoeuvre, Parking)

    def tick(self, tick_s: float) -> Tick:
        """Read the rig, `tick_s` after the last time."""
        answered, self._answered, self.awaits_answer = self._answered, False, False
        self._sample = None
        running = None
        try:
            if self._reset_is_due and self.state is RigState.RESETTING and not self._manoeuvre:
                self._reset_is_due = False
                self._rig.begin_reset()
            self._sample = self._rig.sample()
            self._late = self._late + 1 if tick_s > BADLY_LATE_PERIODS * self._period_s else 0
            if self.state is RigState.RUNNING:
                running = self._run(self._sample, tick_s, answered)
            if self.is_parking and self._late >= MAX_LATE_TICKS:
                self.stop(f"{self._parking_reason}; this computer is too busy to park the arm")
            elif self._manoeuvre and not self._manoeuvre.drive(self._rig, self._sample):
                self._end_manoeuvre()
            elif self.state < RigState.RUNNING and not (running or self._unreported_end):
                self.awaits_answer = self._is_ready()
                self.state = RigState.READY if self.awaits_answer else RigState.RESETTING
        except RigFault as fault:
            if isinstance(self._manoeuvre, Hold):  # A fault that lasts comes again next tick.
                self._leave(RigState.RESETTING, str(fault), "fault")
            else:
                self.fail(str(fault))
        if running:
            return running
        ended, self._unreported_end = self._unreported_end, ""
        episode = self.last_ended_episode if ended else self.episode
        return Tick(self._sample, self.state, episode, 0, ended, answered, 0.0)

    def answer(self, action: float) -> None:
        """Act on the last sample. Call it only while `awaits_answer`."""
        assert self.awaits_answer and self._sample
        if not math.isfinite(action):
            self.fail(f"an action of {action} arrived")
            return
        self.awaits_answer, self._answered = False, True
        if is_first := self.state is RigState.READY:
            self.state, self.reason, self._manoeuvre = RigState.RUNNING, "", None
            self._step = self._unanswered = self._late = 0
            self._was_faulty = False
            self._turns_from_rad = float(self._sample.pendulum_pos[0])
        try:
            self._action = float(self._motor.act(action, self._sample, is_first)[0])
            self._answered = not self._motor.has_missed
        except RigFault as fault:
            self.fail(str(fault))

    def stop(self, reason: str) -> None:
        """Switch the motor off, and hold until `restart`. A fault stays on show."""
        if self.state is not RigState.FAULT:
            self._leave(RigState.STOPPED, reason, "interrupted")

    def fail(self, reason: str) -> None:
        """Like `stop`, as a fault. The first cause is the one that is kept."""
        if self.state is not RigState.FAULT:
            self._leave(RigState.FAULT, reason, "fault")

    def restart(self) -> None:
        """Reset for a new episode."""
        if not self.is_parking:
            self._leave(RigState.RESETTING, "", "interrupted", self._hold())

    def finish(self, reason: str) -> None:
        """End the run: park the arm if there is one to park, and then `stop`."""
        has_moved = self.state is RigState.RUNNING or self.last_ended_episode > 0
        is_off_for_a_reason = self._was_faulty or self.state in (RigState.STOPPED, RigState.FAULT)
        if not (self._keeps_zero and has_moved) or is_off_for_a_reason:
            self.stop(reason)
        elif not self.is_parking:
            self._parking_reason, setup = reason, self._setup
            self._leave(RigState.RESETTING, "", "interrupted", Parking(setup.contract, setup.rig))
            try:
                self._motor.switch_on()
            except RigFault as fault:
                self.fail(str(fault))

    def _leave(
        self, state: RigState, reason: str, ended: str, then: Manoeuvre | None = None
    ) -> None:
        self._was_faulty |= ended in _FAULTY_ENDS
        if then is None:
            self._motor.switch_off()
        if self.state is RigState.RUNNING:
            self._unreported_end = ended
            self._close_episode()
        self.state, self.reason, self._manoeuvre = state, reason, then
        self.awaits_answer, self._reset_is_due = False, True

    def _hold(self) -> Hold | None:
        is_wanted = self._keeps_zero and self._setup.arguments.reset != "settle"
        return Hold() if is_wanted and self.engaged else None

    def _close_episode(self) -> None:
        self.last_ended_episode, self.episode = self.episode, self.episode + 1

    def _run(self, sample: Sample, tick_s: float, answered: bool) -> Tick:
        self._step += 1
        self._unanswered = 0 if answered else self._unanswered + 1
        if is_balanced(sample.theta, sample.pendulum_vel)[0]:
            self._turns_from_rad = float(sample.pendulum_pos[0])
        ended, reason = self._ending(sample, tick_s)
        tick = Tick(
            sample, RigState.RUNNING, self.episode, self._step, ended, answered, self._action
        )
        self.awaits_answer = not ended
        if ended:
            self._end_episode(ended, reason)
        return tick

    def _ending(self, sample: Sample, tick_s: float) -> tuple[str, str]:
        if at_hard_stop(sample.motor_pos)[0]:
            return "hard stop", "the arm hit a hard stop"
        if self._unanswered * self._period_s >= STALE_ACTION_S - 1e-9:
            return "fault", f"stale action: none has come for {self._unanswered} ticks"
        if self._late >= MAX_LATE_TICKS:
            return "fault", (
                f"{self._late} ticks in a row were badly late, the last {tick_s * 1e3:.0f} ms long "
                f"instead of {self._period_s * 1e3:.0f}: this computer is too busy"
            )
        if abs(sample.pendulum_pos[0] - self._turns_from_rad) > MAX_TURNS * math.tau:
            return "spinning", (
                f"gave up: the pendulum has spun round {MAX_TURNS} times, so this policy does not "
                "suit this rig. The adaptive one suits most; if that ran, check steps_per_rev"
            )
        return ("time" if self._step == self._episode_steps else ""), ""

    def _end_episode(self, ended: str, reason: str) -> None:
        self._close_episode()
        self.state = RigState.RESETTING
        is_only_episode = self._episode_steps is None or self._setup.episodes == 1
        if self._episode_steps is None or (ended in ("fault", "spinning") and is_only_episode):
            self.fail(reason)
            return
        self.completed += 1
        self.ran_to_time += ended == "time"
        is_fault = ended in _FAULTY_ENDS
        if self.is_complete:
            (self.stop if is_fault else self.finish)(reason or "the run is complete")
        elif ended == "time" and self._setup.arguments.reset == "damped":
            damped = DampedReset(self._setup.contract, self._setup.rig)
            self._leave(RigState.RESETTING, reason, ended, damped)
        else:
            self._leave(RigState.RESETTING, reason, ended, None if is_fault else self._hold())

    def _end_manoeuvre(self) -> None:
        if self.is_parking:
            self.stop(self._parking_reason)
        elif isinstance(self._manoeuvre, DampedReset):
            reason = "the damped reset timed out; waiting instead"
            self._leave(RigState.RESETTING, reason, "", self._hold())
        else:
            self._leave(RigState.RESETTING, self.reason, "")

    def _is_ready(self) -> bool:
        if isinstance(self._manoeuvre, DampedReset):
            return self._manoeuvre.damper.is_done
        return not self._manoeuvre and self._rig.is_ready()
