"""The runner: episodes on one rig, tick by tick, with every guard.

The rig node, `furuta run`, `demo`, `doctor`, `tune` and `FurutaReal-v0` all drive a rig through it.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Contract, Fault, RigFault, RigParams, Sample
from furuta_ros.contract.action import ActionMapper, clip_action
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.drivers.interface import Rig
from furuta_ros.recordings.tick import RigState, Tick
from furuta_ros.runner.guards import Guards
from furuta_ros.runner.manoeuvres import DampedReset, Hold, Manoeuvre, Parking
from furuta_ros.runner.response import ResponseGuard

# What an episode's last status says of the faults that it tells apart.
_ENDINGS = {Fault.HARD_STOP: "hard stop", Fault.GAVE_UP: "spinning"}


class RunPlan(NamedTuple):
    """What a run consists of."""

    episodes: int | None = None
    """None: go on until told to finish."""
    is_timed: bool = True
    """An episode ends after the contract's `episode_length_s`. Otherwise there is only one."""
    reset: str = "hold"
    """Between episodes: `hold`, `settle` or `damped`."""
    checks_wiring: bool = True
    """False only for a gentle move that is meant to find the wiring out."""


class Runner:
    """Call `tick`, and then `answer` if it `awaits_answer`. A stop or a fault acts at once."""

    def __init__(self, rig: Rig, contract: Contract, params: RigParams, plan: RunPlan) -> None:
        self.rig, self.contract, self.params, self.plan = rig, contract, params, plan
        self.state, self.reason = RigState.RESETTING, ""
        self.engaged = self.awaits_answer = self.is_finishing = False
        self.fault: RigFault | None = None
        """The last one since an episode began."""
        self.manoeuvre: Manoeuvre | None = None
        self.episode, self.missed_ticks, self.latency_s = 1, 0, 0.0
        self.tell: Callable[[str, bool], None] = lambda words, is_fault: None
        """Set it to hear why the motor goes off, and when parking begins."""
        self._period_s = 1 / contract.control_freq_hz
        self._mapper, self._guards = ActionMapper(contract, 1), Guards(self._period_s)
        self._response = ResponseGuard(params)
        self._sample: Sample | None = None
        self._step = self._completed = self._ran_to_time = 0
        self._time_s = self._sampled_s = self._action = 0.0
        self._ended = self._parking_reason = ""
        self._answered, self._reset_is_due = False, True

    @property
    def is_held(self) -> bool:
        """The motor is off, and stays so until `restart`."""
        return self.state in (RigState.STOPPED, RigState.FAULT)

    @property
    def is_complete(self) -> bool:
        """All the episodes that were asked for have run."""
        return self._completed == self.plan.episodes

    @property
    def is_parking(self) -> bool:
        return isinstance(self.manoeuvre, Parking)

    @property
    def exit_status(self) -> int | None:
        """What the command should exit with. None while the run goes on, or could."""
        if self.fault and self.fault.fault is Fault.REVERSED_WIRING:
            return 2
        if self.state is RigState.FAULT and (self.plan.episodes or self.is_finishing):
            return 1
        if self.is_parking or not (self.is_complete or self.is_finishing):
            return None
        return 1 if self.is_complete and not self._ran_to_time else 0

    def tick(self, tick_s: float | None = None) -> Tick:
        """Read the rig, `tick_s` after the last time. Without `tick_s`, wait until that is due."""
        tick_s = self.rig.await_tick() if tick_s is None else tick_s
        answered, self._answered, self.awaits_answer = self._answered, False, False
        before, self._sample, step = self._sample, None, 0
        if self.state is RigState.RUNNING:
            self.missed_ticks += max(0, int(tick_s / self._period_s + 0.25) - 1) + (not answered)
        try:
            sample = self._read()
            if self.state is RigState.RUNNING:
                step = self._step = self._step + 1
                self._continue_episode(sample, tick_s, answered)
            elif self.manoeuvre and not isinstance(self.manoeuvre, Hold):
                self._guards.check_pace(tick_s)
            if self.state is not RigState.RUNNING:
                self._between_episodes(sample)
        except RigFault as fault:
            self.fail(fault)
        # The rig's own clock is the better one, but a twin's starts again with each reset.
        passed_s = (self._sample.time_s - before.time_s).item() if self._sample and before else 0
        self._time_s += passed_s if passed_s > 0 else tick_s
        ended, self._ended, self._sampled_s = self._ended, "", time.perf_counter()
        return Tick(
            sample=self._sample,
            time_s=self._time_s,
            state=RigState.RUNNING if step else self.state,
            episode=self.episode - 1 if ended else self.episode,
            step=step,
            engaged=self.engaged,
            ended=ended,
            reason=self.reason,
            tick_s=tick_s,
            answered=answered,
            latency_s=self.latency_s if answered else 0.0,
            applied_action=self._action if step else 0.0,
            missed_ticks=self.missed_ticks,
        )

    def answer(self, action: float) -> None:
        """Act on the last sample. An episode's first answer switches the motor on."""
        assert self.awaits_answer and self._sample
        try:
            if not math.isfinite(action):
                raise RigFault(Fault.BAD_ACTION, f"an action of {action} arrived")
            if self.state is RigState.READY:
                self._start_episode(self._sample)
            self.awaits_answer, self._answered = False, not self.rig.misses_tick()
            if self._answered:
                self._action = clip_action(action, 1).item()
            send = self.rig.move_to if self._mapper.gives_position else self.rig.accelerate
            send(self._mapper.command(np.array([self._action]), self._sample).item())
            self.latency_s = time.perf_counter() - self._sampled_s
        except RigFault as fault:
            self.fail(fault)

    def stop(self, reason: str, ended: str = "interrupted") -> None:
        """Switch the motor off, and hold until `restart`. A fault stays on show."""
        if self.state is not RigState.FAULT:
            self._leave(RigState.STOPPED, reason, ended)

    def fail(self, fault: RigFault) -> None:
        """Like `stop`, as a fault. The first one is kept, unless a final one follows it."""
        if self.state is RigState.FAULT and (self._is_zero_lost or not fault.is_final):
            return
        self.fault = fault
        ends_only_the_hold = isinstance(self.manoeuvre, Hold) and not fault.is_final
        state = RigState.RESETTING if ends_only_the_hold else RigState.FAULT
        self._leave(state, str(fault), "fault")

    def restart(self) -> None:
        """Reset for a new episode, unless the run is over or its zero is lost."""
        if not (self.is_parking or self.is_complete or self._is_zero_lost):
            self.is_finishing = False
            self._leave(RigState.RESETTING, "", "interrupted", self._hold())

    def finish(self, reason: str, ended: str = "interrupted") -> None:
        """End the run: park the arm if there is one to park, and then `stop`."""
        self.is_finishing, has_moved = True, self.state is RigState.RUNNING or self.episode > 1
        if not (self.rig.is_open_loop and has_moved) or self.is_held or not self.may_move:
            self.stop(reason, ended)
        elif not self.is_parking:
            self._parking_reason = reason
            self.begin(Parking(self.contract, self.params), ended)
            self.tell("Parking the arm at the centre; Ctrl-C now stops at once", False)

    @property
    def may_move(self) -> bool:
        """False after a fault, when only a new episode may switch the motor on."""
        return not self.fault or self.fault.fault is Fault.GAVE_UP

    def begin(self, manoeuvre: Manoeuvre, ended: str = "interrupted") -> None:
        """Switch the motor on for a manoeuvre, which the next ticks carry out."""
        if not self._is_zero_lost:
            self._leave(RigState.RESETTING, "", ended, manoeuvre)
            try:
                self._switch_on()
            except RigFault as fault:
                self.fail(fault)

    def health(self) -> dict[str, str]:
        """The rig's facts for the diagnostics."""
        return self.rig.health() | ({"arm_zero": "lost"} if self._is_zero_lost else {})

    @property
    def _is_zero_lost(self) -> bool:
        return bool(self.fault and self.fault.is_final)

    def _read(self) -> Sample:
        if self._reset_is_due and self.state is RigState.RESETTING and not self.manoeuvre:
            self._reset_is_due = False
            self.rig.begin_reset()
        sample = self._sample = self.rig.sample()
        if self.engaged and self.rig.is_open_loop:
            self._response.check(sample, self.plan.checks_wiring)
        return sample

    def _switch_on(self) -> None:
        if not self.engaged:
            self.rig.engage()
            self.engaged, self._response = True, ResponseGuard(self.params)

    def _start_episode(self, sample: Sample) -> None:
        self.state, self.reason, self.manoeuvre, self.fault = RigState.RUNNING, "", None, None
        self._step, self._action = 0, 0.0
        self._guards.start_episode(sample)
        self._mapper.reset(ONLY_ROW, sample)
        self._switch_on()

    def _continue_episode(self, sample: Sample, tick_s: float, answered: bool) -> None:
        try:
            self._guards.check_episode(sample, answered)
            self._guards.check_pace(tick_s)
        except RigFault as fault:
            self.fault = fault
            self._end_episode(_ENDINGS.get(fault.fault, "fault"), str(fault))
            return
        if self.plan.is_timed and self._step == self.contract.episode_steps:
            self._end_episode("time", "")
        else:
            self.awaits_answer = True

    def _end_episode(self, ended: str, reason: str) -> None:
        is_lone_fault = self.plan.episodes == 1 and ended in ("fault", "spinning")
        if is_lone_fault or not self.plan.is_timed:  # There is no next episode to go on with.
            self._leave(RigState.FAULT, reason, ended)
            return
        self._completed += 1
        self._ran_to_time += ended == "time"
        if self.is_complete:
            self.finish(reason or "the run is complete", ended)
        elif ended == "time" and self.plan.reset == "damped":
            self._leave(RigState.RESETTING, reason, ended, DampedReset(self.contract, self.params))
        else:
            self._leave(RigState.RESETTING, reason, ended, self._hold() if self.may_move else None)

    def _between_episodes(self, sample: Sample) -> None:
        manoeuvre = self.manoeuvre
        if not manoeuvre or manoeuvre.drive(self.rig, sample):
            if not (self.is_held or self._ended):
                self.awaits_answer = manoeuvre.is_ready if manoeuvre else self.rig.is_ready()
                self.state = RigState.READY if self.awaits_answer else RigState.RESETTING
        elif self.is_parking:
            self.stop(self._parking_reason)
        elif isinstance(manoeuvre, DampedReset):
            reason = "the damped reset timed out; waiting instead"
            self._leave(RigState.RESETTING, reason, "", self._hold())
        else:
            self._leave(RigState.RESETTING, self.reason, "")

    def _hold(self) -> Hold | None:
        is_wanted = self.rig.is_open_loop and self.plan.reset != "settle"
        return Hold() if is_wanted and self.engaged else None

    def _leave(
        self, state: RigState, reason: str, ended: str, then: Manoeuvre | None = None
    ) -> None:
        """Go to another state, with the motor off unless a manoeuvre follows."""
        if then is None:
            self.engaged = False
            self.rig.disengage()
        if self.state is RigState.RUNNING:
            self._ended, self.episode = ended, self.episode + 1
        is_news = reason and (reason != self.reason or state is RigState.FAULT)
        self.state, self.reason, self.manoeuvre = state, reason, then
        self.awaits_answer, self._reset_is_due = False, True
        if is_news:
            is_fault = state is RigState.FAULT or ended == "fault"
            self.tell(reason if self.engaged else f"Motor off: {reason}", is_fault)
