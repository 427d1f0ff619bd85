"""`FurutaReal-v0`: the rig on a serial port."""

import time
import weakref
from pathlib import Path
from typing import Any

from furuta_ros.contract import RigParams, Sample
from furuta_ros.contract.settings import RIG_EPISODE_LENGTH_S
from furuta_ros.drivers.serial_rig import open_rig
from furuta_ros.envs.rig_env import RigEnv, settings_from
from furuta_ros.errors import unknown_name
from furuta_ros.policy import Policy
from furuta_ros.runner.manoeuvres import Hold, Manoeuvre, Parking

RESETS = ("hold", "settle")


class FurutaRealEnv(RigEnv):
    """A real rig. It takes `port`, the contract's keys, `config`, `rig` and `policy`.

    `step` keeps to the control rate. The motor is on from an episode's first step to its last;
    a pause of over 120 ms in between stops it, and the next step raises `RigFault`. Then `reset`
    holds the arm while the pendulum swings out, unless `reset="settle"` was given.
    """

    def __init__(
        self,
        port: str | Path | None = None,
        config: str | Path | None = None,
        rig: RigParams | str | Path | None = None,
        reset: str = "hold",
        policy: Policy | str | Path | None = None,
        **contract_keys: Any,
    ) -> None:
        if reset not in RESETS:
            raise unknown_name("reset", reset, RESETS)
        contract, params = settings_from(config, rig, contract_keys, policy, drives_motor=True)
        if "episode_length_s" not in (contract_keys if policy else contract.model_fields_set):
            contract = contract.replace(episode_length_s=RIG_EPISODE_LENGTH_S)
        super().__init__(contract, open_rig(str(port or ""), contract, params))
        weakref.finalize(self, self._rig.close)  # Also at exit, for a script that never closes.
        self._period_s = 1 / contract.control_freq_hz
        self._due_s, self._params, self._holds = 0.0, params, reset == "hold"

    def park(self) -> None:
        """Damp the pendulum and centre the arm, within 5 s. Call it last, before `close`."""
        self._perform(Parking(self.contract, self._params))

    def _begin_reset(self, options: dict[str, Any]) -> None:
        if self._holds and self._sample and not self._is_first:  # It has moved, with no fault.
            self._perform(Hold())
        super()._begin_reset(options)

    def _perform(self, manoeuvre: Manoeuvre) -> None:
        self._sample = None
        try:
            self._motor.switch_off()  # After a pause, the board may have done so by itself.
            self._motor.switch_on()
            while manoeuvre.drive(self._rig, self._tick()):
                pass
        finally:
            self._motor.switch_off()

    def _tick(self) -> Sample:
        now_s = time.perf_counter()
        self._due_s += self._period_s
        if self._due_s < now_s - self._period_s:  # After a pause, the action still gets its tick.
            self._due_s = now_s + self._period_s
        time.sleep(max(0.0, self._due_s - now_s))
        return super()._tick()
