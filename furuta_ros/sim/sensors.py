"""What the rig's step counter and encoders report."""

import math

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.rig_file import magnet_error
from furuta_ros.contract.velocity import FIRMWARE_WINDOW_MS, VelocityFilter
from furuta_ros.sim.model import TIMESTEP_S


class Sensors:
    """Whole steps and whole counts for N rigs, and the speeds that follow from them."""

    def __init__(self, contract: Contract, count: int) -> None:
        self.bias_rad = np.zeros((count, 2))
        """Added to α and φ."""
        self.magnet = np.zeros((count, 2))
        """Each magnet's bend and phase."""
        self._resolution = np.ones((count, 1, 2))
        self._filter = VelocityFilter(count) if contract.velocity_source == "filtered" else None
        self._window_ms = np.arange(FIRMWARE_WINDOW_MS + 1)
        self._recent = np.zeros((count, len(self._window_ms), 2))  # True angles, newest last.

    def equip(self, rows: int | slice, rig: RigParams) -> None:
        """Give some rigs the sensors of this rig file."""
        self.magnet[rows] = rig.magnet_bend_rad, rig.magnet_phase_rad
        self._resolution[rows] = (
            2 * math.pi / np.array([rig.arm_counts, rig.pendulum_counts_per_rev])
        )

    def reset(self, rows: Array, time_s: Array, state: Array) -> Array:
        """Start the rigs that the mask `rows` picks from `state`. Returns their readings."""
        age_s = TIMESTEP_S * self._window_ms[::-1, None]
        self._recent[rows] = state[rows, None, :2] - age_s * state[rows, None, 2:]
        position, speed = self._firmware_reading()
        if self._filter:
            self._filter.reset(rows, time_s, position)
            speed[:] = 0.0
        return np.hstack((position, speed))[rows]

    def read(self, time_s: Array, trace: Array, steps: Array) -> Array:
        """α, φ and their speeds (N, 4), once rig i has gone `steps[i]` ms into `trace`."""
        angles = np.concatenate((self._recent, trace[:, :, :2]), axis=1)
        self._recent = angles[np.arange(len(steps))[:, None], steps[:, None] + self._window_ms]
        position, speed = self._firmware_reading()
        if self._filter:
            speed = self._filter.update(time_s, position)
        return np.concatenate((position, speed), axis=1)

    def _firmware_reading(self) -> tuple[Array, Array]:
        ends = self._recent[:, ::FIRMWARE_WINDOW_MS] + self.bias_rad[:, None]
        if self.magnet[:, 0].any():
            ends[:, :, 1] += magnet_error(ends[:, :, 1], self.magnet[:, :1], self.magnet[:, 1:])
        ends = np.rint(ends / self._resolution) * self._resolution
        return ends[:, 1], (ends[:, 1] - ends[:, 0]) / (FIRMWARE_WINDOW_MS * TIMESTEP_S)
