"""Inputs that ignore the rig, for identifying it. They are the policies `step` and `chirp`."""

import math

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.policy.controller import Controller, Gain


class Step(Controller):
    """No action for a second, and then a constant one."""

    size = Gain(0.05, -1, 1, "The action's size.")
    duration_s = Gain(0.3, 0, 3600, "How long it lasts.")

    def __init__(self, contract: Contract) -> None:
        self._period_s, self._ticks = 1 / contract.control_freq_hz, 0

    def __call__(self, observations: Array) -> Array:
        time_s, self._ticks = self._ticks * self._period_s - 1, self._ticks + 1
        action = self.size * self._shape(time_s) if 0 <= time_s < self.duration_s - 1e-9 else 0.0
        return np.full((len(observations), 1), action, np.float32)

    def reset(self, ended: Array | None = None) -> None:
        self._ticks = 0

    def _shape(self, time_s: float) -> float:
        return 1.0


class Chirp(Step):
    """No action for a second, and then a cosine whose frequency rises steadily."""

    duration_s = Gain(15, 0.1, 3600, "How long it lasts.")
    start_hz = Gain(0.5, 0.01, 50, "The frequency at its start.")
    end_hz = Gain(5, 0.01, 50, "The frequency at its end.")

    def _shape(self, time_s: float) -> float:
        mean_hz = self.start_hz + (self.end_hz - self.start_hz) * time_s / self.duration_s / 2
        return math.cos(math.tau * mean_hz * time_s)


OPEN_LOOP = {"step": Step, "chirp": Chirp}
