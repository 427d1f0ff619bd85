"""The contract's settings: what a policy sees, does and is rewarded for."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from furuta_ros.contract.keys import Keys, read_keys
from furuta_ros.contract.training_settings import SETTINGS_FILE, TrainingSettings
from furuta_ros.errors import UserError, unknown_name, warn
from furuta_ros.resources import share_dir

SETTINGS_VERSION = 1
DEFAULT_PRESET = "robust"
RIG_EPISODE_LENGTH_S = 6.0
# These shape an episode but no transition within it, so a saved policy may run with other values.
FREE_KEYS = frozenset({"episode_length_s", "reset_settle_s", "domain_randomization"})


class Contract(Keys):
    """Every key of `config.json`; also the environments' keyword arguments and the flags."""

    control_freq_hz: float = Field(100.0, ge=20, le=500)
    """Ticks in each second."""

    obs_history_len: int = Field(1, ge=1, le=32)
    """How many frames an observation holds, oldest first."""
    obs_include_velocities: bool = True
    """Put both speeds in each frame. Without them, keep 2 frames or more; 4 is advised."""
    obs_include_prev_action: bool = True
    """Put the action that led to a frame in that frame."""
    velocity_source: Literal["firmware", "filtered"] = "firmware"
    """The difference over 8 ms, or between ticks through a 20 Hz low-pass."""

    action_mode: Literal["accel", "position_delta", "velocity", "voltage"] = "accel"
    """What the action means."""
    action_smooth_window: int = Field(1, ge=1, le=32)
    """Apply the mean of this many last actions."""
    max_accel_rad_s2: float = Field(150.0, gt=0, le=1000)
    """Arm acceleration at full action, and its cap in the other modes."""
    max_velocity_rad_s: float = Field(5.0, gt=0, le=20)
    """Cap on the arm's speed."""
    max_voltage_v: float = Field(10.0, gt=0, le=60)
    """The voltage of the action `voltage` at full action."""
    max_action_delta_rad: float | None = Field(None, gt=0, le=1)
    """Step of `position_delta` at full action. Unset: the smaller of 0.1 and 0.8 cap / rate."""

    reward_theta_weight: float = Field(1.0, ge=0, le=1000)
    """Cost of the squared angle from upright."""
    reward_pendulum_vel_weight: float = Field(0.001, ge=0, le=1000)
    """Cost of the pendulum's squared speed."""
    reward_motor_pos_weight: float = Field(0.5, ge=0, le=1000)
    """Cost of the arm's squared angle."""
    reward_motor_vel_weight: float = Field(0.005, ge=0, le=1000)
    """Cost of the arm's squared speed."""
    reward_action_weight: float = Field(0.05, ge=0, le=1000)
    """Cost of the squared action."""
    reward_alive_offset: float = Field(15.0, ge=0, le=1000)
    """Paid every step. Below the usual costs, crashing into the stop is cheaper than hanging."""
    reward_upright_alive_weight: float = Field(5.0, ge=0, le=1000)
    """Paid for each balanced step."""
    reward_hard_stop_penalty: float = Field(5.0, ge=0, le=1000)
    """Charged on hitting a hard stop."""

    episode_length_s: float = Field(8.0, ge=0.1, le=86400)
    """Truncate an episode after this long. The real rig takes 6 unless told."""
    reset_settle_s: float = Field(5.0, ge=0, le=600)
    """The least time that the real rig waits, motor off, between episodes."""
    domain_randomization: bool = True
    """Draw the twin's physics anew for each episode, and add sensor noise."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if not self.obs_include_velocities and self.obs_history_len < 2:
            raise ValueError(
                "obs_include_velocities is false, so obs_history_len must be 2 or more "
                "(4 is advised): one frame of positions shows no motion"
            )
        slew = self.position_step_rad * self.control_freq_hz
        if self.action_mode == "position_delta" and slew > self.max_velocity_rad_s:
            warn(
                f"max_action_delta_rad asks for {slew:g} rad/s, above max_velocity_rad_s "
                f"({self.max_velocity_rad_s:g}): the target outruns the arm, and learning stalls"
            )
        return self

    @property
    def position_step_rad(self) -> float:
        """How far full action moves the target in `position_delta` mode."""
        automatic = min(0.1, 0.8 * self.max_velocity_rad_s / self.control_freq_hz)
        return self.max_action_delta_rad or automatic

    @property
    def episode_steps(self) -> int:
        """Transitions in an episode that is not cut short."""
        return round(self.episode_length_s * self.control_freq_hz)

    @property
    def identity(self) -> str:
        """Equal for two contracts exactly when their transitions mean the same.

        Keys at their default are left out, so a key added later keeps stored identities valid.
        """
        keys = self.model_dump(exclude=set(FREE_KEYS), exclude_defaults=True)
        return hashlib.sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()[:16]

    def inherit(
        self, overrides: Mapping[str, Any], source: object, free: frozenset[str] = FREE_KEYS
    ) -> Self:
        """This saved contract with `overrides`. Only `free` ones may contradict `source`."""
        changed = self.replace(**overrides)
        for key in sorted(overrides.keys() - free):
            if getattr(changed, key) != getattr(self, key):
                raise UserError(
                    f"{key} is {getattr(self, key)} in {source}, so it cannot be "
                    f"{getattr(changed, key)}: the policy was trained with that value"
                )
        return changed


# The reward changes nothing that a policy sees or does, so fine-tuning may weigh it anew.
REWARD_KEYS = frozenset(key for key in Contract.model_fields if key.startswith("reward_"))


def read_config(preset_or_file: str) -> dict[str, Any]:
    """The checked keys of the contract that a preset or a settings file names."""
    return read_settings(preset_or_file)[0].model_dump(exclude_unset=True)


def whole_config(preset_or_file: str) -> dict[str, Any]:
    """`read_config`, with the defaults that it leaves out, which a policy may contradict too."""
    defaults = Contract.parse({}).model_dump(exclude=set(FREE_KEYS))
    return defaults | read_config(preset_or_file) if preset_or_file else {}


def read_settings(preset_or_file: str) -> tuple[Contract, TrainingSettings]:
    """What a preset, a settings file or the folder of a training run holds."""
    path = find_settings(preset_or_file)
    return split_settings(read_keys(path, SETTINGS_VERSION), path)


def preset_files() -> dict[str, Path]:
    """The presets by name. The example of a ROS parameter file lies among them, and is none."""
    files = sorted((share_dir() / "config").glob("*.yaml"))
    return {path.stem: path for path in files if path.stem != "params"}


def find_settings(preset_or_file: str) -> Path:
    """The file that `read_settings` reads."""
    presets = preset_files()
    path = presets.get(preset_or_file.lower(), Path(preset_or_file).expanduser())
    if not path.exists() and path.name == path.stem == preset_or_file:
        raise unknown_name("preset", preset_or_file, presets)
    return path / SETTINGS_FILE if (path / SETTINGS_FILE).is_file() else path


def split_settings(
    keys: Mapping[str, Any], source: object = ""
) -> tuple[Contract, TrainingSettings]:
    """Check keys that are partly the contract's and partly training's."""
    valid = Contract.model_fields | TrainingSettings.model_fields
    if unknown := [key for key in keys if key not in valid]:
        error = unknown_name("key", unknown[0], valid)
        raise UserError(f"{source}: {error}") if source else error
    own = {key: value for key, value in keys.items() if key in TrainingSettings.model_fields}
    rest = {key: value for key, value in keys.items() if key not in own}
    return Contract.parse(rest, source), TrainingSettings.parse(own, source)
