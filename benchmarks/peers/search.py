"""`python -m benchmarks.peers.search sb3|sbx [TRIALS]` looks for that peer's fastest settings.

After a first guess, each trial changes some settings of the best so far: five at first, then two.
Trials are timed in CPU seconds, so the machine may be busy. A search resumes from its file.
"""

import json
import random
import sys
import time
from typing import Any

from benchmarks.harness import TARGET_SUCCESS, default_contract
from benchmarks.peers.models import Settings, actor_of, build, trials_file
from furuta_ros.contract import RigParams
from furuta_ros.sim.evaluation import evaluate

BOLD_TRIALS, LONGEST_S, FIRST_CHECK_S, CHECK_GROWTH = 6, 120.0, 3.0, 1.15
# The first value of each is the first guess.
_SHARED = {
    "learning_rate": [2e-3, 3e-4, 1e-3, 4e-3, 8e-3],
    "tau": [0.02, 0.005, 0.01, 0.05, 0.1],
    "batch_size": [256, 128, 512],
    "gamma": [0.98, 0.95, 0.97, 0.99],
    "n_steps": [3, 1, 5],
    "ent_coef": ["auto_0.1", "auto_0.01", "auto_1.0"],
    "target_entropy": [-1.0, -2.0, -3.0],
    "units": [64, 128, 256],
    "twins": [64, 32, 128],
    "train_freq": [4, 1, 8],
    "rows_per_update": [16, 4, 8, 32, 64],
}
SPACES: dict[str, dict[str, list[Any]]] = {
    "sb3": _SHARED,
    "sbx": _SHARED | {"layer_norm": [True, False], "policy_delay": [1, 2, 4]},
}


def trial(peer: str, settings: Settings, seed: int, longest_s: float) -> dict[str, Any]:
    """Train until the target or `longest_s`. The checks are outside the time."""
    contract, start_s, due_s = default_contract(), time.process_time(), FIRST_CHECK_S
    model = build(peer, settings, contract, seed)
    result = {"settings": settings, "seed": seed, "arrived": False, "balanced_fraction": 0.0}

    def goes_on(*_: object) -> bool:
        nonlocal start_s, due_s
        if (spent_s := time.process_time() - start_s) < due_s:
            return True
        scores = evaluate(actor_of(model), contract, RigParams(), 8, seed=1)
        if scores.success_rate >= 0.75:
            scores = evaluate(actor_of(model), contract, RigParams(), 64, seed=2)
        result["arrived"], result["cpu_s"] = (
            scores.success_rate >= TARGET_SUCCESS,
            round(spent_s, 1),
        )
        result["balanced_fraction"] = round(scores.balanced_fraction, 3)
        start_s, due_s = time.process_time() - spent_s, min(CHECK_GROWTH * spent_s, longest_s)
        return not result["arrived"] and spent_s < longest_s

    model.learn(10**9, callback=goes_on)
    return result


def _rank(result: dict[str, Any]) -> tuple[bool, float]:
    arrived = result["arrived"]
    return not arrived, result["cpu_s"] if arrived else -result["balanced_fraction"]


def main(peer: str, count: int = 30) -> None:
    space, path = SPACES[peer], trials_file(peer)
    trials = json.loads(path.read_text()) if path.exists() else []
    for seed in range(len(trials), count):
        rng = random.Random(seed)
        settings = dict(trials[0]["settings"]) if trials else {k: v[0] for k, v in space.items()}
        for key in rng.sample(sorted(space), 2 if seed > BOLD_TRIALS else 5 * bool(seed)):
            settings[key] = rng.choice([value for value in space[key] if value != settings[key]])
        longest_s = trials[0]["cpu_s"] if trials and trials[0]["arrived"] else LONGEST_S
        trials.append(trial(peer, settings, seed, longest_s))
        print(trials[-1], flush=True)
        trials.sort(key=_rank)
        path.write_text("[\n" + ",\n".join(map(json.dumps, trials)) + "\n]\n")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
