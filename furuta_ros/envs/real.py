"""`FurutaReal-v0`: the rig on a serial port."""

import contextlib
import weakref
from pathlib import Path
from typing import Any

import gymnasium

from furuta_ros.contract import Array
from furuta_ros.contract.action import clip_action
from furuta_ros.envs.shared import check_options, spaces_of
from furuta_ros.errors import unknown_name
from furuta_ros.policy.choice import PolicyArgument, RigArgument, resolve
from furuta_ros.runner.local import open_run
from furuta_ros.runner.manoeuvres import Hold, Parking
from furuta_ros.runner.runner import RunPlan

RESETS = ("hold", "settle")


class FurutaRealEnv(gymnasium.Env[Array, Array]):
    """A real rig, with all of the runner's guards.

    `step` keeps to the control rate. The motor is on from an episode's first step to its last. A
    fault, such as a pause of over 120 ms in between, stops it, and that step raises `RigFault`.

    Args:
        port: The serial port. Without it, the only USB serial port is taken.
        reset: `"hold"` holds the arm while the pendulum swings out, and `"settle"` does not.
        record: A new folder for a bag of all that happens, or a new `.csv` file.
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
        **contract_keys: Any,
    ) -> None:
        if reset not in RESETS:
            raise unknown_name("reset", reset, RESETS)
        setup = resolve(policy, config, rig, keys=contract_keys, drives_motor=True)
        self.contract, self._holds, self._is_running = setup.contract, reset == "hold", False
        self.observation_space, self.action_space = spaces_of(self.contract)
        stack, path = contextlib.ExitStack(), Path(record).expanduser() if record else None
        plan = RunPlan(reset="settle")  # The caller may take its time, so `reset` starts the hold.
        self._run = stack.enter_context(open_run(setup, str(port or ""), plan, path))
        self._runner = self._run.runner
        self._close = weakref.finalize(self, stack.close)  # Also at exit, if a script never closes.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        check_options(options, ())
        super().reset(seed=seed)
        self._runner.stop("reset")  # After a pause, the board may have stopped by itself.
        if self._holds and self._runner.episode > 1 and self._runner.may_move:
            self._runner.begin(Hold())
        else:
            self._runner.restart()
        with self._run.stopping_on_errors():
            self._run.await_rest()
        self._is_running, tracker = True, self._run.tracker
        return tracker.observation[0].copy(), {"time_s": tracker.time_s, "is_success": False}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._is_running:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        self._is_running = False
        with self._run.stopping_on_errors():
            self._runner.answer(clip_action(action, 1).item())
            tick = self._run.tick()
        if tick.ended == "fault" and self._runner.fault:
            raise self._runner.fault
        self._is_running, tracker = not tick.ended, self._run.tracker
        terms = {name: float(each[0]) for name, each in tracker.builder.reward_terms.items()}
        info = {"time_s": tracker.time_s, "reward_terms": terms, "ended": tick.ended}
        info["is_success"] = bool(tick.ended) and tracker.stats.success
        reward, terminated = tracker.transition.reward.item(), tracker.transition.terminated.item()
        truncated = bool(tick.ended) and not terminated
        return tracker.observation[0].copy(), reward, terminated, truncated, info

    def park(self) -> None:
        """Damp the pendulum and centre the arm, within 5 s. Call it last, before `close`."""
        self._is_running = False
        self._runner.stop("parking")
        with self._run.stopping_on_errors():
            self._runner.begin(Parking(self.contract, self._runner.params))
            self._run.complete_manoeuvre()

    def close(self) -> None:
        self._close()
