"""An episode's two forms: the transitions that SAC learns from, and the samples that a fit reads.

A transition's step number is that of the sample which it leads to. Gaps show in the numbers.
"""

import numpy as np

from furuta_ros.contract import Array, Contract, Sample, Transitions
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.observation import Observations
from furuta_ros.contract.reward import reward
from furuta_ros.contract.transition import TransitionBuilder
from furuta_ros.recordings.recording import QUANTITIES, Trajectory


def as_trajectory(contract: Contract, steps: Array, data: Transitions) -> Trajectory:
    """The samples in an episode's transitions, as if each tick had been exactly on time."""
    numbers, rows = np.unique(np.concatenate((steps - 1, steps)), return_index=True)
    observations = np.concatenate((data.observation, data.next_observation))[rows]
    actions = np.concatenate((data.action, np.full(len(steps), np.nan)))[rows]
    columns = (*_samples(contract, numbers, observations), actions)
    return Trajectory.of(dict(zip(QUANTITIES, columns, strict=False)))


def as_transitions(
    contract: Contract, episode: Trajectory, stop_rad: float
) -> tuple[Array, Transitions]:
    """The step numbers and transitions of a recorded episode of two samples or more."""
    first, *later = (Sample(*row) for row in np.transpose(episode.samples)[:, :, None])
    builder = TransitionBuilder(contract, 1, stop_rad)
    builder.start(ONLY_ROW, first)
    steps = map(builder.advance, episode.actions[:-1, None], later)
    return np.arange(1, len(later) + 1), joined(list(steps))


def joined(steps: list[Transitions]) -> Transitions:
    """Single transitions as one table, a row each."""
    return Transitions(*map(np.concatenate, zip(*steps, strict=True)))


def with_rewards(contract: Contract, steps: Array, data: Transitions) -> Transitions:
    """The transitions with the rewards that this contract's weights give."""
    after = _samples(contract, steps, data.next_observation)
    return data._replace(reward=reward(contract, after, data.action, data.terminated))


def _samples(contract: Contract, numbers: Array, observations: Array) -> Sample:
    """Where the contract observes no speeds, they are differences between the last two frames."""
    seen = Observations(observations, contract)
    angles = np.array([seen.history("motor_pos"), seen.history("theta") + np.pi])
    if contract.obs_include_velocities:
        speeds = np.array([seen.motor_vel, seen.pendulum_vel])
    else:
        speeds = np.diff(np.unwrap(angles[..., -2:]))[..., 0] * contract.control_freq_hz
    return Sample(numbers / contract.control_freq_hz, *np.unwrap(angles[..., -1]), *speeds)
