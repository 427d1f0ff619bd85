"""Scoring a policy in the twin: on one rig, or as one of the rig's parameters moves."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Sample, Scores
from furuta_ros.contract.scores import EpisodeStats, summarize
from furuta_ros.policy import Policy
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.randomization import fixed_delay, stretched

_Controller = Callable[[Array], Array]
_BATCH_SIZE = 256
_CHUNK_STEPS = 500  # Samples are scored this many at a time, so that memory stays flat.
DELAYS_S = np.arange(0, 55, 5) / 1000
BIASES_RAD = np.arange(-5, 6) / 40
LENGTH_FACTORS = (0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.45, 1.6)
POINTS = len(DELAYS_S) + len(BIASES_RAD) + len(LENGTH_FACTORS)


def evaluate(
    policy: _Controller, contract: Contract, rig: RigParams, episodes: int, seed: int
) -> Scores:
    """The scores of `episodes` fresh episodes. One seed always gives the same ones."""
    return summarize(run_episodes(policy, contract, [rig] * episodes, seed))


def run_episodes(
    policy: _Controller,
    contract: Contract,
    rigs: Sequence[RigParams],
    seed: int,
    push_rad_s: float = 0.0,
    is_coarse: bool = False,
) -> list[EpisodeStats]:
    """One episode on each rig. Halfway through, `push_rad_s` is added to each pendulum's speed.

    If it `is_coarse`, the physics steps by 2 ms, as in practice.
    """
    rng, policy = np.random.default_rng(seed), Policy(contract, policy)
    episode_stats: list[EpisodeStats] = []
    while group := rigs[len(episode_stats) :][:_BATCH_SIZE]:
        batch = TwinBatch(contract, group[0], len(group), rng)
        if any(rig is not group[0] for rig in group):
            for row, rig in enumerate(group):
                batch.twin.change_rig(row, rig)
            batch.reset(np.ones(len(group), dtype=bool))
        if is_coarse:
            batch.twin.coarsen()
        policy.reset()
        episode_stats += _run(policy, batch, contract.episode_steps, push_rad_s)
    return episode_stats


def _run(policy: Policy, batch: TwinBatch, steps: int, push_rad_s: float) -> list[EpisodeStats]:
    episode_stats = [EpisodeStats(rig.hard_stop_rad) for rig in batch.twin.rigs]
    running = np.ones(batch.count, dtype=bool)
    terminated, returns = ~running, np.zeros(batch.count)
    chunk: list[tuple[Array, ...]] = []
    for step in range(steps + 1):
        sample, action, counted = batch.sample, np.full(batch.count, np.nan), running
        running = running & ~terminated
        if step == steps // 2:  # To the left and to the right in turn.
            batch.twin.physics.state[:, 3] += push_rad_s * (-1) ** np.arange(batch.count)
        if step < steps:
            transitions = batch.step(policy(batch.observation))
            action = np.where(running, transitions.action, np.nan)
            terminated, returns = transitions.terminated, returns + transitions.reward * running
        chunk.append((*sample, action, counted))
        if len(chunk) == _CHUNK_STEPS or step == steps:
            by_rig = zip(episode_stats, np.array(chunk).T, strict=True)
            for stats, (*columns, actions, kept) in by_rig:
                stats.add(Sample(*(column[kept > 0] for column in columns)), actions[kept > 0])
            chunk.clear()
    for stats, total in zip(episode_stats, returns.tolist(), strict=True):
        stats.total_reward = total
    return episode_stats


class Point(NamedTuple):
    """The success rate with one rig key held at one value."""

    key: str
    value: float
    success_rate: float


def sweep(
    policy: _Controller, contract: Contract, rig: RigParams, episodes: int, seed: int
) -> Iterator[Point]:
    """Vary delay, bias and pendulum length in turn. All else is randomised as `contract` says."""
    changes = list(map(fixed_delay, DELAYS_S.tolist()))
    changes += [{"sensor_bias_rad": b, "bias_spread_rad": 0} for b in BIASES_RAD.tolist()]
    changes += [stretched(rig, rig.pendulum_com_m * factor) for factor in LENGTH_FACTORS]
    for change in changes:
        scores = evaluate(policy, contract, rig.model_copy(update=change), episodes, seed)
        yield Point(*next(iter(change.items())), scores.success_rate)
