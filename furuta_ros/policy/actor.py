"""A trained actor, run with NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.observation import FRAME
from furuta_ros.errors import UserError
from furuta_ros.model.dynamics import clip
from furuta_ros.policy.centring import Centring, Trim
from furuta_ros.policy.controller import Controller
from furuta_ros.policy.tensor_file import Tensors

LOG_STD_RANGE = (-5.0, 2.0)
TRIM_FORMAT = 1
INPUT_RANGE_FORMAT = 1


@dataclass(frozen=True)
class Actor(Controller):
    """A multilayer perceptron that gives the mean and log σ of a Gaussian, squashed by tanh."""

    input_scale: Array
    """Multiplies the observation, (D,)."""
    layers: tuple[tuple[Array, Array], ...]
    """Weights (inputs, outputs) and biases (outputs,), float32. The last has two outputs."""
    tanh_units: bool = False
    """Hidden units are tanh rather than ReLU."""
    mean_limit: float = 20.0
    """The mean is clipped to ± this before it is squashed."""
    centring: Centring | Trim | None = None
    """Trims the best action, before the tanh, but no exploratory one."""
    squashes: bool = True
    """False for a policy such as PPO's, whose best action is its clipped mean, with no tanh."""
    input_range: Array | None = None
    """The lowest and highest value of each input, (2, D), for a policy that clips its inputs."""

    def __call__(self, observations: Array) -> Array:
        """The best actions (N, 1) for observations (N, D)."""
        if isinstance(self.centring, Centring):
            both = np.concatenate((observations, self.centring.tick_ago(observations)))
            mean, mean_tick_ago = self._gaussian(both)[0].reshape(2, -1, 1)
            mean = mean + self.centring.trim(observations, mean_tick_ago)
        else:
            mean = self._gaussian(observations)[0]
            if self.centring:
                mean += self.centring(observations)
        action: Array = np.tanh(mean) if self.squashes else mean.clip(-1, 1)
        return action

    def reset(self, ended: Array | None = None) -> None:
        if isinstance(self.centring, Trim):
            self.centring.reset(ended)

    def sample(self, observations: Array, rng: np.random.Generator) -> Array:
        """Exploratory actions (N, 1)."""
        mean, log_std = self._gaussian(observations)
        noise = rng.standard_normal(mean.shape, dtype=np.float32)
        action: Array = np.tanh(mean + np.exp(log_std.clip(*LOG_STD_RANGE)) * noise)
        return action

    def _gaussian(self, observations: Array) -> tuple[Array, Array]:
        if self.input_range is not None:
            observations = observations.clip(*self.input_range)
        hidden = observations * self.input_scale
        for weight, bias in self.layers[:-1]:
            hidden = hidden.dot(weight) + bias
            hidden = np.tanh(hidden) if self.tanh_units else np.maximum(hidden, 0)
        output = hidden.dot(self.layers[-1][0]) + self.layers[-1][1]
        return clip(output[:, :1], -self.mean_limit, self.mean_limit), output[:, 1:]

    def to_tensors(self) -> dict[str, Array]:
        """The named float32 tensors that a policy file or a weights message holds."""
        tensors = {
            "input_scale": self.input_scale,
            "tanh_units": np.array([self.tanh_units]),
            "mean_limit": np.array([self.mean_limit]),
        }
        if isinstance(trim := self.centring, Trim):
            tensors["trim"] = np.array([TRIM_FORMAT, trim.gain, trim.limit, trim.frame_width])
        elif trim:
            tensors["centring"] = np.array(trim)
        if self.input_range is not None:
            tensors["input_range"] = np.append(INPUT_RANGE_FORMAT, self.input_range)
        if not self.squashes:
            tensors["squashes"] = np.array([False])
        for index, (weight, bias) in enumerate(self.layers):
            tensors |= {f"{index}.weight": weight, f"{index}.bias": bias}
        return {f"actor.{key}": np.array(each, "f4", order="C") for key, each in tensors.items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors, inputs: int) -> Self:
        """The inverse of `to_tensors`. Raises `UserError` unless they are a whole, finite actor."""

        def take(name: str, *shape: int) -> Array:
            tensor = tensors.get(f"actor.{name}")
            if tensor is None:
                raise UserError(f"tensor actor.{name} is missing")
            if tensor.shape != shape:
                raise UserError(f"tensor actor.{name} has shape {tensor.shape}, not {shape}")
            if not np.isfinite(tensor).all():
                raise UserError(f"tensor actor.{name} is not finite")
            return tensor.astype(np.float32)

        input_scale = take("input_scale", inputs)
        input_range = None
        if "actor.input_range" in tensors:
            version, *ends = take("input_range", 1 + 2 * inputs)
            if version != INPUT_RANGE_FORMAT:
                raise UserError("tensor actor.input_range has a newer format; upgrade furuta_ros")
            input_range = np.reshape(ends, (2, inputs))
        centring: Centring | Trim | None = None
        if "actor.centring" in tensors:
            centring = Centring(*take("centring", 2).tolist())
            if inputs < 2 * FRAME or input_scale[:FRAME].any():
                raise UserError("tensor actor.centring needs a spare frame, whose input_scale is 0")
        elif "actor.trim" in tensors:
            version, gain, limit, width = take("trim", 4).tolist()
            if version != TRIM_FORMAT or width not in range(3, min(inputs, FRAME) + 1):
                raise UserError("tensor actor.trim is damaged or too new; upgrade furuta_ros")
            centring = Trim(gain, limit, int(width))
        layers: list[tuple[Array, Array]] = []
        is_last = False
        while not is_last:
            index = len(layers)
            is_last = f"actor.{index + 1}.weight" not in tensors
            outputs = 2 if is_last else np.size(tensors.get(f"actor.{index}.bias", 0))
            weight = take(f"{index}.weight", inputs, outputs)
            layers.append((weight, take(f"{index}.bias", outputs)))
            inputs = outputs
        tanh_units, mean_limit = take("tanh_units", 1)[0], take("mean_limit", 1)[0]
        squashes = "actor.squashes" not in tensors or bool(take("squashes", 1)[0])
        shape = input_scale, tuple(layers), bool(tanh_units)
        return cls(*shape, float(mean_limit), centring, squashes, input_range)


def untrained_actor(input_scale: Array, hidden: Sequence[int], rng: np.random.Generator) -> Actor:
    """An actor with random weights. Its samples cover the whole range of actions."""
    layers = []
    for inputs, outputs in pairwise([len(input_scale), *hidden, 2]):
        values = (rng.uniform(-1, 1, (inputs + 1, outputs)) * inputs**-0.5).astype(np.float32)
        layers.append((values[:-1], values[-1]))
    return Actor(input_scale, tuple(layers))
