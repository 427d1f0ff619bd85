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
from furuta_ros.contract.faults import Recovery
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.scores import FELL
from furuta_ros.drivers.interface import Rig
from furuta_ros.errors import UserError
from furuta_ros.recordings.tick import Activity, RigState, Tick
from furuta_ros.runner.arm_zero import ArmZero
from furuta_ros.runner.first_move import FirstMove
from furuta_ros.runner.guards import Guards
from furuta_ros.runner.manoeuvres import (
    PARKING_LIMIT_S,
    AwaitLift,
    DampedReset,
    Hold,
    Manoeuvre,
    Parking,
)
from furuta_ros.runner.response import ResponseGuard

# What an episode's last status says of the faults that it tells apart.
_ENDINGS = {Fault.HARD_STOP: "hard stop", Fault.GAVE_UP: "spinning", Fault.NO_BALANCE: "no balance"}
_ENDINGS |= {Fault.FELL: FELL}
_LIFT = "Lift the pendulum upright and hold it still. Let go as soon as the arm starts to move"


class RunPlan(NamedTuple):
    """What a run consists of."""

    episodes: int | None = None
    """None: go on until told to finish."""
    is_timed: bool = True
    """An episode ends after the contract's `episode_length_s`. Otherwise there is only one."""
    reset: str = "hold"
    """Between episodes: `hold`, `settle` or `damped`."""
    is_centred: bool = False
    """A person has said that the arm is at its centre, whatever the last run left."""
    has_page: bool = False
    """Somebody can start it again from a page."""
    parking_limit_s: float = PARKING_LIMIT_S
    start: str = "hanging"
    """As `Setup.start`. With any other, a fall ends the episode."""


