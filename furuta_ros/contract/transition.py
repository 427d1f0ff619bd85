"""Transitions: what an action and the next sample come to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from furuta_ros.contract.frame import HARD_STOP_RAD, Array, Sample, at_hard_stop
from furuta_ros.contract.observation import FrameStack
from furuta_ros.contract.reward import reward_terms, total
from furuta_ros.contract.settings import Contract


class Transitions(NamedTuple):
    """N transitions. Observations are (N, D), the rest (N,).

    After `terminated` the future is worth nothing. After `truncated` it still counts.
    """

    observation: Array
    action: Array
    reward: Array
    next_observation: Array
    terminated: Array
    truncated: Array


class TransitionBuilder:
    """The builder of the transitions in the episodes of N rigs."""

    def __init__(self, contract: Contract, count: int, stop_rad: float = HARD_STOP_RAD) -> None:
        self._contract, self._stop_rad = contract, stop_rad
        self._frames = FrameStack(contract, count, stop_rad)
        self._steps = np.zeros(count, dtype=np.int64)
        self.reward_terms: dict[str, Array] = {}
        """The parts of the last transitions' rewards, by name."""

    def start(self, rows: Array, sample: Sample) -> Array:
        """Begin an episode on the rigs that the mask `rows` picks. Returns all observations."""
        self._steps[rows] = 0
        return self._frames.reset(rows, sample)

    def advance(
        self, action: Array, sample: Sample, send: Callable[[Array], None] | None = None
    ) -> Transitions:
        """The transitions in which the clipped `action` (N,) led to `sample`.

        `send` gets the new observations first, for a controller that need not wait for the reward.
        """
        before, after = self._frames.observation, self._frames.push(sample, action)
        if send:
            send(after)
        self._steps += 1
        terminated = at_hard_stop(sample.motor_pos, self._stop_rad)
        self.reward_terms = reward_terms(self._contract, sample, action, terminated)
        return Transitions(
            observation=before,
            action=action,
            reward=total(self.reward_terms),
            next_observation=after,
            terminated=terminated,
            truncated=(self._steps >= self._contract.episode_steps) & ~terminated,
        )
