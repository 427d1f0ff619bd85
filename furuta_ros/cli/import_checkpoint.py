"""`furuta import`."""

from pathlib import Path
from typing import Any

import click

from furuta_ros.cli.options import PATH, contract_flags, given_keys
from furuta_ros.cli.terms import Explained
from furuta_ros.contract.observation import frame_fields
from furuta_ros.policy.importers.sb3.checkpoint import read_checkpoint
from furuta_ros.policy.importers.sb3.contract import config_near, contract_of, given_config
from furuta_ros.policy.importers.sb3.scaling import find_scaling, read_scaling
from furuta_ros.policy.saved import save
from furuta_ros.storage import creating

# A wrong value of one of these makes a good policy fail, and the checkpoint records none of them.
_VITAL_KEYS = ("max_accel_rad_s2", "max_velocity_rad_s", "action_smooth_window", "velocity_source")


@click.command("import", cls=Explained)
@click.argument("path", metavar="ZIP", type=PATH)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The new policy's folder.")
@click.option("--config", metavar="PRESET|FILE", help="The contract that it was trained with.")
@click.option(
    "--vecnormalize",
    metavar="FILE|none",
    help="The statistics by which it scaled its observations. Default: those that fit it.",
)
@contract_flags()
def command(
    path: Path, out: Path, config: str | None, vecnormalize: str | None, **flags: Any
) -> None:
    """Convert a checkpoint of Stable-Baselines3.

    It takes SAC, TQC, TD3, DDPG, PPO and A2C. The contract comes from --config, from the
    config.json that was saved with ZIP, and from the flags. One of them must give the control rate
    and the action mode. Nothing is unpickled.

    \b
    Example:
      furuta import best_model.zip --out runs/imported --control-freq-hz 50 --action-mode accel
      furuta import ppo.zip --out runs/ppo --config position_delta
    """
    with creating(out, "import"):
        checkpoint = read_checkpoint(path)
        keys = (given_config(config) if config else {}) | given_keys(flags)
        contract, actor = contract_of(checkpoint, config_near(path), keys), checkpoint.actor
        scaling = None
        if not vecnormalize:
            scaling = find_scaling(checkpoint, path, contract)
        elif vecnormalize.lower() != "none":
            scaling = read_scaling(Path(vecnormalize).expanduser(), len(actor.input_scale))
        save(out, contract, (scaling.built_into(actor) if scaling else actor).to_tensors())
    click.echo(
        f"Wrote {out}: {contract.control_freq_hz:g} Hz, {contract.obs_history_len} frame(s) of "
        f"[{', '.join(frame_fields(contract))}]"
    )
    if scaling:
        click.echo(f"It scales its observations by the statistics in {scaling.file}")
    if assumed := [key for key in _VITAL_KEYS if key not in contract.model_fields_set]:
        values = ", ".join(f"{key} {getattr(contract, key)}" for key in assumed)
        click.echo(f"Not given, so at their defaults: {values}")
