"""One learner, in a process of its own, saving timed snapshots of its policy.

The clock starts before the imports. Snapshots are scored afterwards, outside anybody's time.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

STARTED_S = time.monotonic()
PRESET = "robust"
Snapshot = Callable[[Callable[[], dict[str, Any]], int, int], bool]


def ours(folder: Path, seed: int, snapshot: Snapshot) -> None:
    from furuta_ros.contract.rig_file import RigParams
    from furuta_ros.contract.settings import Contract, read_config
    from furuta_ros.contract.training_settings import TrainingSettings
    from furuta_ros.learning.training.run import TrainingRun
    from furuta_ros.learning.training.task import TrainingTask
    from furuta_ros.policy.saved import read_policy_tensors

    contract = Contract.parse(read_config(PRESET))
    task = TrainingTask(contract, RigParams(), TrainingSettings(seed=seed))
    with closing(TrainingRun(folder / "run", task)) as run:
        for progress in run.rounds():
            snapshot(run.trainer.sac.policy_tensors, progress.position.steps, progress.updates)
    snapshot(
        lambda: read_policy_tensors(folder / "run"), progress.position.steps, -progress.updates
    )


def peer(name: str, seed: int, snapshot: Snapshot) -> None:
    from benchmarks.harness import default_contract
    from benchmarks.peers.models import actor_of, build, winner

    model = build(name, winner(name), default_contract(), seed)

    def on_step(*_: object) -> bool:
        return snapshot(lambda: actor_of(model).to_tensors(), model.num_timesteps, model._n_updates)

    model.learn(10**9, callback=on_step)


def peak_mib() -> float:
    """The most memory that this process and each of its children have held, summed.

    `getrusage` will not do, since it also charges a process with what its parent held.
    """
    own = os.getpid()
    children = Path(f"/proc/{own}/task/{own}/children").read_text().split()
    statuses = "".join(Path(f"/proc/{each}/status").read_text() for each in (own, *children))
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) / 1024


def main(name: str, folder: Path, seed: int, cap_s: float) -> None:
    from furuta_ros.policy.tensor_file import write_tensors

    log: list[dict[str, float]] = []
    peaks_mib: list[float] = []

    def snapshot(tensors: Callable[[], dict[str, Any]], steps: int, updates: int) -> bool:
        """Save one whenever the time has grown by a tenth. Negative `updates` force one."""
        now_s = time.monotonic() - STARTED_S
        if not log or now_s > min(1.1 * log[-1]["time_s"], cap_s) or updates < 0:
            write_tensors(folder / f"{len(log)}.safetensors", tensors())
            log.append({"time_s": now_s, "steps": steps, "updates": abs(updates)})
            peaks_mib.append(peak_mib())
        return now_s < cap_s

    if name == "furuta":
        ours(folder, seed, snapshot)
    else:
        peer(name, seed, snapshot)
    print(json.dumps({"snapshots": log, "peak_mib": max(peaks_mib)}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
