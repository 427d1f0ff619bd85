"""Optimisers, which turn a gradient into a step of the weights."""

import math

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.learning.sac.networks import Mlp, turned

_SAMPLE_INTERVAL, _TURN_INTERVAL = 5, 40  # In steps.
# Without it, the averages of an idle unit would decay into subnormal numbers, which are slow.
_TINY = 1e-15


def move_towards(average: Array, value: Array, share: float) -> None:
    """Update a moving average in place."""
    average += share * (value - average)


class Adam:
    """Adam (Kingma and Ba, 2015) on one vector."""

    square_rate = 0.001
    """The share by which the mean of the squared gradient moves in a step."""

    def __init__(self, parameters: Array, gradient: Array) -> None:
        self._parameters, self._gradient = parameters, gradient
        self.mean, self.square = np.zeros_like(gradient), np.zeros_like(gradient)
        self.steps = np.zeros(1, np.int64)

    def step(self, rate: float) -> None:
        self.steps += 1
        steps, gradient = self.steps.item(), self._gradient + _TINY
        move_towards(self.mean, gradient, 0.1)
        move_towards(self.square, gradient * gradient, self.square_rate)
        unbiased_rate = rate * math.sqrt(1 - (1 - self.square_rate) ** steps) / (1 - 0.9**steps)
        self._parameters -= unbiased_rate * self.mean / (np.sqrt(self.square) + 1e-8)

    def axes(self) -> dict[str, Array]:
        """The axes along which `mean` and `square` are taken. Adam has none of its own."""
        return {}


class _Axes:
    """The principal axes (E, n, n) of a stream of vectors, as columns."""

    def __init__(self, copies: int, size: int) -> None:
        self.spread = np.zeros((copies, size, size), np.float32)
        self.columns = self.spread + np.eye(size, dtype=np.float32)
        self.rows = turned(self.columns)

    def note(self, vectors: Array, share: float) -> None:
        """Move the mean outer product towards that of `vectors` (E, n, B)."""
        move_towards(self.spread, vectors @ turned(vectors) + _TINY**2, share)

    def turn(self) -> None:
        """Follow what has been noted. A network that has diverged is reported elsewhere."""
        spread = np.where(np.isfinite(self.spread), self.spread, 0).astype(float)
        self.columns[:] = np.linalg.eigh(spread)[1] + _TINY


class Soap(Adam):
    """Adam along the principal axes of each layer's inputs and slopes (Vyas et al., 2024).

    Adam gives each weight a step size of its own, which helps little when inputs move together, as
    the frames of an observation do. Along the principal axes they move independently.
    """

    square_rate = 0.05  # The axes turn, so old gradients say little.

    def __init__(self, mlp: Mlp) -> None:
        super().__init__(np.zeros_like(mlp.parameters), np.zeros_like(mlp.gradient))
        self._mlp = mlp
        self._axes = [(_Axes(len(w), w.shape[1]), _Axes(len(w), w.shape[2])) for w, _ in mlp.layers]
        self._slopes, self._changes, self._means = (
            [weight for weight, _ in mlp.split(vector)]
            for vector in (self._gradient, self._parameters, self.mean)
        )

    def step(self, rate: float) -> None:
        self._gradient[:] = self._mlp.gradient
        if self.steps.item() % _SAMPLE_INTERVAL == 0:
            layers = zip(self._axes, self._slopes, self._mlp.inputs, strict=True)
            for (left, right), slope, inputs in layers:
                left.note(slope, 0.05)
                right.note(inputs, 0.1)
        if self.steps.item() % _TURN_INTERVAL == 0:
            self._out_of_axes(self._means)
            for left, right in self._axes:
                left.turn()
                right.turn()
            self._into_axes(self._means)
        self._into_axes(self._slopes)
        self._parameters[:] = 0  # Adam steps from zero, so what it leaves is the change.
        super().step(rate)
        self._out_of_axes(self._changes)
        self._mlp.parameters += self._parameters

    def axes(self) -> dict[str, Array]:
        return {
            f"{layer}.{side}.{name}": getattr(axes, name)
            for layer, pair in enumerate(self._axes)
            for side, axes in zip(("left", "right"), pair, strict=True)
            for name in ("spread", "columns")
        }

    def _into_axes(self, matrices: list[Array]) -> None:
        for matrix, (left, right) in zip(matrices, self._axes, strict=True):
            np.matmul(left.rows, matrix @ right.columns, out=matrix)

    def _out_of_axes(self, matrices: list[Array]) -> None:
        for matrix, (left, right) in zip(matrices, self._axes, strict=True):
            np.matmul(left.columns, matrix @ right.rows, out=matrix)
