"""Each peer's SAC from a set of its own settings, and its actor in our format."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.peers.twins import ScaledTwins
from furuta_ros.contract import Contract
from furuta_ros.policy.actor import Actor

WARM_UP_ROWS = 3200
Settings = dict[str, Any]


def trials_file(peer: str) -> Path:
    """Where the search keeps all its trials, with the best first."""
    return Path(__file__).with_name(f"{peer}.json")


def winner(peer: str) -> Settings:
    return json.loads(trials_file(peer).read_text())[0]["settings"]


def build(peer: str, settings: Settings, contract: Contract, seed: int) -> Any:
    """All settings but `twins`, `units`, `layer_norm` and `rows_per_update` are SAC's arguments."""
    arguments = dict(settings)
    twins, policy = arguments.pop("twins"), {"net_arch": [arguments.pop("units")] * 2}
    updates = round(twins * arguments["train_freq"] / arguments.pop("rows_per_update"))
    if peer == "sbx":
        from sbx import SAC

        policy["layer_norm"] = arguments.pop("layer_norm")
    else:
        from stable_baselines3 import SAC

        torch.set_num_threads(1)  # Two are slower, at these sizes.
        torch.set_flush_denormal(True)
        torch.distributions.Distribution.set_default_validate_args(False)
        policy["optimizer_kwargs"] = {"fused": True}
    arguments |= {"gradient_steps": updates, "learning_starts": WARM_UP_ROWS, "seed": seed}
    env = ScaledTwins(contract, twins, seed)
    return SAC("MlpPolicy", env, policy_kwargs=policy, device="cpu", **arguments)


def actor_of(model: Any) -> Actor:
    """The peer's actor as one of ours, so that one evaluation scores every learner."""
    if isinstance(model.actor, torch.nn.Module):
        linear = [*model.actor.latent_pi[::2], model.actor.mu]
        layers = [
            (m.weight.detach().numpy().T.copy(), m.bias.detach().numpy().copy()) for m in linear
        ]
    else:
        dense = [model.policy.actor_state.params["params"][f"Dense_{n}"] for n in range(3)]
        layers = [(np.array(each["kernel"]), np.array(each["bias"])) for each in dense]
    layers[-1] = (np.repeat(layers[-1][0], 2, axis=1), np.repeat(layers[-1][1], 2))
    return Actor(model.env.scale, tuple(layers))
