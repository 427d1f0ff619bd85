"""Comparing policies, recordings and studies, and marking a class's controllers."""

import glob
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.analysis.comparison import Figures, read_seeds, seeds_files
from furuta_ros.analysis.intervals import Interval, intervals
from furuta_ros.api.policies import EPISODES, evaluate, load_policy
from furuta_ros.api.recordings import as_recording
from furuta_ros.contract import Contract, Fault, RigParams, Sample
from furuta_ros.contract.frame import at_hard_stop
from furuta_ros.contract.reward import reward
from furuta_ros.contract.settings import DEFAULT_PRESET, read_config
from furuta_ros.errors import UserError
from furuta_ros.policy import Policy
from furuta_ros.policy.choice import Kind, kind_of, own_contract
from furuta_ros.policy.rig_choice import ChosenRig, RigArgument, choose_rig
from furuta_ros.policy.setup import resolve
from furuta_ros.processes import in_parallel
from furuta_ros.recordings.recording import Recording
from furuta_ros.resources import available_cores

COMPARED_EPISODE_S, MAX_COMPARED = 8.0, 1000
Entry = Callable[..., Any] | Recording | str | Path
_PATIENCE_S = 75.0  # A controller gets this long, and all the time that it simulates.
_TIMED_TICKS, _LONGEST_TIMING_S = 100, 1.0
_TIMEOUTS = (Fault.STALE_ACTION, Fault.LATE_TICKS, Fault.COMMAND_TIMEOUT)
_TIMEOUT_LAG_S = 0.15  # From an episode's last sample to the fault that ended it.


def compare(
    entries: Mapping[str, Entry] | Sequence[str | Path],
    *,
    config: str | Path | None = None,
    rig: RigArgument = None,
    episodes: int = EPISODES,
    seed: int = 0,
    episode_length_s: float | str = COMPARED_EPISODE_S,
    start: str = "hanging",
) -> dict[str, Figures]:
    """Score policies on the same episodes, and recordings and studies as they are.

    Each controller that is named by its file runs in a process of its own. If it fails, its figures
    have an `error`. That isolates mistakes, and is no sandbox.

    Args:
        entries: Policies, recordings and studies' folders by title, or a list of their names.
        config: A preset or a settings file, for a policy that has no contract of its own.
        rig: The rig for all of the policies. Default: their own, if they agree.
        episodes: How many each policy runs.
        seed: Random seed.
        episode_length_s: The length of each episode, in s.
        start: As for `evaluate`.

    Returns:
        For each title, each score with its 95% confidence interval.
    """
    named = entries if isinstance(entries, Mapping) else {n: n for n in expanded(entries)}
    if len(named) > MAX_COMPARED:
        raise UserError(f"give up to {MAX_COMPARED:,} policies or recordings")
    keys: dict[str, Any] = {
        "start": start,
        "episodes": episodes,
        "seed": seed,
        "episode_length_s": episode_length_s,
    }
    keys["rig"] = shared_rig(rig, list(named.values())).params
    found: dict[str, Any] = {}
    for title, each in named.items():  # All first, so that a mistake shows before the work.
        if isinstance(each, str | Path) and (files := seeds_files(Path(each).expanduser())):
            for file in files:
                part = file.parent.relative_to(Path(each).expanduser()).name
                found[f"{title}/{part}" if part else title] = read_seeds(file)
        elif names_a_policy(each) and kind_of(str(each)) is Kind.CODE:
            found[title] = str(each)
        elif names_a_policy(each):
            given = None if own_contract(str(each)) else config
            found[title] = load_policy(str(each), config=given, rig=keys["rig"])
        elif callable(each):
            found[title] = resolve(
                each, None if isinstance(each, Policy) else config, keys["rig"]
            ).policy
        else:
            found[title] = _of_recording(as_recording(each))
    if len(found) < 2:
        raise UserError("give two or more different policies or recordings")
    jobs = [(title, each, config, keys) for title, each in found.items() if isinstance(each, str)]
    if jobs:  # A mistake in the arguments is nobody's failure.
        contract = Contract.parse(read_config(str(config or DEFAULT_PRESET)))
        trial: dict[str, Any] = keys | {"episodes": min(episodes, 1)}
        evaluate(Policy(contract, lambda seen: 0 * seen[:, :1]), **trial)
    limit_s = _PATIENCE_S + episodes * float(episode_length_s) if jobs else 0
    for job, result in in_parallel(f"{__name__}:_mark", jobs, available_cores(), limit_s, False):
        is_gone = isinstance(result, ChildProcessError)
        result = UserError("it has crashed or ended its process") if is_gone else result
        found[job[0]] = Figures.failed(result) if isinstance(result, Exception) else result
    return {t: _of_policy(e, keys) if isinstance(e, Policy) else e for t, e in found.items()}


