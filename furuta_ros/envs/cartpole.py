"""The cart-pole of Barto, Sutton and Anderson (1983): the known answer for checking the learner."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from furuta_ros.contract import Array

_GRAVITY_M_S2, _CART_KG, _POLE_KG = 9.8, 1.0, 0.1
_HALF_LENGTH_M, _FORCE_N, _STEP_S = 0.5, 10.0, 0.02
_ACTION_TOLERANCE = 1e-4


class CartPole:
    """Its `state` is x, ẋ, θ and θ̇, once it has started."""

    X_THRESHOLD = 2.4
    THETA_THRESHOLD = 0.20943951

    def __init__(self, max_steps: int = 200, seed: int = 42) -> None:
        if max_steps < 1:
            raise ValueError(f"max_steps must be 1 or more, not {max_steps}")
        self.max_steps, self.step_count = max_steps, 0
        self.state: tuple[float, ...] | None = None
        self._random = seed

    @property
    def has_failed(self) -> bool:
        """The cart or the pole is past its threshold."""
        assert self.state
        return abs(self.state[0]) > self.X_THRESHOLD or abs(self.state[2]) > self.THETA_THRESHOLD

    def start(self, state: tuple[float, ...] | None = None) -> None:
        """Start from `state`, or from a random one near upright."""
        self.state, self.step_count = state or tuple(self._draw() for _ in range(4)), 0

    def push(self, value: float) -> None:
        """Push left for a `value` of 0, and right for 1."""
        if self.state is None:
            raise ValueError("call reset() before step()")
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

    def _draw(self) -> float:
        self._random = (1664525 * self._random + 1013904223) % 2**32
        return ((self._random >> 8) % 65536 / 65535 - 0.5) * 0.1


class GymCartPole(gymnasium.Env[Array, np.int64]):
    """`CartPole` behind Gymnasium's interface, registered as `ReferenceCartPole-v0`."""

    def __init__(self, max_steps: int = 200) -> None:
        self._env = CartPole(max_steps)
        self.observation_space = Box(-np.inf, np.inf, (4,))
        self.action_space = Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._env = CartPole(self._env.max_steps, seed)
        self._env.start()
        return np.array(self._env.state, np.float32), {}

    def step(self, action: np.int64 | int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._env.push(float(action))
        out_of_time = self._env.step_count >= self._env.max_steps
        return np.array(self._env.state, np.float32), 1.0, self._env.has_failed, out_of_time, {}
