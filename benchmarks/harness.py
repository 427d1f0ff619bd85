"""What the benchmarks share."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.settings import DEFAULT_PRESET, read_config
from furuta_ros.graph.network import dds_environment

FURUTA = [sys.executable, "-P", "-m", "furuta_ros.cli"]
ENVIRONMENT = {"ROS_DOMAIN_ID": "33", **os.environ} | dds_environment(network=False)
TRAINED_HEADER = ("CPU s", "success", "up (s)", "chatter", "arm (rad)")
TARGET_SUCCESS = 0.95


def default_contract() -> Contract:
    """The contract that `furuta train` takes unasked."""
    return Contract.parse(read_config(DEFAULT_PRESET))


def furuta(*words: object) -> str:
    """Run a `furuta` command. Returns its standard output."""
    command = [*FURUTA, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


def evaluate(*words: object) -> dict[str, Any]:
    """The scores that `furuta eval` gives."""
    scores: dict[str, Any] = json.loads(furuta("eval", *words, "--json"))
    return scores


def train(out: Path, seed: int, *words: str) -> tuple[object, ...]:
    """The seconds that all of `furuta train` takes, and then what `TRAINED_HEADER` names."""
    before = os.times()
    furuta("train", "--out", out, "--seed", seed, *words)
    *_, user_s, system_s, wall_s = (
        now - then for now, then in zip(os.times(), before, strict=True)
    )
    scores = evaluate(out)
    keys = ("success_rate", "time_to_upright_s", "mean_abs_action_change", "arm_offset_rad")
    return round(wall_s, 1), round(user_s + system_s), *(scores[key] for key in keys)


def write_rig(folder: Path, **keys: float) -> Path:
    """A new rig file in `folder`."""
    path = folder / f"rig-{len(list(folder.iterdir()))}.yaml"
    path.write_text(RigParams.parse(keys).to_yaml())
    return path


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row as soon as it is known."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
