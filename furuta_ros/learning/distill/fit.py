"""Fitting a small perceptron to a teacher's actions."""

import numpy as np
import torch

from furuta_ros.contract import Array, Contract
from furuta_ros.learning.sac.networks import Mlp, generator_on
from furuta_ros.learning.sac.optimizers import Adam
from furuta_ros.learning.sac.recipe import input_scale

BATCH_SIZE = 256
# Stacked frames are nearly equal, and whitening brings out their differences. Directions with
# less variance than this are mostly noise, and are not amplified further.
VARIANCE_FLOOR = 0.02
# Errors beyond this count linearly. Where the teacher flips between two ways to swing, the
# student should then pick one rather than their mean.
HUBER_ERROR = 0.1


class Fit:
    """A network in floating point whose output, clipped to ±1, is the action."""

    def __init__(self, contract: Contract, width: int, observations: Array, seed: int) -> None:
        """`observations` (N, D) are typical ones."""
        self._generator = generator_on("cpu", seed)
        scale = input_scale(contract)
        variances, axes = np.linalg.eigh(np.cov((observations * scale).T))
        whitening = axes / np.sqrt(variances + VARIANCE_FLOOR) @ axes.T
        self._mean = observations.mean(0)
        self._whitening = (scale[:, None] * whitening).astype(np.float32)
        self._mlp = Mlp([len(scale), width, width, 1], 1, self._generator)
        self._adam = Adam(self._mlp.parameters, self._mlp.gradient)

    def __call__(self, observations: Array) -> Array:
        """Actions (N, 1)."""
        return self._mlp.forward(self._whiten(observations).T)[0].T.clamp(-1, 1).numpy()

    def learn(self, observations: Array, actions: Array, rates: Array) -> None:
        """One update towards `actions` (N, 1) for each learning rate."""
        rows = torch.cat((self._whiten(observations), torch.from_numpy(actions)), dim=1)
        for rate in rates.tolist():
            picks = torch.randint(len(rows), (BATCH_SIZE,), generator=self._generator)
            batch = rows.index_select(0, picks).T
            # The slope passes straight through the clip, so no output gets stuck beyond it.
            error = self._mlp.forward(batch[:-1]).clamp_(-1, 1).sub_(batch[-1])
            self._mlp.backward(error.clamp_(-HUBER_ERROR, HUBER_ERROR))
            self._adam.step(rate)

    def layers(self) -> list[tuple[Array, Array]]:
        """Weights (inputs, outputs) and biases that take plain observations."""
        layers = [(w[0].T.numpy().copy(), b[0, :, 0].numpy().copy()) for w, b in self._mlp.layers]
        weight = self._whitening @ layers[0][0]
        return [(weight, layers[0][1] - self._mean @ weight), *layers[1:]]

    def _whiten(self, observations: Array) -> torch.Tensor:
        return torch.from_numpy(observations - self._mean) @ torch.from_numpy(self._whitening)
