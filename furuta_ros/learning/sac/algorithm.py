"""Soft actor-critic (Haarnoja et al., 2018) for one action in [-1, 1]."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.observation import NEWEST
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.networks import Mlp
from furuta_ros.learning.sac.optimizers import Adam, Soap, move_towards
from furuta_ros.learning.sac.replay import Batch
from furuta_ros.policy.actor import LOG_STD_RANGE, Actor
from furuta_ros.policy.tensor_file import Tensors

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_UPRIGHT_COS_THETA = 0.98


class _Draw(NamedTuple):
    """Sampled actions (1, B), with what their gradient needs."""

    action: Array
    log_prob: Array
    """The log of each one's probability density."""
    squash: Array
    """The slope of the tanh at each."""
    offset: Array
    """σ · noise."""
    raw: Array
    outputs: Array
    """The mean and log σ, (2, B): as the network gave them, and within their limits."""


class Sac:
    """An actor, two critics with their targets, and the entropy's temperature."""

    def __init__(self, recipe: TrainingSettings, actor: Actor, rng: np.random.Generator) -> None:
        """Starts from `actor`, which may have any shape, and fresh critics."""
        self.recipe, self._rng = recipe, rng
        self.horizon_share = 1.0
        """The critics look only this share as far ahead as the recipe's discount does."""
        self._template = replace(actor, squashes=True)  # What SAC learns, it learns with a tanh.
        sizes = [len(actor.input_scale), *(len(bias) for _, bias in actor.layers)]
        self.actor = Mlp(sizes, 1, rng, tanh_units=actor.tanh_units)
        for (weight, bias), saved in zip(self.actor.layers, actor.layers, strict=True):
            weight[0], bias[0, :, 0] = saved[0].T, saved[1]
        self._average = self.actor.parameters.copy()
        self._log_temperature = np.log([recipe.initial_temperature], dtype=np.float32)
        self._temperature_gradient = np.zeros_like(self._log_temperature)
        self._optimizers = {
            "actor": self._optimizer_for(self.actor),
            "temperature": Adam(self._log_temperature, self._temperature_gradient),
        }
        self._make_critics(recipe.layers)
        self._critic_error = np.zeros(1)
        limits = [(-actor.mean_limit, actor.mean_limit), LOG_STD_RANGE]
        self._output_range = np.array(limits, np.float32).T[:, :, None]

    def _make_critics(self, hidden: Sequence[int]) -> None:
        sizes = [len(self._template.input_scale) + 1, *hidden, 1]
        self.critics = Mlp(sizes, 2, self._rng, normalize=True)
        self._targets = Mlp(sizes, 2, self._rng, normalize=True)
        self._targets.parameters[:] = self.critics.parameters
        self._optimizers["critics"] = self._optimizer_for(self.critics)

    def _optimizer_for(self, mlp: Mlp) -> Adam:
        return Soap(mlp) if self.recipe.optimizer == "soap" else Adam(mlp.parameters, mlp.gradient)

    @property
    def updates(self) -> int:
        return int(self._optimizers["critics"].steps[0])

    def curves(self) -> dict[str, float]:
        """Figures that show how learning is going."""
        return {
            "sac/critic_loss": float(np.square(self._critic_error).mean()),
            "sac/temperature": math.exp(self._log_temperature[0]),
            "sac/updates": self.updates,
        }

    @np.errstate(all="ignore")  # `has_diverged` tells of numbers that overflow.
    def update(self, batch: Batch, rate: float, critics_only: bool = False) -> None:
        """One step of learning, at learning rate `rate`."""
        temperature = np.exp(self._log_temperature)
        self._update_critics(batch, temperature, rate)
        if not critics_only and self.updates % self.recipe.actor_interval == 0:
            self._update_actor(batch, temperature, rate * self.recipe.actor_rate_factor)

    def _act(self, observations: Array) -> _Draw:
        """Sample actions, as the exploring actor would."""
        raw = self.actor.forward(observations)[0]
        outputs = raw.clip(*self._output_range)
        mean, log_std = outputs[:1], outputs[1:]
        noise = self._rng.standard_normal(mean.shape, np.float32)
        offset = np.exp(log_std) * noise
        action = np.tanh(mean + offset)
        squash = 1 + 1e-6 - action * action
        log_prob = -(np.log(squash) + log_std + 0.5 * noise * noise + _LOG_SQRT_2PI)
        return _Draw(action, log_prob, squash, offset, raw, outputs)

    def _update_critics(self, batch: Batch, temperature: Array, rate: float) -> None:
        """Minimise half the mean of (Q - target)²."""
        draw = self._act(batch.later)
        value = self._targets.forward(np.concatenate((batch.later, draw.action))).min(0)
        discount = batch.discount ** (1 / self.horizon_share)
        target = batch.total + discount * (value - temperature * draw.log_prob)
        self._critic_error = self.critics.forward(batch.state_action) - target
        self.critics.backward(self._critic_error / target.shape[1])
        self._optimizers["critics"].step(rate)
        move_towards(self._targets.parameters, self.critics.parameters, self.recipe.target_rate)

    def _update_actor(self, batch: Batch, temperature: Array, rate: float) -> None:
        """Minimise the mean of T·log π - Q + smoothness·(tanh mean - previous action)².

        Q is the mean of the two critics.
        """
        observations = batch.state_action[:-1]
        draw = self._act(observations)
        values = self.critics.forward(np.concatenate((observations, draw.action)))
        value_slope = self.critics.last_input_slope(np.full_like(values, -0.5))
        sample_slope = value_slope * draw.squash + 2 * temperature * draw.action
        best = np.tanh(draw.outputs[:1])
        jump_slope = 2 * (best - batch.previous_action) * (1 - best * best)
        mean_slope = sample_slope + self.recipe.smoothness * jump_slope
        if self.recipe.upright_smoothness:
            is_upright = observations[NEWEST["cos_theta"]] > _UPRIGHT_COS_THETA
            mean_slope += self.recipe.upright_smoothness * jump_slope * is_upright
        slope = np.concatenate((mean_slope, sample_slope * draw.offset - temperature))
        # Beyond its range, an output may only be pulled back.
        slope[(draw.raw - draw.outputs) * slope < 0] = 0
        self.actor.backward(slope[None] / slope.shape[1])
        self._optimizers["actor"].step(rate)
        move_towards(self._average, self.actor.parameters, self.recipe.average_rate)

        self._temperature_gradient[:] = -draw.log_prob.mean() - self.recipe.target_entropy
        self._optimizers["temperature"].step(rate)

    def has_diverged(self) -> bool:
        """Whether any weight is no longer finite."""
        vectors = (self.actor.parameters, self.critics.parameters, self._log_temperature)
        return not all(np.isfinite(vector).all() for vector in vectors)

    def current_actor(self) -> Actor:
        """The actor as it is now, which is the one to explore with."""
        return self._export(self.actor.parameters)

    def averaged_actor(self) -> Actor:
        """Its moving average, which is calmer, and the one to deploy."""
        return self._export(self._average)

    def _export(self, parameters: Array) -> Actor:
        layers = tuple(
            (weight[0].T.copy(), bias[0, :, 0].copy())
            for weight, bias in self.actor.split(parameters)
        )
        return replace(self._template, layers=layers)

    def policy_tensors(self) -> dict[str, Array]:
        """What a saved policy holds: the averaged actor, and what fine-tuning starts from."""
        return self.averaged_actor().to_tensors() | _copies(self._critic_state())

    def load_critics(self, tensors: Tensors) -> bool:
        """Take the critics of a saved policy. False if it has none."""
        if "critics" not in tensors:
            return False
        if tensors["critics"].shape != self.critics.parameters.shape:
            # Training gives the critics the actor's layers, which the user may have chosen.
            self._make_critics([len(bias) for _, bias in self._template.layers[:-1]])
        _restore(self._critic_state(), tensors)
        self._targets.parameters[:] = self.critics.parameters
        return True

    def state(self) -> dict[str, Array]:
        """All that is needed to go on exactly here."""
        return _copies(self._whole_state() | self._axes())

    def restore(self, state: Tensors) -> None:
        """The inverse of `state`. One that Adam left has no axes, so they stay unturned."""
        axes = {name: tensor for name, tensor in self._axes().items() if name in state}
        _restore(self._whole_state() | axes, state)

    def _critic_state(self) -> dict[str, Array]:
        return {"critics": self.critics.parameters, "log_temperature": self._log_temperature}

    def _whole_state(self) -> dict[str, Array]:
        state = self._critic_state() | {
            "current_actor": self.actor.parameters,
            "averaged_actor": self._average,
            "targets": self._targets.parameters,
        }
        for name, adam in self._optimizers.items():
            for key in ("mean", "square", "steps"):
                state[f"adam.{name}.{key}"] = getattr(adam, key)
        return state

    def _axes(self) -> dict[str, Array]:
        return {
            f"axes.{name}.{key}": tensor
            for name, optimizer in self._optimizers.items()
            for key, tensor in optimizer.axes().items()
        }


def _copies(tensors: Mapping[str, Array]) -> dict[str, Array]:
    return {name: tensor.copy() for name, tensor in tensors.items()}


def _restore(tensors: Mapping[str, Array], saved: Tensors) -> None:
    for name, tensor in tensors.items():
        array = saved.get(name)
        if array is None or array.shape != tensor.shape or not np.isfinite(array).all():
            raise UserError(f"the saved tensor {name} is missing, misshapen or not finite")
        tensor[:] = array
