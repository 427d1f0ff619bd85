"""`Furuta-v0`: one twin."""

import time
from pathlib import Path
from typing import Any

from furuta_ros.contract import RigParams, Sample
from furuta_ros.envs.rig_env import RigEnv, settings_from, start_state
from furuta_ros.errors import unknown_name
from furuta_ros.policy import Policy
from furuta_ros.sim.drawing.render import Camera, Window
from furuta_ros.sim.twin_rig import TwinRig


class FurutaEnv(RigEnv):
    """One twin. It takes the contract's keys, `config` (a preset or file), `rig` and `policy`.

    `info["state"]` is the true α, φ and their speeds; `reset(options={"state": ...})` sets them.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 100}  # noqa: RUF012
    reset_options = ("state",)

    def __init__(
        self,
        render_mode: str | None = None,
        config: str | Path | None = None,
        rig: RigParams | str | Path | None = None,
        policy: Policy | str | Path | None = None,
        **contract_keys: Any,
    ) -> None:
        if render_mode not in (None, *FurutaEnv.metadata["render_modes"]):
            raise unknown_name("render_mode", str(render_mode), self.metadata["render_modes"])
        contract, self._params = settings_from(config, rig, contract_keys, policy)
        self._twin = TwinRig(contract, self._params, self.np_random)
        super().__init__(contract, self._twin)
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": contract.control_freq_hz}
        self._view: Camera | Window | None = None
        self._next_frame_s = 0.0

    def render(self) -> Any:
        """The picture, in `rgb_array` mode. In `human` mode, `step` draws, in real time."""
        if self.render_mode is None:
            return None
        if self._view is None:
            self._view = (Window if self.render_mode == "human" else Camera)(self._params)
        return self._view.draw(*self._twin.state[:2])

    def close(self) -> None:
        super().close()
        if self._view:
            self._view.close()
            self._view = None

    def _begin_reset(self, options: dict[str, Any]) -> None:
        self._twin.twin.rng = self.np_random
        self._twin.place(start_state(options))

    def _tick(self) -> Sample:
        sample = super()._tick()
        if self.render_mode == "human":
            time.sleep(max(0.0, self._next_frame_s - time.perf_counter()))
            self._next_frame_s = time.perf_counter() + 1 / self.contract.control_freq_hz
            self.render()
        return sample

    def _info(self, sample: Sample) -> dict[str, Any]:
        return super()._info(sample) | {"state": self._twin.state}
