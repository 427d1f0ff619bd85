"""What the environments share: their spaces, their options, and what counts as a success."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from furuta_ros.contract import Array, Contract, RigParams, Sample
from furuta_ros.contract.observation import observation_bounds
from furuta_ros.contract.scores import FINAL_WINDOW_S, EpisodeStats
from furuta_ros.errors import UserError, unknown_name


def start_state(options: dict[str, Any] | None, *count: int) -> Array | None:
    """The true state that a reset's options give, for one twin or for `count` of them."""
    if not options or "state" not in options:
        return None
    state = np.asarray(options["state"], dtype=np.float64)
    if state.shape != (*count, 4) or not np.isfinite(state).all():
        each = f" for each of {count[0]} twins" if count else ""
        raise UserError(f"state must be 4 finite numbers (α, φ, α̇, φ̇){each}, not {state}")
    return state


def check_options(options: Mapping[str, Any] | None, known: Sequence[str]) -> dict[str, Any]:
    """The options of `reset`. Raises `UserError` for one that the environment does not have."""
    for name in (options or {}).keys() - set(known):
        raise unknown_name("option of reset", str(name), known or ["none"])
    return dict(options or {})


def spaces_of(contract: Contract, rig: RigParams) -> tuple[Box, Box]:
    """The observation space and the action space."""
    bounds = observation_bounds(contract, rig.hard_stop_rad)
    return Box(-bounds, bounds), Box(-1.0, 1.0, (1,))


class SuccessWatch:
    """The last seconds of N rigs' episodes, which are scored only when one ends."""

    def __init__(self, contract: Contract, rig: RigParams, count: int) -> None:
        self._stop_rad = rig.hard_stop_rad
        ticks = math.ceil(2 * FINAL_WINDOW_S * contract.control_freq_hz)  # Ticks vary in length.
        self._recent: deque[Array] = deque(maxlen=ticks)
        self._lengths = np.zeros(count, dtype=int)

    def restart(self, sample: Sample, rows: Array) -> None:
        """Begin episodes on the rigs that the mask picks, with no tick passing for the others."""
        if self._recent:
            self._recent.pop()
        self._recent.append(np.array(sample))
        self._lengths[rows] = 1

    def add(self, sample: Sample, began: Array | bool, ended: Array) -> Array:
        """Take a tick's samples. Returns the mask of the episodes that end here, as successes."""
        self._recent.append(np.array(sample))
        self._lengths = np.where(began, 1, self._lengths + 1)
        successes = np.zeros(len(self._lengths), dtype=bool)
        for row in np.flatnonzero(ended):
            own = np.array([each[:, row] for each in self._recent])[-self._lengths[row] :]
            successes[row] = EpisodeStats(self._stop_rad).add(Sample(*own.T)).success
        return successes
