"""`FurutaReal-v0`: the rig on a serial port."""

import time
import weakref
from pathlib import Path
from typing import Any

from furuta_ros.contract import RigParams, Sample, read_rig
from furuta_ros.contract.settings import RIG_EPISODE_LENGTH_S
from furuta_ros.envs.rig_env import RigEnv, settings_from
from furuta_ros.hardware.serial_rig import open_rig


class FurutaRealEnv(RigEnv):
    """A real rig. It takes `port`, the contract's keys, `config` (a preset or file) and `rig`.

    `step` keeps to the control rate. The motor is on from an episode's first step to its last;
    a pause of over 120 ms in between stops it, and the next step raises `RigFault`.
    """

    def __init__(
        self,
        port: str | Path | None = None,
        config: str | Path | None = None,
        rig: RigParams | str | Path | None = None,
        **contract_keys: Any,
    ) -> None:
        rig = rig if isinstance(rig, RigParams) else read_rig(rig, drives_motor=True)
        contract, params = settings_from(config, rig, contract_keys)
        if "episode_length_s" not in contract.model_fields_set:
            contract = contract.replace(episode_length_s=RIG_EPISODE_LENGTH_S)
        super().__init__(contract, open_rig(str(port or ""), contract, params))
        weakref.finalize(self, self._rig.close)  # Also at exit, for a script that never closes.
        self._period_s = 1 / contract.control_freq_hz
        self._due_s = 0.0

    def _tick(self) -> Sample:
        now_s = time.perf_counter()
        self._due_s += self._period_s
        if self._due_s < now_s - self._period_s:  # After a pause, the action still gets its tick.
            self._due_s = now_s + self._period_s
        time.sleep(max(0.0, self._due_s - now_s))
        return super()._tick()
