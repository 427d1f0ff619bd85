"""`furuta import`."""

from pathlib import Path

import click

from furuta_ros.cli.command import Command, argument, option
from furuta_ros.contract import Contract
from furuta_ros.contract.observation import frame_fields
from furuta_ros.policy.importers.sb3.checkpoint import read_checkpoint
from furuta_ros.policy.importers.sb3.contract import config_near, contract_of, given_config
from furuta_ros.policy.importers.sb3.scaling import find_scaling, read_scaling
from furuta_ros.policy.saved import save
from furuta_ros.storage import creating

# A wrong value of one of these makes a good policy fail, and the checkpoint records none of them.
_VITAL_KEYS = ("max_accel_rad_s2", "max_velocity_rad_s", "action_smooth_window", "velocity_source")


class Import(Command):
    """Convert a checkpoint of Stable-Baselines3.

    It takes SAC, TQC, TD3, DDPG, PPO and A2C. The contract comes from --config, from the
    config.json that was saved with ZIP, and from the flags. One of them must give the control rate
    and the action mode. Nothing is unpickled.

    \b
    Example:
      furuta import best_model.zip --out runs/imported --control-freq-hz 50 --action-mode accel
      furuta import ppo.zip --out runs/ppo --config position_delta
    """

    keys = Contract
    path: Path = argument("ZIP")
    out: Path = option("DIR", ...)
    """The new policy's folder."""
    config: str | None = option("PRESET|FILE")
    """The contract that it was trained with."""
    vecnormalize: str | None = option("FILE|none")
    """The statistics by which it scaled its observations. Default: those that fit it."""

    def run(self) -> None:
        with creating(self.out, "import"):
            checkpoint = read_checkpoint(self.path)
            keys = (given_config(self.config) if self.config else {}) | self.given_keys
            contract, actor = (
                contract_of(checkpoint, config_near(self.path), keys),
                checkpoint.actor,
            )
            scaling = None
            if not self.vecnormalize:
                scaling = find_scaling(checkpoint, self.path, contract)
            elif self.vecnormalize.lower() != "none":
                scaling = read_scaling(Path(self.vecnormalize).expanduser(), len(actor.input_scale))
            save(self.out, contract, (scaling.built_into(actor) if scaling else actor).to_tensors())
        frames = f"{contract.obs_history_len} frame(s) of [{', '.join(frame_fields(contract))}]"
        click.echo(f"Wrote {self.out}: {contract.control_freq_hz:g} Hz, {frames}")
        if scaling:
            click.echo(f"It scales its observations by the statistics in {scaling.file}")
        if assumed := [key for key in _VITAL_KEYS if key not in contract.model_fields_set]:
            values = ", ".join(f"{key} {getattr(contract, key)}" for key in assumed)
            click.echo(f"Not given, so at their defaults: {values}")
