"""The actor of a Stable-Baselines3 checkpoint: SAC, TQC, TD3, DDPG, PPO or A2C."""

import base64
import io
import json
import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.errors import MALFORMED, UserError, reading
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.importers.sb3 import pickles
from furuta_ros.policy.importers.sb3.pickles import read_member, read_state_dict

NEWEST_MAJOR_VERSION = 2
MAX_SETTINGS_BYTES = 8 << 20
MAX_WEIGHTS_BYTES = 256 << 20  # The actor, two critics and their targets.
_SDE_MEAN_LIMIT = 2.0  # Stable-Baselines3's default `clip_mean`.
_TD3_LOG_STD = -1.5  # TD3 and DDPG learn no noise. This is for exploring, if it is fine-tuned.
_CRITIC_PARTS = ("mlp_extractor.value_net.", "value_net.", "q_net")
_NOISES = {"log_std", "log_std.weight"}
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class Sb3Model(NamedTuple):
    """What a checkpoint tells of its policy."""

    actor: Actor
    observation_bounds: Array
    """The upper bounds of its observation space, (D,), or empty if it does not show them."""
    last_observations: Array | None
    """The last that its network saw in training, (N, D), if it holds them."""
    had_vecnormalize: bool
    """It shows that it was trained under `VecNormalize`. Only PPO and A2C show that."""


def read_checkpoint(path: Path) -> Sb3Model:
    """Raises `UserError` unless it is an `MlpPolicy` with one action in [-1, 1]."""
    try:
        with reading(path, "import"), zipfile.ZipFile(path) as archive:
            _require_version(archive)
            settings = json.loads(read_member(archive, "data", MAX_SETTINGS_BYTES))
            weights = io.BytesIO(read_member(archive, "policy.pth", MAX_WEIGHTS_BYTES))
            state = zipfile.ZipFile(weights)
            parts = read_state_dict(state, "actor.") or read_state_dict(state, "", _CRITIC_PARTS)
            actor = _actor(parts, settings)
        bounds, seen = _numbers(settings["observation_space"].get("high", "")), None
        if stored := settings.get("_last_obs"):
            described = pickles.describe(base64.b64decode(stored[":serialized:"]))
            seen = pickles.as_array(described).reshape(-1, len(actor.input_scale))
        is_wrapped = "gae_lambda" in settings and bool(settings.get("_last_original_obs"))
        return Sb3Model(actor, bounds, seen, is_wrapped)
    except UserError:
        raise
    except (*_BAD_ARCHIVE, *MALFORMED) as error:
        detail = str(error)[:100]
        raise UserError(f"{path} is not a whole Stable-Baselines3 checkpoint ({detail})") from None


def _require_version(archive: zipfile.ZipFile) -> None:
    if "_stable_baselines3_version" in archive.namelist():
        version = read_member(archive, "_stable_baselines3_version", 1 << 20).decode()[:20]
        if int(version.split(".")[0]) > NEWEST_MAJOR_VERSION:
            raise UserError(
                f"Stable-Baselines3 {version.strip()} wrote it, but this release reads up to "
                f"{NEWEST_MAJOR_VERSION}.x; upgrade furuta_ros"
            )


def _actor(tensors: dict[str, Array], settings: dict[str, Any]) -> Actor:
    # Beside each pickled entry of the settings, its attributes are written out as text.
    options = settings.get("policy_kwargs") or {}
    is_on_policy, has_noise = "action_net.weight" in tensors, bool(_NOISES & tensors.keys())
    if not (is_on_policy or {"mu.weight", "mu.0.weight"} & tensors.keys()):
        raise UserError("it holds no actor of SAC, TQC, TD3, DDPG, PPO or A2C")
    module = settings["policy_class"]["__module__"]
    if module.split(".")[0] not in ("stable_baselines3", "sb3_contrib"):
        raise UserError(
            f"its policy_class is from {module[:80]!r}, not from Stable-Baselines3, so it may "
            "compute anything, such as another activation. Export it as ONNX instead"
        )
    extractor = _class_name(options.get("features_extractor_class", "FlattenExtractor"))
    activation = _class_name(options.get("activation_fn", "Tanh" if is_on_policy else "ReLU"))
    if extractor != "FlattenExtractor" or "spaces" in settings["observation_space"]:
        raise UserError("its policy is not a plain MlpPolicy")
    if activation not in ("ReLU", "Tanh"):
        raise UserError(f"its activation_fn is {activation}; ReLU and Tanh can be imported")
    bounds = [_numbers(settings["action_space"].get(end, "")).tolist() for end in ("low", "high")]
    if bounds != [[-1], [1]]:
        raise UserError(
            f"its actions run from {bounds[0][:4]} to {bounds[1][:4]}; "
            "the pendulum takes one action in [-1, 1]"
        )

    def layer(name: str) -> tuple[Array, Array]:
        return tensors.pop(f"{name}.weight").T, tensors.pop(f"{name}.bias")

    def chain(name: str) -> list[tuple[Array, Array]]:
        """The layers of a torch `Sequential`, in which every other module is an activation."""
        count = sum(key.startswith(f"{name}.") for key in tensors) // 2
        return [layer(f"{name}.{2 * index}") for index in range(count)]

    clips_mean = has_noise and "mu.0.weight" in tensors
    if is_on_policy:
        layers = [*chain("mlp_extractor.policy_net"), layer("action_net")]
    else:
        layers = chain("latent_pi") + ([layer("mu")] if "mu.weight" in tensors else chain("mu"))
    weight, bias = layers.pop()
    if "log_std.weight" not in tensors:  # A noise that varies, as gSDE's, becomes a fixed σ.
        log_std = tensors.pop("log_std", np.array(_TD3_LOG_STD))
        spread = np.zeros_like(weight), log_std.mean().reshape(1)
    else:
        spread = layer("log_std")
    layers.append((np.hstack((weight, spread[0])), np.hstack((bias, spread[1]))))
    if tensors:
        raise UserError(f"its actor has a part that a plain MlpPolicy lacks: {min(tensors)[:80]}")

    inputs = len(layers[0][0])
    limit = float(options.get("clip_mean", _SDE_MEAN_LIMIT)) if clips_mean else Actor.mean_limit
    actor = Actor(np.ones(inputs, np.float32), tuple(layers), activation == "Tanh", limit)
    actor = replace(actor, squashes=not is_on_policy or bool(options.get("squash_output")))
    return Actor.from_tensors(actor.to_tensors(), inputs)  # Checks shapes and values.


def _class_name(text: str) -> str:
    """`Tanh`, from `<class 'torch.nn.modules.activation.Tanh'>`."""
    return text.rstrip("'>").rpartition(".")[2][:80]


def _numbers(text: str) -> Array:
    """The values in a printed array."""
    return np.array(re.findall(r"-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)", text), dtype=np.float64)
