"""The scaling of observations, which Stable-Baselines3 keeps outside its checkpoints.

A network that learned on scaled observations is another policy on plain ones. So the statistics of
`VecNormalize` become part of the actor, and any other scaling is refused.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.contract.observation import Observations
from furuta_ros.errors import MALFORMED, UserError, reading
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.importers.sb3 import pickles
from furuta_ros.policy.importers.sb3.checkpoint import Sb3Model

MAX_STATISTICS_MIB = 8
# How far sin²θ + cos²θ may be from 1: in a plain observation, and in one that is scaled back with
# statistics that were saved a step later.
_PLAIN_MISFIT, _SCALED_MISFIT = 1e-4, 0.01
_CURE = (
    "If VecNormalize scaled them, name the file that it saved with --vecnormalize FILE. If the "
    "network takes plain observations after all, give --vecnormalize none. For any other scaling, "
    "such as NormalizeObservation's, export ONNX with the scaling inside"
)


class Scaling(NamedTuple):
    """The network sees `clip((observation - mean) / std, -limit, limit)`."""

    file: Path
    mean: Array
    std: Array
    limit: float

    def built_into(self, actor: Actor) -> Actor:
        """The actor that gives the same actions for plain observations."""
        (weight, bias), *later = actor.layers
        weight = weight / self.std[:, None]
        first = weight.astype(np.float32), (bias - self.mean @ weight).astype(np.float32)
        actor = replace(actor, layers=(first, *later))
        if math.isinf(self.limit):
            return actor
        ends = self.mean + np.outer([-self.limit, self.limit], self.std)
        return replace(actor, input_range=ends.astype(np.float32))


def read_scaling(file: Path, width: int) -> Scaling | None:
    """The statistics that `VecNormalize.save` wrote. None if it scaled only the rewards."""
    with reading(file, "use"):
        if file.stat().st_size > MAX_STATISTICS_MIB << 20:
            raise UserError(f"it is over the limit of {MAX_STATISTICS_MIB} MiB")
        try:
            wrapper = pickles.describe(file.read_bytes())
            if wrapper.function != "stable_baselines3.common.vec_env.vec_normalize VecNormalize":
                raise ValueError
            if not wrapper.state["norm_obs"]:
                return None
            moments = wrapper.state["obs_rms"].state
            mean, variance = (pickles.as_array(moments[name]) for name in ("mean", "var"))
            std = np.sqrt(np.abs(variance) + float(wrapper.state["epsilon"]))
            scaling = Scaling(file, mean, std, float(wrapper.state["clip_obs"]))
        except MALFORMED:
            raise UserError("it is not a whole file of Stable-Baselines3's VecNormalize") from None
        if not mean.shape == std.shape == (width,):
            raise UserError(f"it scales {mean.size} values, but the checkpoint takes {width}")
    return scaling


def find_scaling(checkpoint: Sb3Model, path: Path, contract: Contract) -> Scaling | None:
    """The scaling that the checkpoint at `path` was trained with. Raises `UserError` if in doubt.

    A checkpoint usually holds the last observations that its network saw. In a plain one, sin θ and
    cos θ lie on the unit circle. That shows whether they were scaled, and by which statistics.
    """
    seen, files = checkpoint.last_observations, _files_near(path)
    if seen is None:
        if files or checkpoint.had_vecnormalize or np.isinf(checkpoint.observation_bounds).any():
            sign = "it was trained under VecNormalize"
            if not checkpoint.had_vecnormalize:
                sign = f"{files[0]} lies near it" if files else "their bounds are infinite"
            raise UserError(f"{path} may have learned on scaled observations: {sign}. {_CURE}")
        return None
    is_rescaled = np.array_equal(checkpoint.observation_bounds, np.ones(seen.shape[1]))
    if _misfit(seen, contract) < _PLAIN_MISFIT and not is_rescaled:
        return None
    best, least = None, _SCALED_MISFIT
    for file in files:
        try:
            scaling = read_scaling(file, seen.shape[1])
        except UserError:  # It may belong to another run. If none fits, that is said below.
            continue
        if scaling and (misfit := _misfit(seen * scaling.std + scaling.mean, contract)) < least:
            best, least = scaling, misfit
    if not best:
        near = f", and {files[0]} was not saved with it" if files else ""
        raise UserError(f"{path} learned on observations that are not plain ones{near}. {_CURE}")
    return best


def _files_near(path: Path) -> list[Path]:
    """RL Zoo saves the statistics one folder below a checkpoint, or above it."""
    folder, pattern = path.absolute().parent, "*[vV]ec*[nN]orm*.pkl"
    near = {*folder.glob(pattern), *folder.glob(f"*/{pattern}"), *folder.parent.glob(pattern)}
    return sorted(near)


def _misfit(observations: Array, contract: Contract) -> float:
    named = Observations(observations, contract)
    sin, cos = (named.history(name)[:, -1] for name in ("sin_theta", "cos_theta"))
    return float(np.median(np.abs(sin**2 + cos**2 - 1)))
