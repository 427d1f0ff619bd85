"""From transitions to the rows that SAC learns from."""

from collections import deque

import numpy as np

from furuta_ros.contract import Array, Transitions


def row_width(inputs: int) -> int:
    """A row is: observation, action, later observation, previous action, return, discount."""
    return 2 * inputs + 4


class Returns:
    """n-step returns for N streams of transitions. None reaches past the end of an episode."""

    def __init__(self, steps: int, discount: float) -> None:
        self._steps, self._discount = steps, discount
        self._window: deque[tuple[Transitions, Array]] = deque()
        self._previous_action: Array | None = None

    def push(self, step: Transitions) -> list[Array]:
        """Add the next transition of each stream. Returns the rows (N, W) that are now complete."""
        previous = step.action * 0 if self._previous_action is None else self._previous_action
        self._window.append((step, previous))
        self._previous_action = np.where(step.terminated | step.truncated, 0.0, step.action)
        return [self._pop()] if len(self._window) == self._steps else []

    def flush(self) -> list[Array]:
        """The streams break off here. Returns the remaining rows, with their shorter returns."""
        return [self._pop() for _ in range(len(self._window))]

    def _pop(self) -> Array:
        first, previous = self._window[0]
        total, discount = np.zeros(len(previous)), np.ones(len(previous))
        later, running = first.next_observation, np.ones(len(previous), dtype=bool)
        for step, _ in self._window:
            total += running * discount * step.reward
            discount = np.where(running, discount * self._discount * ~step.terminated, discount)
            later = np.where(running[:, None], step.next_observation, later)
            running &= ~(step.terminated | step.truncated)
        self._window.popleft()
        columns = (first.observation, first.action, later, previous, total, discount)
        return np.column_stack(columns).astype(np.float32)


def episode_rows(steps: Array, data: Transitions, return_steps: int, discount: float) -> Array:
    """The rows (T, W) of one episode's transitions. No return reaches across a missing step."""
    returns, rows = Returns(return_steps, discount), []
    for row, is_after_gap in enumerate(np.diff(steps, prepend=steps[0]) != 1):
        rows += returns.flush() if is_after_gap else []
        rows += returns.push(Transitions(*(column[row : row + 1] for column in data)))
    return np.concatenate(rows + returns.flush())
