"""The adaptive policy beside `robust`: which rigs each holds, and what one call costs."""

import math
import statistics
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import print_table
from furuta_ros.contract import RigParams, read_rig
from furuta_ros.contract.scores import summarize
from furuta_ros.policy import load
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.evaluation import run_episodes
from furuta_ros.sim.population import POPULATIONS

NAMES = ("adaptive", "robust")
EPISODES = 128
PUBLISHED = ("steval-edukit01", "piyushiitk24", "qube-servo-2", "qube-servo-3", "srv02", "armandpl")


def cases() -> Iterator[tuple[str, list[RigParams], float]]:
    """Each case's name, its rigs, and the seconds of an episode."""
    for name, population in POPULATIONS.items():
        yield f"population {name}", population.draw_many(500, 0), 12
    yield "stock", [RigParams()] * 256, 8
    yield "5% of ticks missed, 60 s", [RigParams(missed_tick_share=0.05)] * 32, 60
    phases = np.linspace(-math.pi, math.pi, EPISODES).tolist()
    bent = [RigParams(magnet_bend_rad=math.radians(4), magnet_phase_rad=each) for each in phases]
    yield "magnet bent by 4°", bent, 12
    yield "stiff bearing", [RigParams(viscous_friction_nm_s=6e-5)] * EPISODES, 12
    for name in PUBLISHED:
        yield name, [read_rig(name)] * EPISODES, 12


def score_rows() -> Iterator[tuple[object, ...]]:
    for case, rigs, duration_s in cases():
        ours, peer = (
            summarize(run_episodes(p, p.contract.replace(episode_length_s=duration_s), rigs, 0))
            for p in map(load, NAMES)
        )
        rest = (ours.time_to_upright_s, ours.mean_abs_action_change, ours.arm_offset_rad)
        yield case, ours.held_rate, ours.success_rate, *rest, peer.held_rate, peer.arm_offset_rad


def push_rows() -> Iterator[tuple[object, ...]]:
    policy, rigs = load("adaptive"), POPULATIONS["wide"].draw_many(256, 0)
    contract = policy.contract.replace(episode_length_s=18)
    for push_rad_s in (5, 15):
        episodes = run_episodes(policy, contract, rigs, 0, push_rad_s)
        # About half go round once and are caught, and the rest swing up anew. The median would
        # leap between the two.
        times_s = [each.recovery_time_s for each in episodes if each.recovery_time_s is not None]
        quantiles_s = np.quantile(times_s, (0.25, 0.75, 0.9), method="lower")
        yield push_rad_s, summarize(episodes).held_rate, *quantiles_s.tolist()


def cost_row() -> tuple[float, ...]:
    """Milliseconds a call for one rig, over ten episodes of 8 s that each policy sees in turn."""
    policies = [load(name) for name in NAMES]
    batch = TwinBatch(policies[0].contract, RigParams(), 1, np.random.default_rng(0))
    episode, times_ms = [], [[], []]
    for _ in range(batch.contract.episode_steps):
        episode.append(batch.observation)
        batch.step(policies[0](batch.observation))
    for _ in range(10):
        for policy, own_ms in zip(policies, times_ms, strict=True):
            policy.reset()
            for observation in episode:
                start_s = time.perf_counter()
                policy(observation)
                own_ms.append(1e3 * (time.perf_counter() - start_s))
    ours, peer = map(statistics.median, times_ms)
    return ours, statistics.fmean(times_ms[0]), peer, ours / peer


def main() -> None:
    print_table(("median (ms)", "mean (ms)", "robust's median (ms)", "× robust"), [cost_row()])
    ours = ("held", "success", "up (s)", "chatter", "arm (rad)")
    print_table(("rigs", *ours, "robust: held", "arm (rad)"), score_rows())
    print_table(("push (rad/s)", "held", "25% stand after (s)", "75%", "90%"), push_rows())
