"""`FurutaReal-v0`: a real rig."""

import contextlib
import sys
import weakref
from pathlib import Path
from typing import Any

import gymnasium

from furuta_ros.contract import Array, Fault, RigFault
from furuta_ros.contract.action import clip_action
from furuta_ros.drivers.address import Address
from furuta_ros.envs.shared import check_options, spaces_of
from furuta_ros.errors import unknown_name
from furuta_ros.policy.choice import PolicyArgument
from furuta_ros.policy.rig_choice import RigArgument
from furuta_ros.policy.setup import resolve
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.arm_zero import ask_to_centre
from furuta_ros.runner.caretaker import Caretaker
from furuta_ros.runner.local import LocalRun, open_run
from furuta_ros.runner.runner import RunPlan
from furuta_ros.signals import exiting_on_signals

RESETS = ("hold", "settle")


class FurutaRealEnv(gymnasium.Env[Array, Array]):
    """A real rig, with all of the runner's guards.

    `step` keeps to the control rate. A fault, such as a pause of 0.1 s between two steps, ends the
    episode, and the step raises `RigFault`. Between episodes a thread holds the arm while the
    pendulum swings out, so you may take your time. `close` parks the arm.

    Args:
        port: The serial port. Without it, the only USB serial port is taken.
        reset: `"hold"` holds the arm while the pendulum swings out, and `"settle"` does not.
        record: A new folder for a bag of all that happens, or a new `.csv` file.
        centred: The arm is at its centre, even if the last run did not park it. After a fault that
            leaves that in doubt, `reset(options={"centred": True})` says the same.
        driver: `quanser`, or your own driver class, for a rig that runs none of our firmware.
        config, rig, policy, contract_keys: As for `FurutaVectorEnv`.
    """

    def __init__(
        self,
        port: str | Path | None = None,
        config: str | Path | None = None,
        rig: RigArgument = None,
        reset: str = "hold",
        policy: PolicyArgument = None,
        record: str | Path | None = None,
        centred: bool = False,
        driver: str = "",
        **contract_keys: Any,
    ) -> None:
        if reset not in RESETS:
            raise unknown_name("reset", reset, RESETS)
        setup = resolve(policy, config, rig, keys=contract_keys, drives_motor=True)
        self.contract, self._is_running = setup.contract, False
        self.observation_space, self.action_space = spaces_of(self.contract, setup.rig)
        path = Path(record).expanduser() if record else None
        plan = RunPlan(reset=reset, is_centred=centred)
        with contextlib.ExitStack() as stack:
            self._run = stack.enter_context(
                open_run(setup, Address(str(port or ""), driver), plan, path)
            )
            self._was_interrupted = stack.enter_context(exiting_on_signals())
            stack.callback(_park_if_moving, self._run)
            self._runner, self._caretaker = self._run.runner, Caretaker(self._run)
            stack.callback(self._caretaker.close)
            # Also at exit, if a script never closes.
            self._close = weakref.finalize(self, stack.pop_all().close)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        check_options(options, ("centred",))
        super().reset(seed=seed)
        self._was_interrupted.clear()
        with self._caretaker.aside():
            self._runner.is_finishing = False
            if (options or {}).get("centred"):
                self._runner.stop("the arm was centred by hand")
                self._runner.confirm_centre()
            elif self._runner.state is RigState.RUNNING or self._runner.is_held:
                self._runner.restart()
            self._run.tick()  # What it last saw may be long past.
            self._await_episode()
        self._is_running, tracker = True, self._run.tracker
        return tracker.observation[0].copy(), {"time_s": tracker.time_s, "is_success": False}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._is_running:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        self._is_running = False
        with self._caretaker.aside():
            if is_in_time := self._runner.awaits_answer:
                self._runner.answer(clip_action(action, 1).item())
                tick = self._run.tick()
        if not is_in_time:
            raise RigFault(Fault.STALE_ACTION)
        if self._runner.fault and (tick.ended == "fault" or self._runner.is_held):
            raise self._runner.fault
        self._is_running, tracker = not tick.ended, self._run.tracker
        terms = {name: float(each[0]) for name, each in tracker.builder.reward_terms.items()}
        info = {"time_s": tracker.time_s, "reward_terms": terms, "ended": tick.ended}
        info["is_success"] = bool(tick.ended) and tracker.stats.success
        reward, terminated = tracker.transition.reward.item(), tracker.transition.terminated.item()
        truncated = bool(tick.ended) and not terminated
        return tracker.observation[0].copy(), reward, terminated, truncated, info

    def park(self) -> None:
        """Damp the pendulum and centre the arm, within 5 s. `close` does this too."""
        self._is_running = False
        with self._caretaker.aside():
            self._runner.finish("", may_switch_on=True)
            self._run.complete_manoeuvre()

    def close(self) -> None:
        """Park the arm, and let go of the rig. After a Ctrl-C, a motor that is off stays off."""
        try:
            is_raised = isinstance(sys.exception(), KeyboardInterrupt)
            if self._close.alive and not (is_raised or self._was_interrupted.is_set()):
                with contextlib.suppress(RigFault):  # Then the next start asks for the centre.
                    self.park()
        finally:
            self._close()

    def _await_episode(self) -> None:
        try:
            self._run.await_episode()
        except RigFault as fault:
            if not (fault.fault.asks_for_centring and ask_to_centre(fault)):
                raise
            self._runner.confirm_centre()
            self._await_episode()


def _park_if_moving(run: LocalRun) -> None:
    with run.stopping_on_errors():
        run.park("")
