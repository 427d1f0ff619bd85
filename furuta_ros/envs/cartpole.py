"""The cart-pole of Barto, Sutton and Anderson (1983): the known answer for checking the learner."""

import math
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete

from furuta_ros.contract import Array

_GRAVITY_M_S2, _CART_KG, _POLE_KG = 9.8, 1.0, 0.1
_HALF_LENGTH_M, _FORCE_N, _STEP_S = 0.5, 10.0, 0.02
_ACTION_TOLERANCE = 1e-4


class Step(NamedTuple):
    """What `CartPoleEnv.step` returns."""

    observation: torch.Tensor
    reward: float
    done: bool


class CartPoleEnv:
    """A cart-pole. Observations are tensors (1, 4) of x, ẋ, θ and θ̇; `state` is float64."""

    X_THRESHOLD = 2.4
    THETA_THRESHOLD = 0.20943951
    observation_dim, action_dim, is_discrete = 4, 2, True

    def __init__(
        self, max_steps: int = 200, seed: int = 42, device: str | torch.device = "cpu"
    ) -> None:
        if max_steps < 1:
            raise ValueError(f"max_steps must be 1 or more, not {max_steps}")
        self.max_steps, self.device = max_steps, torch.device(device)
        self.step_count = 0
        self.state: tuple[float, ...] | None = None
        self._random = seed

    @property
    def has_failed(self) -> bool:
        """The cart or the pole is past its threshold."""
        assert self.state
        return abs(self.state[0]) > self.X_THRESHOLD or abs(self.state[2]) > self.THETA_THRESHOLD

    def reset(self, initial_state: torch.Tensor | None = None) -> torch.Tensor:
        """Start from a random state near upright, or from a copy of `initial_state` (1, 4)."""
        if initial_state is None:
            self.state = tuple(self._draw() for _ in range(4))
        else:
            self.state = tuple(map(float, _row(initial_state, "initial_state", 4)))
        self.step_count = 0
        return self._observation()

    def step(self, action: torch.Tensor) -> Step:
        """Push left for an `action` (1, 1) of 0, and right for 1."""
        if self.state is None:
            raise ValueError("call reset() before step()")
        (value,) = _row(action, "action", 1)
        if not (abs(value) <= _ACTION_TOLERANCE or abs(value - 1) <= _ACTION_TOLERANCE):
            raise ValueError(f"action must be 0 (left) or 1 (right), not {value}")
        _, speed, theta, spin = self.state
        sine, cosine, total_kg = math.sin(theta), math.cos(theta), _CART_KG + _POLE_KG
        lever = _POLE_KG * _HALF_LENGTH_M / total_kg
        push = math.copysign(_FORCE_N, value - 0.5) / total_kg + lever * spin**2 * sine
        length = _HALF_LENGTH_M * 4 / 3 - lever * cosine**2
        pole_accel = (_GRAVITY_M_S2 * sine - cosine * push) / length
        rates = (speed, push - lever * pole_accel * cosine, spin, pole_accel)
        self.state = tuple(x + _STEP_S * rate for x, rate in zip(self.state, rates, strict=True))
        self.step_count += 1
        return Step(self._observation(), 1.0, self.has_failed or self.step_count >= self.max_steps)

    def _draw(self) -> float:
        self._random = (1664525 * self._random + 1013904223) % 2**32
        return ((self._random >> 8) % 65536 / 65535 - 0.5) * 0.1

    def _observation(self) -> torch.Tensor:
        return torch.tensor([self.state], dtype=torch.float32, device=self.device)


def _row(tensor: torch.Tensor, name: str, width: int) -> list[float]:
    shape = getattr(tensor, "shape", None)
    if shape != (1, width):
        raise ValueError(f"{name} must be a tensor of shape (1, {width}), not {shape or tensor!r}")
    values: list[float] = tensor.tolist()[0]
    return values


class GymCartPole(gymnasium.Env[Array, np.int64]):
    """`CartPoleEnv` behind Gymnasium's interface, registered as `ReferenceCartPole-v0`."""

    def __init__(self, max_steps: int = 200) -> None:
        self._env = CartPoleEnv(max_steps)
        self.observation_space = Box(-np.inf, np.inf, (4,))
        self.action_space = Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._env = CartPoleEnv(self._env.max_steps, seed)
        return self._env.reset()[0].numpy(), {}

    def step(self, action: np.int64 | int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observation, reward, _ = self._env.step(torch.tensor([[float(action)]]))
        out_of_time = self._env.step_count >= self._env.max_steps
        return observation[0].numpy(), reward, self._env.has_failed, out_of_time, {}
