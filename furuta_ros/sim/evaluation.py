"""Scoring a policy in the twin: on one rig, or as one of the rig's parameters moves."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Sample, Scores
from furuta_ros.contract.frame import is_upright
from furuta_ros.contract.scores import FALLEN_RAD, EpisodeStats, summarize
from furuta_ros.policy import Aimed, Policy
from furuta_ros.policy.arm_target import Reference, Target
from furuta_ros.policy.handover import STEADY_S
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.randomization import fixed_delay, stretched
from furuta_ros.sim.twin import UPRIGHT_STARTS

_Controller = Callable[[Array], Array]
_BATCH_SIZE = 256
_KEPT = ("time", "arm", "pendulum", "arm_speed", "pendulum_speed", "action", "arm_target")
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


class Episodes(NamedTuple):
    """How each episode goes."""

    push_rad_s: float = 0.0
    """Halfway through, this is added to the pendulum's speed."""
    start: str = "hanging"
    """As `Setup.start`. With any other, a fall ends the episode."""
    target: Target = 0.0
    is_coarse: bool = False
    """The physics steps by 2 ms, as in practice."""


def run_episodes(
    policy: _Controller,
    contract: Contract,
    rigs: Sequence[RigParams],
    seed: int,
    push_rad_s: float = 0.0,
    kept: list[dict[str, Array]] | None = None,
    **options: Any,
) -> list[EpisodeStats]:
    """One episode on each rig. `options` are the fields of `Episodes`. `kept` gets the samples."""
    rng, how = np.random.default_rng(seed), Episodes(push_rad_s, **options)
    aimed = Aimed(Policy(contract, policy), how.target)
    episode_stats: list[EpisodeStats] = []
    while group := rigs[len(episode_stats) :][:_BATCH_SIZE]:
        batch = TwinBatch(contract, group[0], len(group), rng)
        are_alike = all(rig is group[0] for rig in group)
        for row, rig in enumerate(() if are_alike else group):
            batch.twin.change_rig(row, rig)
        if (states := batch.twin.first_states(how.start)) is not None or not are_alike:
            batch.reset(np.ones(len(group), dtype=bool), states)
        if how.is_coarse:
            batch.twin.coarsen()
        aimed.reset()
        episode_stats += _run(aimed, batch, how, kept)
    return episode_stats


def _run(
    policy: Aimed, batch: TwinBatch, how: Episodes, kept: list[dict[str, Array]] | None
) -> list[EpisodeStats]:
    episode_stats = [EpisodeStats(rig.hard_stop_rad) for rig in batch.twin.rigs]
    steps, running = batch.contract.episode_steps, np.ones(batch.count, dtype=bool)
    terminated, dropped, (returns, upright_s) = ~running, ~running, np.zeros((2, batch.count))
    may_fall = np.full(batch.count, how.start in UPRIGHT_STARTS)
    chunk: list[tuple[Array, ...]] = []
    tables: list[Array] = []
    for step in range(steps + 1):
        sample, action, counted = batch.sample, np.full(batch.count, np.nan), running
        if how.start != "hanging":
            upright_s = (upright_s + 1 / batch.contract.control_freq_hz) * is_upright(sample.theta)
            may_fall |= upright_s > STEADY_S
            dropped = dropped | (running & may_fall & (np.abs(sample.theta) > FALLEN_RAD))
        running = running & ~terminated & ~dropped
        if step == steps // 2:  # To the left and to the right in turn.
            batch.twin.physics.state[:, 3] += how.push_rad_s * (-1) ** np.arange(batch.count)
        if step < steps:
            transitions = batch.step(policy(batch.observation))
            action = np.where(running, transitions.action, np.nan)
            terminated, returns = transitions.terminated, returns + transitions.reward * running
        chunk.append((*sample, action, policy.mark.recorded(how.target, batch.count), counted))
        if len(chunk) == _CHUNK_STEPS or step == steps:
            table: Array = np.array(chunk).T
            for stats, rows in zip(episode_stats, table, strict=True):
                *columns, actions, targets_rad, _ = rows[:, rows[-1] > 0]
                stats.add(
                    Sample(*columns), actions, targets_rad * isinstance(how.target, Reference)
                )
            tables += [] if kept is None else [table]
            chunk.clear()
    for row, stats in enumerate(episode_stats):
        stats.total_reward, stats.was_dropped = float(returns[row]), bool(dropped[row])
        if kept is not None:
            rows = np.hstack([table[row] for table in tables])
            kept.append(dict(zip(_KEPT, rows[:-1, rows[-1] > 0], strict=True)))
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
