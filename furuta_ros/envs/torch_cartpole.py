"""The cart-pole on torch's tensors. Nothing else in this package needs torch."""

from typing import NamedTuple

import torch

from furuta_ros.envs.cartpole import CartPole


class Step(NamedTuple):
    """What `CartPoleEnv.step` returns."""

    observation: torch.Tensor
    reward: float
    done: bool


class CartPoleEnv(CartPole):
    """A cart-pole. Observations are tensors (1, 4) of x, ẋ, θ and θ̇; `state` is float64."""

    observation_dim, action_dim, is_discrete = 4, 2, True

    def __init__(
        self, max_steps: int = 200, seed: int = 42, device: str | torch.device = "cpu"
    ) -> None:
        super().__init__(max_steps, seed)
        self.device = torch.device(device)

    def reset(self, initial_state: torch.Tensor | None = None) -> torch.Tensor:
        """Start from a random state near upright, or from a copy of `initial_state` (1, 4)."""
        self.start(None if initial_state is None else _row(initial_state, "initial_state", 4))
        return self._observation()

    def step(self, action: torch.Tensor) -> Step:
        """Push left for an `action` (1, 1) of 0, and right for 1."""
        self.push(*_row(action, "action", 1))
        return Step(self._observation(), 1.0, self.has_failed or self.step_count >= self.max_steps)

    def _observation(self) -> torch.Tensor:
        return torch.tensor([self.state], dtype=torch.float32, device=self.device)


def _row(tensor: torch.Tensor, name: str, width: int) -> tuple[float, ...]:
    shape = getattr(tensor, "shape", None)
    if shape != (1, width):
        raise ValueError(f"{name} must be a tensor of shape (1, {width}), not {shape or tensor!r}")
    return tuple(map(float, tensor.tolist()[0]))
