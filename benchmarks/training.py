"""Wall time to a success rate of 0.95: ours against Stable-Baselines3 and SBX, both tuned."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.contender import PRESET
from benchmarks.harness import TARGET_SUCCESS, print_table
from furuta_ros.contract.observation import observation_fields
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.scores import Scores
from furuta_ros.contract.settings import Contract, read_config
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.tensor_file import read_tensors
from furuta_ros.resources import available_cores
from furuta_ros.sim.evaluation import evaluate
from furuta_ros.sim.physics import Physics

EPISODES, SCREEN_EPISODES = 128, 8
LEARNERS, SEEDS = ("furuta", "sb3", "sbx"), range(100, 105)  # The search never met these seeds.
CAPS_S = (30.0, 120.0, 900.0)  # A peer that has not arrived is run again, for longer.


class Result(NamedTuple):
    time_s: float
    """When it first reached the target or, if it never did, for how long it ran."""
    arrived: bool
    final: Scores
    steps_per_s: float
    updates_per_s: float
    peak_mib: float


def race(name: str, seed: int, cap_s: float) -> Result:
    contract = Contract.parse(read_config(PRESET))
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "benchmarks.contender",
            name,
            folder,
            str(seed),
            str(cap_s),
        ]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        log = report["snapshots"]

        def score(index: int, episodes: int) -> Scores:
            tensors = read_tensors(Path(folder) / f"{index}.safetensors", 64)
            actor = Actor.from_tensors(tensors, len(observation_fields(contract)))
            return evaluate(actor, contract, RigParams(), episodes, seed=episodes)

        def is_good(index: int) -> bool:
            # A short screen saves time. A policy at the target fails it once in 170 times.
            passes = log[index]["updates"] and score(index, SCREEN_EPISODES).success_rate >= 0.75
            return bool(passes and score(index, EPISODES).success_rate >= TARGET_SUCCESS)

        arrival = next((log[index] for index in range(len(log)) if is_good(index)), None)
        last, final = log[-1], score(len(log) - 1, EPISODES)
    rates = (last["steps"] / last["time_s"], last["updates"] / last["time_s"])
    return Result((arrival or last)["time_s"], bool(arrival), final, *rates, report["peak_mib"])


def until_arrival(name: str, seed: int) -> Result:
    for cap_s in CAPS_S:
        if (result := race(name, seed, cap_s)).arrived:
            break
    print(f"{name}, seed {seed}: {'' if result.arrived else '>'}{result.time_s:.1f} s", flush=True)
    return result


def main() -> None:
    Physics.cores = available_cores()
    runs = [[until_arrival(name, seed) for name in LEARNERS] for seed in SEEDS]
    rows, ours_s = [], statistics.median(results[0].time_s for results in runs)
    for name, results in zip(LEARNERS, zip(*runs, strict=True), strict=True):
        middle = sorted(results, key=lambda r: (not r.arrived, r.time_s))[len(results) // 2]
        times = ", ".join(f"{'' if r.arrived else '>'}{r.time_s:.1f}" for r in results)
        chatter = statistics.median(r.final.mean_abs_action_change or 0 for r in results)
        ratio = f"{middle.time_s / ours_s:.1f}"
        rows.append((name, times, f"{middle.time_s:.1f}", ratio, chatter, *map(round, middle[3:])))
    header = "learner,s to 0.95,median,× ours,final chatter,steps/s,updates/s,peak MiB"
    print_table(header.split(","), rows)