def expanded(names: Sequence[str | Path]) -> list[str]:
    """With each pattern such as `class/*.py:Controller` replaced by the names that it matches."""
    found = []
    for name in map(str, names):
        pattern, colon, member = name.rpartition(":")
        if "*" not in pattern:
            found.append(name)
        elif files := glob.glob(str(Path(pattern).expanduser()), recursive=True):  # noqa: PTH207
            found += [f"{file}{colon}{member}" for file in sorted(files)]
        else:
            raise UserError(f"no file matches {pattern}")
    return found


def shared_rig(given: RigArgument, entries: Sequence[Any]) -> ChosenRig:
    """The rig that is given, or else the one that all policies with a rig of their own share."""
    policies = [each for each in entries if isinstance(each, Policy) or names_a_policy(each)]
    rigs = [] if given else [rig for each in policies if (rig := choose_rig(None, each)).source]
    for other in rigs:
        if other.params.model_dump() != rigs[0].params.model_dump():
            raise UserError(
                f"{rigs[0].source} and {other.source} differ, so name the rig for all with --rig"
            )
    return rigs[0] if rigs else choose_rig(given)


def names_a_policy(entry: object) -> bool:
    """Whether it is a name or a path, and neither a recording's nor a study's."""
    from furuta_ros.recordings.reading import is_recording

    path = Path(entry).expanduser() if isinstance(entry, str | Path) else None
    return bool(path and not is_recording(path) and not seeds_files(path))


def _mark(job: tuple[str, str, Any, dict[str, Any]]) -> Figures:
    _, name, config, keys = job
    return _of_policy(load_policy(name, config=config, rig=keys["rig"]), keys)


def _of_policy(policy: Policy, keys: dict[str, Any]) -> Figures:
    call_ms, tick_ms = _call_ms(policy, keys["rig"]), 1000 / policy.contract.control_freq_hz
    too_slow = f"it cannot keep up: a call takes {call_ms:.0f} ms, and a tick has {tick_ms:.0f}"
    if call_ms > tick_ms:
        figures = Figures.failed(too_slow)
    else:
        # A batch draws its rigs first, so each has a seed that no other contract's noise shifts.
        count, stats = keys["episodes"], []
        for index, done in enumerate(range(0, max(count, 1), EPISODES)):
            own = {"episodes": min(EPISODES, count - done), "seed": keys["seed"] + (index << 64)}
            stats += evaluate(policy, **keys | own).episodes
        figures = Figures(intervals(stats), episodes=Interval(count))
    figures["call_ms"] = Interval(call_ms)
    return figures


def _call_ms(policy: Policy, rig: RigParams) -> float:
    """The median time of a call for one rig, while swinging up or while balancing, if longer."""
    from furuta_ros.sim.batch import TwinBatch

    batch, medians_s = TwinBatch(policy.contract, rig, 1, np.random.default_rng(0)), []
    for angle_rad in (0.0, np.pi):
        batch.reset(np.ones(1, dtype=bool), np.array([[0, angle_rad, 0, 0]]))
        policy.reset()
        times_s: list[float] = []
        while len(times_s) < _TIMED_TICKS and sum(times_s[3:]) < _LONGEST_TIMING_S:
            started_s, action = time.perf_counter(), policy(batch.observation)
            times_s.append(time.perf_counter() - started_s)
            batch.step(action)
        medians_s.append(statistics.median(times_s))
    return 1000 * max(medians_s)


def _of_recording(recording: Recording) -> Figures:
    """An episode that a late computer cut short says nothing of the policy, and is only counted."""
    timeouts_s = np.array([each.time_s for each in recording.faults if each.fault in _TIMEOUTS])
    kept, contract = [], recording.contract
    for episode, stats in zip(recording.episodes, recording.episode_stats(), strict=True):
        if (np.abs(timeouts_s - episode.samples.time_s[-1]) < _TIMEOUT_LAG_S).any():
            continue
        if contract and np.isfinite(episode.actions).any():
            after = Sample(*(column[1:] for column in episode.samples))
            stops = at_hard_stop(after.motor_pos, recording.rig.hard_stop_rad)
            rewards = reward(contract, after, np.nan_to_num(episode.actions[:-1]), stops)
            stats.total_reward = float(rewards.sum())
        kept.append(stats)
    figures = Figures(intervals(kept)) if kept else Figures.failed("no episode ran to its end")
    figures["episodes"] = Interval(len(kept))
    figures["cut_short"] = Interval(len(recording.episodes) - len(kept))
    return figures
