"""All of `furuta train` over ten seeds, each in turn with the first release, and its policies."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import TRAINED_HEADER, print_table, train
from furuta_ros import api
from furuta_ros.contract import RigParams
from furuta_ros.resources import available_cores
from furuta_ros.sim.physics import Physics

RELEASE, SEEDS = "709c181", range(10)
DELAYS_MS, DELAY_EPISODES = (0, 10, 20, 30), 128


def released_s(source: Path, out: Path, seed: int) -> float:
    """The time that the first release takes for the same command."""
    command = [sys.executable, "-P", "-m", "furuta_ros.cli", "train", "--seed", str(seed)]
    started_s, environment = time.monotonic(), os.environ | {"PYTHONPATH": str(source)}
    subprocess.run([*command, "--out", out], env=environment, check=True, capture_output=True)
    return time.monotonic() - started_s


def margins(run: Path) -> list[float]:
    """The success rate at each fixed delay, and the arm's offset at the sensor's largest bias."""
    exact = RigParams.parse({"delay_below_s": 0, "delay_above_s": 0})
    delayed = [exact.replace(delay_s=ms / 1000) for ms in DELAYS_MS]
    biased = [RigParams.parse({"sensor_bias_rad": b, "bias_spread_rad": 0}) for b in (-0.05, 0.05)]
    rates = [api.evaluate(run, rig=r, episodes=DELAY_EPISODES).scores.success_rate for r in delayed]
    offsets = [api.evaluate(run, rig=rig, episodes=24).scores.arm_offset_rad for rig in biased]
    return [*rates, max(offsets)]


def main() -> None:
    Physics.cores = available_cores()
    with tempfile.TemporaryDirectory() as name:
        folder, rows, before_s = Path(name), [], []
        archive = subprocess.run(["git", "archive", RELEASE], capture_output=True, check=True)
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        for seed in SEEDS:
            rows.append([seed, *train(folder / f"now-{seed}", seed)])
            before_s.append(released_s(folder, folder / f"before-{seed}", seed))
            rows[-1] += [*margins(folder / f"now-{seed}"), round(before_s[-1])]
            print(*rows[-1], flush=True)
    delays = (f"at {ms} ms" for ms in DELAYS_MS)
    print_table(("seed", "s", *TRAINED_HEADER, *delays, "offset (rad)", f"{RELEASE} (s)"), rows)
    now_s, then_s = statistics.median(row[1] for row in rows), statistics.median(before_s)
    print(f"Medians: {now_s:.1f} s now and {then_s:.1f} s then, a ratio of {then_s / now_s:.2f}")
