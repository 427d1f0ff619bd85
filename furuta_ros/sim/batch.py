"""The contract on N twins at once: the path that training and evaluation take."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from furuta_ros.contract import Array, Contract, RigParams, Transitions
from furuta_ros.contract.action import ActionMapper, clip_action
from furuta_ros.contract.transition import TransitionBuilder
from furuta_ros.sim.twin import Twin


class TwinBatch:
    """N episodes side by side, all started hanging. The caller resets those that end."""

    def __init__(
        self, contract: Contract, rig: RigParams, count: int, rng: np.random.Generator
    ) -> None:
        self.contract, self.count = contract, count
        self.twin = Twin(contract, rig, count, rng)
        self._applied = np.zeros(count)
        self._mapper = ActionMapper(contract, count, rig.soft_limit_rad)
        self._builder = TransitionBuilder(contract, count, rig.hard_stop_rad)
        self.reset(np.ones(count, dtype=bool))

    @property
    def reward_terms(self) -> dict[str, Array]:
        """The parts of the last step's rewards, by name."""
        return self._builder.reward_terms

    def reset(self, rows: Array, states: Array | None = None) -> None:
        """Start the episodes that the mask `rows` picks, hanging or from true `states`."""
        self.sample = self.twin.reset(rows, states)
        self._applied = np.where(rows, 0.0, self._applied)
        self._mapper.reset(rows, self.sample)
        self.observation = self._builder.start(rows, self.sample)

    def step(self, action: ArrayLike) -> Transitions:
        """Answer `observation` with N actions, and run one tick. A missed tick repeats the last."""
        is_missed = self.twin.missed_ticks()
        asked = clip_action(action, self.count)
        self._applied = clipped = np.where(is_missed, self._applied, asked)
        self._mapper.method_of(self.twin.motor)(self._mapper.command(clipped, self.sample))
        self.sample = self.twin.advance()
        transitions = self._builder.advance(clipped, self.sample)
        self.observation = transitions.next_observation
        return transitions


class StaggeredBatch(TwinBatch):
    """Twins that restart by themselves, from the true states (n, 4) that `draw_states(n)` gives.

    First episodes are cut at different times, or all twins would swing up together for ever.
    """

    def begin(self, draw_states: Callable[[int], Array]) -> None:
        self._draw_states = draw_states
        self.reset(np.ones(self.count, dtype=bool), draw_states(self.count))
        self._steps_to_cut = self.twin.rng.integers(1, self.contract.episode_steps, self.count)

    def step(self, action: ArrayLike) -> Transitions:
        step = super().step(action)
        self._steps_to_cut -= 1
        step = step._replace(truncated=step.truncated | (self._steps_to_cut == 0))
        if (ended := step.terminated | step.truncated).any():
            self.reset(ended, self._draw_states(int(ended.sum())))
        return step
