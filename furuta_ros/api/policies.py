"""Loading and exporting policies, and scoring them in the twin."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from furuta_ros.analysis.intervals import Interval, intervals
from furuta_ros.analysis.tracking import Tracking, tracking
from furuta_ros.contract import Fault, RigParams, Scores
from furuta_ros.contract.scores import FELL, EpisodeStats, summarize
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.policy import Policy
from furuta_ros.policy.arm_target import choose_target
from furuta_ros.policy.choice import own_contract
from furuta_ros.policy.rig_choice import ChosenRig, RigArgument, choose_rig
from furuta_ros.policy.setup import resolve
from furuta_ros.policy.user_controller import has_lost_state
from furuta_ros.recordings.recording import Ending, Recording, Table, Trajectory
from furuta_ros.sim.population import EPISODE_S, POPULATIONS
from furuta_ros.storage import require_vacant, write_atomically

EPISODES, POPULATION_EPISODES, MAX_EPISODES = 256, 500, 10_000
MOST_KEPT_SAMPLES = 2_000_000


def load_policy(
    name: str | Path,
    *,
    config: str | Path | None = None,
    rig: RigArgument = None,
    gains: Mapping[str, Any] | None = None,
    **contract_keys: Any,
) -> Policy:
    """Load any policy that `furuta eval` takes.

    Args:
        name: `adaptive`, `robust`, `classical`, a folder, `FILE.onnx` or `FILE.py:Class`.
        config: A preset or a settings file, for a policy that has no contract of its own.
        rig: A rig file, a published rig's name or a `RigParams`. Default: the policy's own.
        gains: Values for the gains that the controller declares, by name.
        contract_keys: Keys of the contract. They may not contradict the policy's own.

    Returns:
        A policy that maps observations (N, D) to actions (N, 1).
    """
    return resolve(name, config, rig, gains, contract_keys).policy


def export_policy(name: str | Path, out: str | Path) -> None:
    """Write a saved policy as an ONNX model, with its contract and its own rig in the metadata.

    Args:
        name: A policy's folder, or a bundled policy's name.
        out: The new file.
    """
    from furuta_ros.policy.export.onnx_file import to_onnx

    out, rig = Path(out).expanduser(), choose_rig(None, name)
    require_vacant(out)
    write_atomically(out, to_onnx(load_policy(name), rig.params if rig.source else None))


@dataclass(frozen=True)
class Evaluation:
    """A policy's episodes in the twin."""

    scores: Scores
    intervals: dict[str, Interval]
    """The main scores and `mean_return`, each with its 95% confidence interval."""
    episodes: list[EpisodeStats] = field(repr=False)
    """Each episode's totals, such as `success` and `total_reward`."""
    rigs: list[RigParams] = field(repr=False)
    """Each episode's rig, before randomisation."""
    seed: int
    rig: ChosenRig = field(repr=False)
    population: str | None
    policy: Policy = field(repr=False)
    _tables: list[Table] | None = field(default=None, repr=False)

    @cached_property
    def recordings(self) -> list[Recording]:
        """Each episode as a recording, which `identify`, `compare` and `export_recording` take."""
        if self._tables is None:
            raise UserError(f"over {MOST_KEPT_SAMPLES:,} samples are not kept; ask for fewer")
        contract, found = self.policy.contract, list[Recording]()
        for table, rig, stats in zip(self._tables, self.rigs, self.episodes, strict=True):
            falls = [Ending(table["time"][-1], FELL, Fault.FELL.cause)] * stats.was_dropped
            notes: Any = {"contract": contract, "contract_id": contract.identity, "endings": falls}
            episodes = [Trajectory.of(table)]
            found.append(
                Recording(f"episode {len(found) + 1}", episodes, wiring=rig.wiring, **notes)
            )
        return found

    @property
    def tracking(self) -> Tracking | None:
        """How well the arm has followed the `target`, if there was one."""
        return tracking([Trajectory.of(table) for table in self._tables or ()])

    def to_dict(self) -> dict[str, Any]:
        """What `furuta eval --json` prints."""
        rig = {"source": self.rig.source or "default", **self.rig.params.model_dump()}
        results = [_result(each) for each in self.episodes]
        if self.population:
            for result, own in zip(results, self.rigs, strict=True):
                result["rig"] = own.model_dump(exclude_defaults=True)
        followed = tracked._asdict() if (tracked := self.tracking) else {}
        return self.scores._asdict() | {
            **followed,
            "mean_return": self.intervals["mean_return"].value,
            "intervals": {name: each[1:] for name, each in self.intervals.items()},
            "seed": self.seed,
            "rig": {"population": self.population} if self.population else rig,
            "contract": self.policy.contract.model_dump(),
            "episode_results": results,
        }


