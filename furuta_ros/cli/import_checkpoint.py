"""`furuta import`."""

from pathlib import Path
from typing import Any

import click

from furuta_ros.cli.options import PATH, contract_flags, given_keys
from furuta_ros.cli.terms import Explained
from furuta_ros.contract.observation import frame_fields
from furuta_ros.contract.settings import whole_config
from furuta_ros.policy.importers.sb3.checkpoint import read_checkpoint
from furuta_ros.policy.importers.sb3.contract import contract_of
from furuta_ros.policy.saved import CONFIG_FILE, save
from furuta_ros.storage import holding, require_vacant

# A wrong value of one of these makes a good policy fail, and the checkpoint records none of them.
_VITAL_KEYS = ("action_mode", "max_accel_rad_s2", "max_velocity_rad_s", "velocity_source")


@click.command("import", cls=Explained)
@click.argument("path", metavar="ZIP", type=PATH)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The new policy's folder.")
@click.option("--config", metavar="PRESET|FILE", help="The contract that it was trained with.")
@contract_flags()
def command(path: Path, out: Path, config: str | None = None, **flags: Any) -> None:
    """Convert a checkpoint of Stable-Baselines3.

    It takes SAC, TQC, TD3, DDPG, PPO and A2C. The contract comes from --config, from a config.json
    beside ZIP and from the flags. One of them must give the control rate. Nothing is unpickled.

    \b
    Example:
      furuta import best_model.zip --out runs/imported --control-freq-hz 50
      furuta import ppo.zip --out runs/ppo --config position_delta
    """
    require_vacant(out, "choose another --out")
    checkpoint = read_checkpoint(path)
    keys = (whole_config(config) if config else {}) | given_keys(flags)
    contract = contract_of(checkpoint, path.parent / CONFIG_FILE, keys)
    if any("vecnormalize" in file.name.lower().replace("_", "") for file in path.parent.iterdir()):
        click.echo(
            "Warning: a file of VecNormalize lies beside it. If that scaled the observations, this "
            "policy is wrong: export it as ONNX instead, as examples/train_ppo.py does",
            err=True,
        )
    with holding(out, "choose another --out"):
        save(out, contract, checkpoint.actor.to_tensors())
    click.echo(
        f"Wrote {out}: {contract.control_freq_hz:g} Hz, {contract.obs_history_len} frame(s) of "
        f"[{', '.join(frame_fields(contract))}]"
    )
    if assumed := [key for key in _VITAL_KEYS if key not in contract.model_fields_set]:
        values = ", ".join(f"{key} {getattr(contract, key)}" for key in assumed)
        click.echo(f"Not given, so at their defaults: {values}")
