"""How little of a rig's time `furuta tune` and the learner node need, on simulated rigs."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.harness import ENVIRONMENT, FURUTA, evaluate, furuta, print_table, write_rig
from furuta_ros.analysis.doctor.check import Check
from furuta_ros.contract import RigParams, read_rig
from furuta_ros.policy.setup import Setup
from furuta_ros.recordings.recording import Recording
from furuta_ros.resources import bundled_policy
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan
from furuta_ros.sim.population import NO_SPREADS
from furuta_ros.sim.twin_rig import TwinRig

RIGS: dict[str, dict[str, float]] = {
    "delay": {"delay_s": 0.039},
    "80 mm": {"pendulum_com_m": 0.08},
    "150 mm": {"pendulum_com_m": 0.15, "arm_length_m": 0.12},
    "cable": {"pendulum_com_m": 0.08, "cable_spring_nm_rad": 2e-4},
    "stiff cable": {"pendulum_com_m": 0.08, "cable_spring_nm_rad": 3e-4},
    "unaltered": {},
}
ALTERED = ("delay", "80 mm", "150 mm")
SEEDS = range(5)
Trial = Callable[[Path, Path, int], str]


class Nobody:
    """Stands in for the person who runs `furuta tune`."""

    def tell(self, words: str) -> None:
        pass

    def follow(self, shares: Iterator[float]) -> None:
        for _ in shares:
            pass

    def allow_the_motor(self) -> None:
        pass


class CentredTwin(TwinRig):
    """A twin that is parked as a real rig is, and so starts at its centre."""

    is_real = True

    def begin_reset(self) -> None:
        self.disengage()
        self.place(np.zeros(4))


def success(policy: Path, rig: Path) -> float:
    return float(evaluate(policy, "--rig", rig)["success_rate"])


def learn(out: Path, rig: Path, seed: int, episodes: int, *more: str) -> float:
    """The saved best policy's success rate after so many 6 s episodes of the lock-step graph."""
    arguments = (f"rig:={rig}", f"out:={out}", "learn:=true", "lockstep:=true", "duration:=6")
    own = (f"seed:={seed}", f"episodes:={episodes}", f"namespace:=run{os.getpid()}")
    furuta("launch", "sim", *arguments, *own, *more)
    return success(out, rig)


def tuned(out: Path, rig: Path, seed: int) -> str:
    """`furuta tune` on a twin with noisy sensors. The emulated board cannot have a long delay."""
    from furuta_ros.learning.tuning.folder import TuneFolder
    from furuta_ros.learning.tuning.guide import Guide

    true, rng = read_rig(rig).replace(**NO_SPREADS), np.random.default_rng(seed)

    class OnTwin(Guide):
        def _check(self) -> list[Check]:
            return []

        def _connect(self, setup: Setup, plan: RunPlan) -> nullcontext[LocalRun]:
            twin = CentredTwin(setup.contract, true, rng)
            runner = Runner(twin, setup.contract, setup.rig, plan)
            runner.is_checked = True  # The twin's noise is more than the first move allows for.
            return nullcontext(LocalRun(runner, Recording.of_setup(setup)))

    folder = TuneFolder(out)
    told = RigParams(arm_length_m=true.arm_length_m)  # It asks for that of a long arm.
    OnTwin("", folder, [bundled_policy()], told, Nobody(), seed).run()
    return f"{success(out, rig):.3f} ({folder.progress.rig_time_s:.1f} s)"


def three_episodes(out: Path, rig: Path, seed: int) -> str:
    return f"{learn(out, rig, seed, 3):.3f}"


def ten_episodes(out: Path, rig: Path, seed: int) -> str:
    return f"{learn(out, rig, seed, 10):.3f}"


def ten_episodes_model_free(out: Path, rig: Path, seed: int) -> str:
    return f"{learn(out, rig, seed, 10, 'learner:=model-free'):.3f}"


def five_episodes_from_nothing(out: Path, rig: Path, seed: int) -> str:
    return f"{learn(out, rig, seed, 5, 'policy:=none'):.3f}"


def worst_best_of_thirty(out: Path, rig: Path, seed: int) -> str:
    """The lowest success rate of any policy that was the best at some time."""
    words = (f"out:={out}", "learn:=true", "lockstep:=true", "duration:=6", "episodes:=30")
    command = [*FURUTA, "launch", "sim", *words, f"seed:={seed}", f"namespace:=run{os.getpid()}"]
    bests = set()
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as graph:
        for line in graph.stderr or ():
            if "sac_learner] episode" in line:
                bests.add((out / "policy.safetensors").read_bytes())
    if graph.returncode:
        raise RuntimeError(f"the graph ended with status {graph.returncode}")
    rates = []
    for tensors in bests:
        (out / "policy.safetensors").write_bytes(tensors)
        rates.append(success(out, rig))
    return f"{min(rates):.3f} ({len(bests)} best)"


CASES: list[tuple[Trial, str]] = [
    *product((tuned, three_episodes), ALTERED),
    *product((ten_episodes, ten_episodes_model_free), ("cable", "stiff cable")),
    (five_episodes_from_nothing, "unaltered"),
    (worst_best_of_thirty, "unaltered"),
]


def rows(folder: Path, cases: list[tuple[Trial, str]]) -> Iterator[tuple[object, ...]]:
    rigs = {name: write_rig(folder, **keys) for name, keys in RIGS.items()}
    with ProcessPoolExecutor() as pool:
        before = {name: pool.submit(success, bundled_policy(), rigs[name]) for _, name in cases}
        jobs = {
            (trial.__name__, name): [
                pool.submit(trial, folder / f"{trial.__name__} {name} {seed}", rigs[name], seed)
                for seed in SEEDS
            ]
            for trial, name in cases
        }
        for (way, name), results in jobs.items():
            cells = (each.result() for each in results)
            yield way.replace("_", " "), name, before[name].result(), *cells


def on_the_emulated_board(folder: Path, seed: int) -> tuple[object, ...]:
    """`furuta tune` itself, in real time, and then 10 s of its policy through the graph."""
    rig = write_rig(folder, pendulum_com_m=0.08, reverse_motor=True)
    port, out = folder / f"nano-{seed}", folder / f"real time {seed}"
    command = [*FURUTA, "emulate", "--link", str(port), "--rig", str(rig)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as board:
        try:
            assert board.stdout and board.stdout.readline()
            started_s = time.monotonic()
            result = json.loads(
                furuta("tune", "--port", port, "--out", out, "--seed", seed, "--yes", "--json")
            )
            wall_s = round(time.monotonic() - started_s)
            bag = folder / f"bag-{seed}"
            furuta(
                "launch",
                "real",
                f"port:={port}",
                f"policy:={out}",
                "duration:=10",
                f"record:={bag}",
            )
        finally:
            board.terminate()
    scores = json.loads(furuta("report", bag, "--json"))
    return seed, wall_s, f"{result['rig_time_s']:.1f}", result["trials"], scores["success_rate"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        header = ("way", "rig", "robust", *(f"seed {seed}" for seed in SEEDS))
        print_table(header, rows(Path(name), CASES))
        header = ("seed", "wall time (s)", "rig time (s)", "trials", "success afterwards")
        print_table(header, (on_the_emulated_board(Path(name), seed) for seed in range(3)))
