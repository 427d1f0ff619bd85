"""All of `furuta train` over twenty seeds, and its policies."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.harness import furuta, print_table
from furuta_ros import api
from furuta_ros.contract import RigParams
from furuta_ros.resources import available_cores
from furuta_ros.sim.physics import Physics

SEEDS, EPISODES = range(200, 220), 2048  # No choice in the recipe or its test has met these seeds.


def offset_rad(run: Path) -> float:
    """The arm's offset at the sensor's largest bias, on the worse side."""
    biased = [RigParams.parse({"sensor_bias_rad": b, "bias_spread_rad": 0}) for b in (-0.05, 0.05)]
    return max(api.evaluate(run, rig=rig, episodes=24).scores.arm_offset_rad for rig in biased)


def main() -> None:
    Physics.cores, rows = available_cores(), []
    with tempfile.TemporaryDirectory() as name:
        for seed in SEEDS:
            run, started_s = Path(name) / str(seed), time.monotonic()
            steps = json.loads(furuta("train", "--out", run, "--seed", seed, "--json"))["steps"]
            elapsed_s = time.monotonic() - started_s
            scores = api.evaluate(run, episodes=EPISODES).scores
            calm = scores.time_to_upright_s, scores.mean_abs_action_change, offset_rad(run)
            rows.append([seed, elapsed_s, steps, scores.success_rate, *calm])
            print(*rows[-1], flush=True)
    print_table(("seed", "s", "steps", "success", "up (s)", "chatter", "offset (rad)"), rows)
    print(f"The median time is {statistics.median(row[1] for row in rows):.1f} s")