def evaluate(
    policy: Callable[..., Any] | str | Path,
    *,
    config: str | Path | None = None,
    rig: RigArgument = None,
    gains: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    seed: int = 0,
    population: str | None = None,
    push_rad_s: float = 0.0,
    arm_target_rad: float = 0.0,
    target: str | None = None,
    start: str = "hanging",
    **contract_keys: Any,
) -> Evaluation:
    """Score a policy on fresh, randomised episodes in the twin.

    Args:
        policy: A loaded policy, any name that `load_policy` takes, or a controller or its class.
        config, rig, gains, contract_keys: As for `load_policy`.
        episodes: How many to run. Default: 256, or 500 with a population.
        seed: Random seed. One seed always gives the same episodes.
        population: The name of a range of rigs, from which each episode draws its own.
        push_rad_s: Added to the pendulum's speed halfway through each episode, in rad/s.
        arm_target_rad: Where the arm should go while the pendulum stands, in rad.
        target: A target that moves instead, such as `step:0.5`, `square:0.5,8` or `sine:0.3,4`.
        start: `hanging`, `upright`, or `swing-up` for ours. With those two a fall ends an episode.

    Returns:
        The scores with their confidence intervals, and each episode's totals.
    """
    from furuta_ros.sim.evaluation import run_episodes

    count = episodes if episodes is not None else POPULATION_EPISODES if population else EPISODES
    if not 0 < count <= MAX_EPISODES:
        raise UserError(f"episodes is {count}, but it must be from 1 to {MAX_EPISODES:,}")
    if seed < 0:
        raise UserError(f"seed is {seed}, but it must be 0 or more")
    if not 0 <= push_rad_s <= 100:
        raise UserError("--push must be a number from 0 to 100")
    if population and population not in POPULATIONS:
        raise unknown_name("population", population, POPULATIONS)
    if population and rig and not callable(policy) and own_contract(str(policy)):
        raise UserError("--population draws its own rigs, and a saved policy reads no --rig")
    keys = {"episode_length_s": EPISODE_S} if population or target else {}
    keys |= {"domain_randomization": True} | contract_keys
    if isinstance(policy, Policy) and (config or gains):
        raise UserError("config and gains are for load_policy, since this policy is loaded already")
    if population == "dc" and not rig:  # What a hand-written controller is told that it runs on.
        rig = "qube-servo-2"
    setup = resolve(policy, config, rig, gains, keys, start=start)
    policy, contract, chosen = setup.policy, setup.contract, setup.chosen_rig
    rigs = POPULATIONS[population].draw_many(count, seed) if population else [chosen.params] * count
    aim = choose_target(target, arm_target_rad, rigs[0])
    is_kept = count * contract.episode_steps <= MOST_KEPT_SAMPLES
    if target and not is_kept:
        raise UserError(
            f"with a target, all episodes may have {MOST_KEPT_SAMPLES:,} samples at most"
        )
    while True:
        tables: list[Table] | None = [] if is_kept else None
        stats = run_episodes(
            policy, contract, rigs, seed, push_rad_s, tables, start=start, target=aim
        )
        if not has_lost_state(policy):
            break
    return Evaluation(
        summarize(stats), intervals(stats), stats, rigs, seed, chosen, population, policy, tables
    )


def _result(stats: EpisodeStats) -> dict[str, Any]:
    scores = summarize([stats])._asdict()
    kept = {k: v for k, v in scores.items() if k not in ("episodes", "success_rate", "held_rate")}
    return {"success": stats.success, "held": stats.held, "return": stats.total_reward, **kept}
