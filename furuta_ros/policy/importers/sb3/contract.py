"""The contract of an imported checkpoint: from `config.json`, from flags and from its inputs."""

import json
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.contract import Contract
from furuta_ros.contract.keys import read_small_file, require_version
from furuta_ros.contract.observation import frame_fields, observation_bounds
from furuta_ros.contract.settings import FREE_KEYS, SETTINGS_VERSION, whole_config
from furuta_ros.errors import UserError, warn
from furuta_ros.policy.importers.sb3.checkpoint import Sb3Model
from furuta_ros.policy.saved import CONFIG_FILE

_LAYOUT_KEYS = ("obs_include_velocities", "obs_include_prev_action", "obs_history_len")
_REQUIRED = {"control_freq_hz": "its control rate", "action_mode": "what its actions mean"}


def config_near(path: Path) -> Path:
    """Where a training script keeps the settings of the checkpoint `path`. It need not exist."""
    folder = path.absolute().parent
    if folder.name.lower() == "checkpoints" and not (folder / CONFIG_FILE).exists():
        folder = folder.parent
    return folder / CONFIG_FILE


def given_config(name: str) -> dict[str, Any]:
    """The keys that `--config` gives: a training script's JSON file, or a whole contract."""
    is_json = name.lower().endswith(".json")
    return _read_config(Path(name).expanduser()) if is_json else whole_config(name)


def contract_of(checkpoint: Sb3Model, config: Path, flags: Mapping[str, Any]) -> Contract:
    """`config` need not exist. `flags` add to it, and may not contradict it."""
    stored = _read_config(config) if config.exists() else {}
    # The layout is not known yet, so check the keys with a history that suits any layout.
    from_file = Contract.parse({"obs_history_len": 2} | stored, config)
    given = from_file.replace(**flags)
    from_file.inherit({key: flags[key] for key in flags.keys() & stored.keys() - FREE_KEYS}, config)
    keys = {key: getattr(given, key) for key in (*stored, *flags)}
    if missing := [key for key in _REQUIRED if key not in keys]:
        what = " or ".join(_REQUIRED[key] for key in missing)
        wanted = " and ".join("--" + key.replace("_", "-") for key in missing)
        raise UserError(
            f"a checkpoint does not record {what}: give {wanted}, with any caps and smoothing that "
            "it was trained with, or name its settings with --config"
        )
    return Contract.parse(keys | _layout(checkpoint, keys))


def _read_config(path: Path) -> dict[str, Any]:
    """The contract's keys in a training script's settings, which hold others too."""
    content = read_small_file(path)
    try:
        values = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} should hold one JSON object")
    values = {key.strip().lower().replace("-", "_"): value for key, value in values.items()}
    require_version(values.pop("format_version", 1), SETTINGS_VERSION, path)
    if others := sorted(values.keys() - Contract.model_fields.keys()):
        warn(f"{path}: ignoring what is not in the contract: {', '.join(others)[:600]}")
    return {key: value for key, value in values.items() if key not in others and value is not None}


def _layout(checkpoint: Sb3Model, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The one layout of the observation that fits the actor's inputs and the given keys."""
    width, bounds = len(checkpoint.actor.input_scale), checkpoint.observation_bounds
    possible = []
    for choice in product((True, False), repeat=2):
        frame = dict(zip(_LAYOUT_KEYS, (*choice, 2), strict=True))
        history, rest = divmod(width, len(frame_fields(Contract.parse(frame))))
        if not rest and (1 if frame["obs_include_velocities"] else 2) <= history <= 32:
            possible.append(Contract.parse(frame | {"obs_history_len": history}))
    if len(bounds) == width:  # The bounds show which inputs are speeds, if they are ours.
        same = [each for each in possible if np.allclose(observation_bounds(each), bounds, 1e-3)]
        possible = same or possible
    given = {key: keys[key] for key in _LAYOUT_KEYS if key in keys}
    fitting = [each for each in possible if given.items() <= each.model_dump().items()]
    # Frames with neither speeds nor the action are taken only where nothing else fits.
    fitting = [each for each in fitting if len(frame_fields(each)) > 3] or fitting
    if len(fitting) == 1:
        return fitting[0].model_dump(include=set(_LAYOUT_KEYS))
    if not possible:
        raise UserError(f"the checkpoint takes {width} inputs, which no observation layout gives")
    stated = ", ".join(f"{key} {value}" for key, value in given.items())
    problem = "several layouts fit" if fitting else f"that contradicts {stated}"
    choices = "; or ".join(map(_as_flags, fitting or possible))
    raise UserError(f"the checkpoint takes {width} inputs, and {problem}. Give {choices}")


def _as_flags(contract: Contract) -> str:
    flags = [f"--obs-history-len {contract.obs_history_len}"]
    flags += [] if contract.obs_include_velocities else ["--drop-velocity-obs"]
    flags += [] if contract.obs_include_prev_action else ["--no-obs-include-prev-action"]
    return " ".join(flags)
