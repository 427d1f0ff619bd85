"""Soft actor-critic (Haarnoja et al., 2018) for one action in [-1, 1]."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from furuta_ros.contract import Array
from furuta_ros.contract.observation import NEWEST
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.networks import Adam, Mlp
from furuta_ros.learning.sac.recipe import Recipe
from furuta_ros.learning.sac.replay import Batch
from furuta_ros.policy.actor import LOG_STD_RANGE, Actor

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_UPRIGHT_COS_THETA = 0.98


class Sac:
    """An actor, two critics with their targets, and the entropy's temperature."""

    def __init__(self, recipe: Recipe, actor: Actor, generator: torch.Generator) -> None:
        """Starts from `actor`, which may have any shape, and fresh critics."""
        self.recipe, self._generator = recipe, generator
        self._template = replace(actor, squashes=True)  # What SAC learns, it learns with a tanh.
        inputs = len(actor.input_scale)
        sizes = [inputs, *(len(bias) for _, bias in actor.layers)]
        self.actor = Mlp(sizes, 1, generator, tanh_units=actor.tanh_units)
        for (weight, bias), saved in zip(self.actor.layers, actor.layers, strict=True):
            weight.copy_(torch.tensor(saved[0].T))
            bias.copy_(torch.tensor(saved[1][:, None]))
        self._average = self.actor.parameters.clone()
        self.critics = Mlp([inputs + 1, *recipe.hidden, 1], 2, generator, normalize=True)
        self._targets = Mlp([inputs + 1, *recipe.hidden, 1], 2, generator, normalize=True)
        self._targets.parameters.copy_(self.critics.parameters)
        self._log_temperature = self._average.new_full((1,), math.log(recipe.initial_temperature))
        self._temperature_gradient = torch.zeros_like(self._log_temperature)
        self._optimizers = {
            "actor": Adam(self.actor.parameters, self.actor.gradient),
            "critics": Adam(self.critics.parameters, self.critics.gradient),
            "temperature": Adam(self._log_temperature, self._temperature_gradient),
        }
        self._critic_error = self._average.new_zeros(1)

    @property
    def updates(self) -> int:
        return int(self._optimizers["critics"].steps)

    def curves(self) -> dict[str, float]:
        """Figures that show how learning is going."""
        return {
            "sac/critic_loss": float(self._critic_error.square().mean()),
            "sac/temperature": math.exp(self._log_temperature),
            "sac/updates": self.updates,
        }

    @torch.inference_mode()
    def update(self, batch: Batch, rate: float, critics_only: bool = False) -> None:
        """One step of learning, at learning rate `rate`."""
        temperature = self._log_temperature.exp()
        self._update_critics(batch, temperature, rate)
        if not critics_only:
            self._update_actor(batch, temperature, rate * self.recipe.actor_rate_factor)

    def _act(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Sample actions. Returns them, their log density, the mean, raw log σ and σ·noise."""
        mean, raw_log_std = self.actor.forward(observations)[0].split(1)
        log_std = raw_log_std.clamp(*LOG_STD_RANGE)
        noise = torch.empty_like(mean).normal_(generator=self._generator)
        offset = log_std.exp().mul_(noise)
        action = (mean + offset).tanh_()
        squash = (1 + 1e-6 - action * action).log_()
        surprise = squash.add_(log_std).addcmul_(noise, noise, value=0.5).add_(_LOG_SQRT_2PI)
        return action, surprise.neg_(), mean, raw_log_std, offset

    def _update_critics(self, batch: Batch, temperature: Tensor, rate: float) -> None:
        """Minimise half the mean of (Q - target)²."""
        action, log_density, *_ = self._act(batch.later)
        value = self._targets.forward(torch.cat((batch.later, action))).amin(0)
        value.addcmul_(log_density, temperature, value=-1)
        target = torch.addcmul(batch.total, batch.discount, value)
        self._critic_error = self.critics.forward(batch.state_action).sub_(target)
        self.critics.backward(self._critic_error / target.shape[1])
        self._optimizers["critics"].step(rate)
        self._targets.parameters.lerp_(self.critics.parameters, self.recipe.target_rate)

    def _update_actor(self, batch: Batch, temperature: Tensor, rate: float) -> None:
        """Minimise the mean of T·log π - Q + smoothness·(tanh mean - previous action)².

        Q is the mean of the two critics.
        """
        observations = batch.state_action[:-1]
        action, log_density, mean, raw_log_std, offset = self._act(observations)
        values = self.critics.forward(torch.cat((observations, action)))
        value_slope = self.critics.last_input_slope(torch.full_like(values, 0.5))
        sample_slope = 2 * temperature * action - (1 - action * action) * value_slope
        best = mean.tanh()
        smoothness: float | Tensor = self.recipe.smoothness
        if self.recipe.upright_smoothness:
            is_upright = observations[NEWEST["cos_theta"]] > _UPRIGHT_COS_THETA
            smoothness += self.recipe.upright_smoothness * is_upright
        jump_slope = 2 * smoothness * (best - batch.previous_action) * (1 - best * best)
        log_std_slope = sample_slope * offset - temperature
        # Beyond its range, log σ may only be pulled back.
        outside = raw_log_std - raw_log_std.clamp(*LOG_STD_RANGE)
        log_std_slope.masked_fill_(outside * log_std_slope < 0, 0.0)
        slope = torch.cat((sample_slope + jump_slope, log_std_slope))
        self.actor.backward(slope[None] / slope.shape[1])
        self._optimizers["actor"].step(rate)
        self._average.lerp_(self.actor.parameters, self.recipe.average_rate)

        self._temperature_gradient.copy_(-self.recipe.target_entropy - log_density.mean())
        self._optimizers["temperature"].step(rate)

    def current_actor(self) -> Actor:
        """The actor as it is now, which is the one to explore with."""
        return self._export(self.actor.parameters)

    def averaged_actor(self) -> Actor:
        """Its moving average, which is calmer, and the one to deploy."""
        return self._export(self._average)

    def _export(self, parameters: Tensor) -> Actor:
        layers = tuple(
            (weight[0].T.numpy().copy(), bias[0, :, 0].numpy().copy())
            for weight, bias in self.actor.split(parameters.cpu())
        )
        return dataclasses.replace(self._template, layers=layers)

    def policy_tensors(self) -> dict[str, Array]:
        """What a saved policy holds: the averaged actor, and what fine-tuning starts from."""
        return self.averaged_actor().to_tensors() | _to_arrays(self._critic_state())

    def load_critics(self, tensors: Mapping[str, Array]) -> bool:
        """Take the critics of a saved policy. False if it has none."""
        if "critics" not in tensors:
            return False
        _restore(self._critic_state(), tensors)
        self._targets.parameters.copy_(self.critics.parameters)
        return True

    def state(self) -> dict[str, Array]:
        """All that is needed to go on exactly here."""
        return _to_arrays(self._whole_state())

    def restore(self, state: Mapping[str, Array]) -> None:
        """The inverse of `state`."""
        _restore(self._whole_state(), state)

    def _critic_state(self) -> dict[str, Tensor]:
        return {"critics": self.critics.parameters, "log_temperature": self._log_temperature}

    def _whole_state(self) -> dict[str, Tensor]:
        state = self._critic_state() | {
            "current_actor": self.actor.parameters,
            "averaged_actor": self._average,
            "targets": self._targets.parameters,
        }
        for name, adam in self._optimizers.items():
            state |= {
                f"adam.{name}.{key}": getattr(adam, key) for key in ("mean", "square", "steps")
            }
        return state


def _to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def _restore(tensors: Mapping[str, Tensor], saved: Mapping[str, Array]) -> None:
    for name, tensor in tensors.items():
        array = saved.get(name)
        if array is None or array.shape != tensor.shape or not np.isfinite(array).all():
            raise UserError(f"the saved tensor {name} is missing, misshapen or not finite")
        tensor.copy_(torch.tensor(array))
