"""Optimisers, which turn a gradient into a step of the weights."""

import math

import torch
from torch import Tensor

from furuta_ros.learning.sac.networks import Mlp

_SAMPLE_INTERVAL, _TURN_INTERVAL = 5, 50  # In steps.


class Adam:
    """Adam on one vector. Merely importing `torch.optim`'s takes over a second."""

    square_rate = 0.001
    """The share by which the mean of the squared gradient moves in a step."""

    def __init__(self, parameters: Tensor, gradient: Tensor) -> None:
        self._parameters, self._gradient = parameters, gradient
        self.mean, self.square = torch.zeros_like(gradient), torch.zeros_like(gradient)
        self.steps = torch.zeros(1, dtype=torch.int64)
        self._count, self._floor = self.steps.numpy(), gradient.new_tensor(1e-8)

    def step(self, rate: float) -> None:
        self._count += 1  # A view of `steps`, and quicker to reach.
        steps = self._count.item()
        self.mean.lerp_(self._gradient, 0.1)
        self.square.lerp_(self._gradient.square(), self.square_rate)
        unbiased_rate = rate * math.sqrt(1 - (1 - self.square_rate) ** steps) / (1 - 0.9**steps)
        size = self.square.sqrt().add_(self._floor)
        self._parameters.addcdiv_(self.mean, size, value=-unbiased_rate)

    def axes(self) -> dict[str, Tensor]:
        """The axes along which `mean` and `square` are taken. Adam has none of its own."""
        return {}


class _Axes:
    """The principal axes (E, n, n) of a stream of vectors, as columns."""

    def __init__(self, like: Tensor, size: int) -> None:
        self.spread = like.new_zeros((len(like), size, size))
        self.columns = self.spread + torch.eye(size, device=like.device)
        self.rows = self.columns.mT

    def note(self, vectors: Tensor, share: float) -> None:
        """Move the mean outer product towards that of `vectors` (E, n, B)."""
        self.spread.baddbmm_(vectors, vectors.mT, beta=1 - share, alpha=share)

    def turn(self) -> None:
        """Follow what has been noted. A network that has diverged is reported elsewhere."""
        spread = self.spread.cpu().double().nan_to_num(0, 0, 0)
        self.columns.copy_(torch.linalg.eigh(spread).eigenvectors)


class Soap(Adam):
    """Adam along the principal axes of each layer's inputs and slopes (Vyas et al., 2024).

    Adam gives each weight a step size of its own, which helps little when inputs move together, as
    the frames of an observation do. Along the principal axes they move independently.
    """

    square_rate = 0.05  # The axes turn, so old gradients say little.

    def __init__(self, mlp: Mlp) -> None:
        super().__init__(torch.zeros_like(mlp.parameters), torch.zeros_like(mlp.gradient))
        self._mlp = mlp
        self._axes = [(_Axes(w, w.shape[1]), _Axes(w, w.shape[2])) for w, _ in mlp.layers]
        self._slopes, self._changes, self._means = (
            [weight for weight, _ in mlp.split(vector)]
            for vector in (self._gradient, self._parameters, self.mean)
        )

    def step(self, rate: float) -> None:
        self._gradient.copy_(self._mlp.gradient)
        if self._count.item() % _SAMPLE_INTERVAL == 0:
            layers = zip(self._axes, self._slopes, self._mlp.inputs, strict=True)
            for (left, right), slope, inputs in layers:
                left.note(slope, 0.05)
                right.note(inputs, 0.1)
        if self._count.item() % _TURN_INTERVAL == 0:
            self._out_of_axes(self._means)
            for left, right in self._axes:
                left.turn()
                right.turn()
            self._into_axes(self._means)
        self._into_axes(self._slopes)
        self._parameters.zero_()  # Adam steps from zero, so what it leaves is the change.
        super().step(rate)
        self._out_of_axes(self._changes)
        self._mlp.parameters.add_(self._parameters)

    def axes(self) -> dict[str, Tensor]:
        return {
            f"{layer}.{side}.{name}": getattr(axes, name)
            for layer, pair in enumerate(self._axes)
            for side, axes in zip(("left", "right"), pair, strict=True)
            for name in ("spread", "columns")
        }

    def _into_axes(self, matrices: list[Tensor]) -> None:
        for matrix, (left, right) in zip(matrices, self._axes, strict=True):
            torch.bmm(left.rows, torch.bmm(matrix, right.columns), out=matrix)

    def _out_of_axes(self, matrices: list[Tensor]) -> None:
        for matrix, (left, right) in zip(matrices, self._axes, strict=True):
            torch.bmm(left.columns, torch.bmm(matrix, right.rows), out=matrix)
