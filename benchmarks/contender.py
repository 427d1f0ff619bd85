"""One learner, in a process of its own, saving timed snapshots of its policy.

The clock starts before the imports. Snapshots are scored afterwards, outside anybody's time.
"""

import json
import resource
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
    from furuta_ros.learning.training.trainer import Trainer
    from furuta_ros.policy.saved import read_policy_tensors

    contract = Contract.parse(read_config(PRESET))
    with closing(Trainer(folder / "run", contract, RigParams(), seed)) as trainer:
        for progress in trainer.run():
            snapshot(trainer.sac.policy_tensors, progress.position.steps, progress.updates)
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


def main(name: str, folder: Path, seed: int, cap_s: float) -> None:
    from furuta_ros.policy.tensor_file import write_tensors

    log: list[dict[str, float]] = []

    def snapshot(tensors: Callable[[], dict[str, Any]], steps: int, updates: int) -> bool:
        """Save one whenever the time has grown by a tenth. Negative `updates` force one."""
        now_s = time.monotonic() - STARTED_S
        if not log or now_s > min(1.1 * log[-1]["time_s"], cap_s) or updates < 0:
            write_tensors(folder / f"{len(log)}.safetensors", tensors())
            log.append({"time_s": now_s, "steps": steps, "updates": abs(updates)})
        return now_s < cap_s

    if name == "furuta":
        ours(folder, seed, snapshot)
    else:
        peer(name, seed, snapshot)
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(json.dumps({"snapshots": log, "peak_mib": sum(u.ru_maxrss for u in usage) / 1024}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
