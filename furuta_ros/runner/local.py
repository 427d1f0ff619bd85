"""A run in one process: the runner, with the observations and the recording beside it."""

import contextlib
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from furuta_ros.contract import Fault, RigFault
from furuta_ros.drivers.address import Address
from furuta_ros.drivers.real_rig import open_rig
from furuta_ros.errors import UserError
from furuta_ros.policy import Controller
from furuta_ros.policy.arm_target import ArmTarget, Target
from furuta_ros.policy.handover import is_in_charge
from furuta_ros.policy.setup import Setup
from furuta_ros.recordings.history import LAST_MINUTE_S, History
from furuta_ros.recordings.recording import Recording
from furuta_ros.recordings.tick import RigState, Tick
from furuta_ros.runner.arm_zero import confirm_centre
from furuta_ros.runner.episode_tracker import EpisodeTracker
from furuta_ros.runner.first_move import FirstMove
from furuta_ros.runner.runner import Runner, RunPlan
from furuta_ros.signals import StopAtOnce, noting_signals

_REST_PATIENCE_S = 90.0


class LocalRun:
    """Feeds a runner its ticks, and keeps all that happens in `history`."""

    def __init__(self, runner: Runner, notes: Recording | None = None) -> None:
        """`notes` says what is run on which rig. Without them, only the last minute is kept."""
        self.runner, span_s = runner, math.inf if notes else LAST_MINUTE_S
        self.history = History(notes or Recording(""), 1 / runner.contract.control_freq_hz, span_s)
        self.listeners: list[Callable[[Tick], None]] = [self.history.add]
        """Each hears of every tick."""
        self.arm_target_rad: Target = 0.0
        self.motor_on_s = 0.0
        self.tracker: EpisodeTracker
        """That of the newest episode."""
        self._mark = ArmTarget(runner.contract)

    @contextlib.contextmanager
    def stopping_on_errors(self) -> Iterator[None]:
        """If anything is raised in this block, the motor goes off: if it can, after parking."""
        runner = self.runner
        try:
            yield
        except BaseException as error:
            if isinstance(error, OSError):  # The recording's file may be the cause.
                self.listeners = [self.history.add]
            try:
                if isinstance(error, UserError):
                    runner.fail(RigFault(Fault.BAD_ACTION, "the controller has failed"))
                is_ctrl_c = isinstance(error, KeyboardInterrupt)
                if not (isinstance(error, StopAtOnce) or (is_ctrl_c and runner.is_parking)):
                    self.park("the run was cut short")
            finally:
                runner.stop("the run was cut short")
            self.tick()  # The recording should say so.
            raise

    @contextlib.contextmanager
    def parking_on_signals(self) -> Iterator[threading.Event]:
        """Like `stopping_on_errors`, but a first signal to stop only sets the event."""
        with noting_signals(lambda: self.runner.is_parking) as must_end, self.stopping_on_errors():
            yield must_end

    def park(self, reason: str) -> None:
        """End the run, with the arm at its centre if the motor is on."""
        self.runner.finish(reason)
        while self.runner.is_parking:
            self.tick()

    def tick(self) -> Tick:
        """Wait for the next tick, and take it in."""
        was_on, tick = self.runner.engaged, self.runner.tick()
        self.motor_on_s += tick.tick_s if was_on else 0
        if tick.sample and tick.step:
            self.tracker.advance(tick)
        elif tick.sample and tick.state is RigState.READY:
            self.tracker = EpisodeTracker(
                self.runner.contract, tick, self.runner.params.hard_stop_rad
            )
        tick = tick._replace(arm_target_rad=self._mark.recorded(self.arm_target_rad).item())
        for listen in self.listeners:
            listen(tick)
        return tick

    def step(self, policy: Controller) -> Tick:
        """Take the next tick, and have `policy` answer it if an answer is wanted."""
        tick = self.tick()
        if self.runner.awaits_answer:
            if not tick.step:
                policy.reset()
                self._mark.reset()
            target = self.arm_target_rad if is_in_charge(policy) else 0.0
            seen = self._mark.shift(self.tracker.observation, target)
            self.runner.answer(float(policy(seen)[0, 0]))
        return tick

    def play(self, policy: Controller, follow: Callable[[Tick], None] | None = None) -> None:
        """Run until the runner has an exit status. `follow` gets each tick after its answer."""
        runner = self.runner
        with self.parking_on_signals() as must_end:
            while runner.exit_status is None:
                tick = self.step(policy)
                if follow:
                    follow(tick)
                if must_end.is_set():
                    runner.finish("stopped by Ctrl-C")
                elif runner.is_held and not runner.plan.has_page:
                    runner.finish(runner.reason)
        self.tick()  # It tells the recording how the run has ended.

    def await_rest(self, stop: threading.Event | None = None) -> None:
        """Tick until the rig waits for an action, or `stop` is set. Raises `RigFault`."""
        waited_s = 0.0
        while not (self.runner.awaits_answer or (stop and stop.is_set())):
            waited_s += self.tick().tick_s
            if waited_s > _REST_PATIENCE_S + self.runner.contract.reset_settle_s:
                self.runner.fail(RigFault(Fault.NO_REST))
            self.raise_any_fault()

    def await_episode(self, stop: threading.Event | None = None) -> None:
        """Like `await_rest`, but with the first move made, so an action starts an episode."""
        self.await_rest(stop)
        if self.runner.awaits_answer and not self.runner.is_checked:
            self.runner.begin(FirstMove(self.runner.params))
            self.await_rest(stop)

    def complete_manoeuvre(self) -> None:
        """Tick until the runner's manoeuvre is over. Raises `RigFault`."""
        while self.runner.manoeuvre:
            self.tick()
        self.raise_any_fault()

    def raise_any_fault(self) -> None:
        """Raise the fault that holds the runner, if one does."""
        if self.runner.fault and self.runner.state is RigState.FAULT:
            raise self.runner.fault


@contextlib.contextmanager
def open_run(
    setup: Setup, address: Address, plan: RunPlan, record: Path | None = None
) -> Iterator[LocalRun]:
    """A run on the rig at `address`, once that is zeroed. With `record`, it is saved as it goes."""
    notes = Recording.of_setup(setup)
    is_centred = confirm_centre(address, plan.is_centred, plan.has_page)
    plan = plan._replace(is_centred=is_centred, start=setup.start)
    with contextlib.ExitStack() as stack:
        recorders = []
        if record:
            from furuta_ros.recordings.tick_recorder import TickRecorder  # It is slow to import.

            recorders.append(stack.enter_context(closing(TickRecorder(record, notes, setup.rig))))
        rig = open_rig(address, setup.contract, setup.rig)
        runner = stack.enter_context(closing(Runner(rig, setup.contract, setup.rig, plan)))
        runner.tell = _say
        run = LocalRun(runner, notes := replace(notes, wiring=runner.params.wiring))
        for recorder in recorders:
            recorder.bag.notes = notes
            run.listeners.append(recorder.add)
        with run.stopping_on_errors():
            yield run


def _say(words: str, is_fault: bool = False) -> None:
    with contextlib.suppress(OSError):  # The terminal may have been closed.
        print(words, file=sys.stderr)