class Runner:
    """Call `tick`, and then `answer` if it `awaits_answer`. A stop or a fault acts at once."""

    def __init__(self, rig: Rig, contract: Contract, params: RigParams, plan: RunPlan) -> None:
        self.rig, self.contract, self.plan = rig, contract, plan
        self.params = params = params.replace(**rig.parts)
        self.state, self.reason = RigState.RESETTING, ""
        self.engaged = self.awaits_answer = self.is_finishing = False
        self.fault: RigFault | None = None
        """The last one since an episode began."""
        self.manoeuvre: Manoeuvre | None = None
        self.episode, self.missed_ticks, self.latency_s = 1, 0, 0.0
        self.tell: Callable[[str, bool], None] = lambda words, is_fault: None
        """Set it to hear why the motor goes off, and when parking begins."""
        self._period_s = 1 / contract.control_freq_hz
        self._mapper = ActionMapper(contract, 1, params.soft_limit_rad)
        self._guards = Guards(self._period_s, plan.is_timed, params.hard_stop_rad, plan.start)
        self._response = ResponseGuard(params)
        self._sample: Sample | None = None
        self._step = self._completed = self._ran_to_time = 0
        self._time_s = self._sampled_s = self._action = self._command = 0.0
        self._ended, self._after_parking = "", (RigState.STOPPED, "")
        self._answered, self._reset_is_due, self._was_just_checked = False, True, False
        self._take_centre(plan.is_centred)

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
        """The motor is on only to bring the arm back to its centre."""
        returns = self.is_finishing and isinstance(self.manoeuvre, FirstMove)
        return returns or isinstance(self.manoeuvre, Parking)

    @property
    def activity(self) -> Activity:
        """After `NEEDS_CENTRING`, nothing moves until `confirm_centre`."""
        is_lost = self.fault and self.fault.fault.recovery is Recovery.CENTRE
        if self.is_held and (is_lost or (self._doubt and not self._is_locked)):
            return Activity.NEEDS_CENTRING
        if self.is_parking:
            return Activity.PARKING
        if isinstance(self.manoeuvre, AwaitLift):
            return Activity.AWAITING_LIFT
        return Activity.CHECKING if isinstance(self.manoeuvre, FirstMove) else Activity.USUAL

    @property
    def exit_status(self) -> int | None:
        """What the command should exit with. None while the run goes on, or could."""
        if self.fault and self.state is RigState.FAULT:
            kind, has_page = self.fault.fault, self.plan.has_page
            if kind.recovery is Recovery.RELAUNCH:
                return 2
            is_over = self.plan.episodes and not (has_page and kind.asks_for_centring)
            if is_over or self.is_finishing or (kind is Fault.NO_BALANCE and not has_page):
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
        """Act on the last sample. An episode's first answer switches the motor on.

        On a rig that is not yet checked, it starts the first move instead.
        """
        assert self.awaits_answer and self._sample
        try:
            if not math.isfinite(action):
                raise RigFault(Fault.BAD_ACTION, f"an action of {action} arrived")
            if not self.is_checked:
                self.begin(FirstMove(self.params))
                return
            if self.state is RigState.READY:
                needs_lift = self.plan.start == "lifted" and self.rig.is_real
                if needs_lift and not isinstance(self.manoeuvre, AwaitLift):
                    self.begin(AwaitLift())
                    self.tell(_LIFT, False)
                    return
                self._start_episode(self._sample)
            self.awaits_answer, self._answered = False, not self.rig.misses_tick()
            if self._answered:
                self._action = clip_action(action, 1).item()
            self._command = self._mapper.command(np.array([self._action]), self._sample).item()
            self._send_command()
            self.latency_s = time.perf_counter() - self._sampled_s
        except RigFault as fault:
            self.fail(fault)

    def stop(self, reason: str, ended: str = "interrupted") -> None:
        """Switch the motor off, and hold until `restart`. A fault stays on show."""
        if isinstance(self.manoeuvre, Parking) and self._after_parking[0] is RigState.FAULT:
            self._leave(*self._after_parking, ended)
        elif self.state is not RigState.FAULT:
            self._leave(RigState.STOPPED, reason, ended)

    def fail(self, fault: RigFault, ended: str = "fault") -> None:
        """Like `stop`, as a fault. If only the controller has failed, the arm is parked first.

        The first fault is kept, unless a final one follows it.
        """
        if self.state is RigState.FAULT and (self._is_locked or not fault.is_final):
            return
        self.fault = fault
        if fault.fault.recovery is Recovery.CENTRE or (fault.is_final and self.engaged):
            self._zero.lose()
        if self._can_park and not self.is_parking:
            self._park(RigState.FAULT, str(fault), ended)
        else:
            ends_only_the_hold = isinstance(self.manoeuvre, Hold) and not fault.is_final
            self._leave(
                RigState.RESETTING if ends_only_the_hold else RigState.FAULT, str(fault), ended
            )

    def restart(self) -> None:
        """Reset for a new episode, unless the run is over or a person is needed."""
        if self.is_parking or self.is_complete or self._is_locked:
            return
        if self.is_held and (doubt := self._doubt):
            self.fail(doubt)
        elif not isinstance(self.manoeuvre, FirstMove):
            self.is_finishing = False
            self._leave(RigState.RESETTING, "", "interrupted", self._hold())

    def confirm_centre(self) -> None:
        """A person has centred the arm of a held rig: zero it anew, which takes seconds."""
        if not self.is_held or self.exit_status is not None:
            return
        self._zero.close()
        self.fault = None
        try:
            self.rig = self.rig.reopen()
        except UserError as error:
            self.fail(RigFault(Fault.PORT_LOST, str(error), "put that right"))
        else:
            self._take_centre(is_centred=True)
            self.restart()

    def finish(self, reason: str, ended: str = "interrupted", may_switch_on: bool = False) -> None:
        """End the run: park the arm if the motor is on and the rig is sound, and then `stop`.

        With `may_switch_on`, an arm that stands off centre with its motor off is parked too.
        """
        self.is_finishing = True
        if may_switch_on and self._zero.is_off_centre and self.may_move and not self.engaged:
            self.begin(Hold())
        if self.is_parking:
            return
        if self._can_park:
            self._park(RigState.STOPPED, reason, ended)
        else:
            self.stop(reason, ended)

    @property
    def may_move(self) -> bool:
        """False after a fault of the rig, when only a new episode may switch the motor on."""
        return not self.fault or self.fault.fault.leaves_rig_sound

    def begin(self, manoeuvre: Manoeuvre) -> None:
        """Switch the motor on for a manoeuvre, which the next ticks carry out."""
        try:
            if doubt := self._doubt:
                raise doubt
            if not self._is_locked:
                self._leave(RigState.RESETTING, "", "interrupted", manoeuvre)
                self._switch_on()
        except RigFault as fault:
            self.fail(fault)

    def health(self) -> dict[str, str]:
        """The rig's facts for the diagnostics."""
        return self.rig.health() | ({"arm_zero": self._zero.state} if self.rig.is_real else {})

    def close(self) -> None:
        """Switch the motor off, and let go of the rig. Unless it is parked, the next start asks."""
        self.engaged = False
        self.rig.disengage()
        if self._zero.has_moved and self.rig.is_real:  # To see where the arm has ended up.
            try:
                self.rig.await_tick()
                self._zero.follow(self.rig.sample(), is_motor_on=False)
            except RigFault:
                self._zero.lose()
        self.rig.close()
        if not self._zero.close():
            self.tell("The arm is not parked: centre it by hand before the next start", False)

    @property
    def _is_locked(self) -> bool:
        return bool(self.fault and self.fault.is_final)

    @property
    def _can_park(self) -> bool:
        return self.engaged and self.rig.is_real and self.is_checked and self.may_move

    @property
    def _doubt(self) -> RigFault | None:
        """Why the arm's centre is not to be trusted. `reset:=settle` puts up with some dragging."""
        may_drag = self.plan.reset == "settle"
        return None if may_drag and self._zero.state == "doubtful" else self._zero.fault

    def _take_centre(self, is_centred: bool) -> None:
        self._zero = ArmZero(self.rig, is_centred, counts_dragging=not self.params.has_stepper)
        self.is_checked = not self.rig.is_real or self.rig.starts_itself
        """The first move has passed, or the rig needs none."""

    def _read(self) -> Sample:
        if self._reset_is_due and self.state is RigState.RESETTING and not self.manoeuvre:
            self._reset_is_due = False
            self.rig.begin_reset()
        sample = self._sample = self.rig.sample()
        self._zero.follow(sample, self.engaged)
        if isinstance(self.manoeuvre, AwaitLift) and self.manoeuvre.has_arrived:
            self._response = ResponseGuard(self.params)  # A hand moves the pendulum, not the arm.
        elif self.engaged and self.rig.is_real and self.is_checked:
            self._response.check(sample)
        return sample

    def _switch_on(self) -> None:
        if not self.engaged:
            self._zero.leave()
            self.rig.engage()
            self.engaged, self._response = True, ResponseGuard(self.params)

    def _send_command(self) -> None:
        self._mapper.method_of(self.rig)(self._command)

    def _park(self, state: RigState, reason: str, ended: str) -> None:
        """Park the arm, and then go to `state`."""
        self._after_parking = state, reason
        shown = reason if state is RigState.FAULT else ""
        parking = Parking(
            self.contract, self.params, self.plan.parking_limit_s, self._zero.centre_rad
        )
        self._leave(RigState.RESETTING, shown, ended, parking)
        self.tell("Parking the arm at the centre; Ctrl-C now stops at once", False)

    def _start_episode(self, sample: Sample) -> None:
        self.state, self.reason, self.manoeuvre, self.fault = RigState.RUNNING, "", None, None
        self._step, self._action, self._was_just_checked = 0, 0.0, False
        self._guards.start_episode(sample)
        self._mapper.reset(ONLY_ROW, sample)
        self._switch_on()

    def _continue_episode(self, sample: Sample, tick_s: float, answered: bool) -> None:
        try:
            self._guards.check_episode(sample, answered)
            self._guards.check_pace(tick_s)
        except RigFault as fault:
            ended = _ENDINGS.get(fault.fault, "fault")
            is_lone_fault = self.plan.episodes == 1 and fault.fault is not Fault.HARD_STOP
            if is_lone_fault or not self.plan.is_timed:  # There is no next episode to go on with.
                self.fail(fault, ended)
            else:
                self.fault = fault
                self._end_episode(ended, str(fault))
            return
        if self.plan.is_timed and self._step == self.contract.episode_steps:
            self._end_episode("time", "")
            return
        self.awaits_answer = True
        if not answered and self.rig.is_real:  # Or the board would stop before we can park.
            self._send_command()

    def _end_episode(self, ended: str, reason: str) -> None:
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
        if manoeuvre and not manoeuvre.drive(self.rig, sample):
            self._end_manoeuvre(manoeuvre)
        elif not (self.is_held or self._ended):
            if not manoeuvre and (doubt := self._doubt):
                raise doubt
            # The first move leaves a small swing, which is not worth waiting for.
            is_ready = manoeuvre.is_ready if manoeuvre else self.rig.is_ready()
            self.awaits_answer = is_ready or self._was_just_checked
            self.state = RigState.READY if self.awaits_answer else RigState.RESETTING

    def _end_manoeuvre(self, manoeuvre: Manoeuvre) -> None:
        if isinstance(manoeuvre, Parking):
            self._leave(*self._after_parking, "")
        elif isinstance(manoeuvre, DampedReset):
            reason = "the damped reset timed out; waiting instead"
            self._leave(RigState.RESETTING, reason, "", self._hold())
        elif isinstance(manoeuvre, AwaitLift):
            self.finish("nobody has lifted the pendulum")
        elif self.is_finishing:
            self.stop("the run was cut short")
        elif isinstance(manoeuvre, FirstMove):
            self._judge(manoeuvre)
        else:
            was_just_checked = self._was_just_checked
            self._leave(RigState.RESETTING, self.reason, "")
            self._was_just_checked = was_just_checked

    def _judge(self, move: FirstMove) -> None:
        self._leave(RigState.RESETTING, "", "", Hold() if self._zero.is_swinging else None)
        if limit_rad := move.judge(self.rig.fixed_steps_per_rev):
            self.rig.narrow(limit_rad)
            self.tell(move.describe_limit(limit_rad, self.rig.fixed_steps_per_rev), False)
        self.is_checked = self._was_just_checked = True

    def _hold(self) -> Hold | None:
        is_wanted = self.rig.is_real and self.plan.reset != "settle"
        return Hold() if is_wanted and self.engaged else None

    def _leave(
        self, state: RigState, reason: str, ended: str, then: Manoeuvre | None = None
    ) -> None:
        """Go to another state, with the motor off unless a manoeuvre follows."""
        if then is None:
            # No tick need follow to see the pendulum fall, so that is not waited for.
            if self.state is RigState.RUNNING or (self.engaged and self._zero.is_swinging):
                self._zero.doubt()
            self.engaged = False
            self.rig.disengage()
        else:
            self.rig.take_over()
        if self.state is RigState.RUNNING:
            self._ended, self.episode = ended, self.episode + 1
        is_news = reason and (reason != self.reason or state is RigState.FAULT)
        self.state, self.reason, self.manoeuvre = state, reason, then
        self.awaits_answer, self._reset_is_due, self._was_just_checked = False, True, False
        if is_news:
            is_fault = state is RigState.FAULT or (ended == "fault" and not self.is_parking)
            self.tell(reason if self.engaged else f"Motor off: {reason}", is_fault)
