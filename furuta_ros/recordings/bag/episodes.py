"""From a bag's topics to episodes. Any message may be lost or repeated, and any topic absent."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from furuta_ros.contract import Array, Sample
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.recordings.bag.metadata import Metadata
from furuta_ros.recordings.bag.tables import RigTopics, Table, read_topics, typestore
from furuta_ros.recordings.checks import whole_rows
from furuta_ros.recordings.recording import Recording, Trajectory, with_speeds

# With the motor off, a wider swing than this can drag the arm, which its step count does not show.
_DRAGGING_RAD = 0.7
_SHORTEST_SWING_S, _SMALLEST_SWING_RAD = 0.5, 0.1


def read_bag(path: Path, namespace: str | None, joints: Sequence[str]) -> Recording:
    """The rig in `namespace`, which may be left out if the bag holds only one."""
    metadata = Metadata.read(path)
    topics = _pick(read_topics(path, joints), namespace)
    status, action, observation = map(topics.table, ("rig/status", "action", "observation"))
    stamps_ns, samples = _samples(topics.table("joint_states"), observation)

    # A status describes the tick that it ends, so it tells of the sample before it.
    follows = np.diff(status["sample"]) == 1
    before_ns = status["stamp_ns"][:-1][follows]
    applied, answered, latency_s = (
        _at(stamps_ns, before_ns, status[name][1:][follows])
        for name in ("applied_action", "answered", "latency_s")
    )
    sent = _at(stamps_ns, action["stamp_ns"], action["action"]).clip(-1, 1)
    actions = np.where(np.isnan(applied), sent, applied)
    latency_s[answered == 0] = np.nan
    whole = Trajectory(samples, actions, latency_s, np.full_like(actions, np.nan))

    episodes, is_between = [], np.ones(len(stamps_ns), dtype=bool)
    for first_ns, last_ns in _spans(status, max(observation, action, key=_length)):
        rows = slice(stamps_ns.searchsorted(first_ns), stamps_ns.searchsorted(last_ns, "right"))
        is_between[rows] = False
        if rows.stop - rows.start >= 2:
            episode = whole.rows(np.arange(rows.start, rows.stop))
            episode.actions[-1] = episode.latency_s[-1] = np.nan
            episodes.append(episode)
    missed = status["missed_ticks"]
    missed_ticks = int(np.ptp(missed)) if np.isfinite(missed).any() else None
    is_held = _at(stamps_ns, status["stamp_ns"], status["engaged"]) == 1
    return Recording(
        path.resolve().name,
        episodes or [whole],
        missed_ticks,
        topics.contract_id,
        metadata.contract,
        metadata.wiring,
        _free_swings(whole, is_between & bool(episodes), is_held),
        [each._replace(time_s=each.time_s - stamps_ns[0] / 1e9) for each in topics.log.endings],
        metadata.made_for,
    )


def _free_swings(whole: Trajectory, is_between: Array, is_held: Array) -> list[Trajectory]:
    """The trajectories between episodes in which the pendulum swings and the arm stands still."""
    time_s, arm_rad, angle, *_ = whole.samples
    is_wide = np.cos(angle) < math.cos(_DRAGGING_RAD)
    changes = np.diff(is_between) | (np.diff(arm_rad) != 0)
    swings = []
    for rows in np.split(np.arange(len(time_s)), np.flatnonzero(changes) + 1):
        dragged = rows[is_wide[rows] & ~is_held[rows]]
        rows = rows[rows > dragged.max(initial=-1)]
        if len(rows) < 2 or not is_between[rows[0]]:
            continue
        if np.ptp(time_s[rows]) >= _SHORTEST_SWING_S and np.ptp(angle[rows]) >= _SMALLEST_SWING_RAD:
            swings.append(whole.rows(rows)._replace(actions=np.zeros(len(rows))))
    return swings


def _pick(rigs: dict[str, RigTopics], namespace: str | None) -> RigTopics:
    names = [f"/{name}" for name in sorted(rigs)]
    if namespace is None and len(rigs) > 1:
        raise UserError(f"it holds the rigs {', '.join(names)}; pick one with --namespace")
    name = next(iter(rigs)) if namespace is None else namespace.strip("/")
    if name not in rigs:
        raise unknown_name("namespace", f"/{name}", names)
    return rigs[name]


def _samples(joints: Table, observation: Table) -> tuple[Array, Sample]:
    """The stamps and the finite samples, from `joint_states` or else from `observation`."""
    table = joints
    if not _length(joints):
        table = observation | {"pendulum_pos": np.unwrap(observation["theta"] + np.pi)}
    kept = np.isfinite(table["motor_pos"] + table["pendulum_pos"])
    first_missing = f"message {np.argmin(kept) + 1 if len(kept) else 0}"
    stamps_ns = table["stamp_ns"][whole_rows(table["stamp_ns"] / 1e9, kept, first_missing)]
    if len(stamps_ns) < 2:
        raise UserError("it has fewer than two samples with different stamps on joint_states")
    time_s = (stamps_ns - stamps_ns[0]) / 1e9
    return stamps_ns, with_speeds(Sample(time_s, *(table[key][kept] for key in Sample._fields[1:])))


def _spans(status: Table, numbered: Table) -> list[tuple[int, int]]:
    """The first and last stamp of each episode, by `status` or else by another numbered topic."""
    if not _length(status):
        return [(run[0], run[-1]) for run in _runs(numbered["stamp_ns"], numbered["episode"])]
    states = typestore().types["furuta_ros/msg/RigStatus"]
    running = status["state"] == vars(states)["RUNNING"]
    ready = status["state"] == vars(states)["READY"]
    member = running | (ready & np.append(running[1:] & (np.diff(status["episode"]) == 0), False))
    runs = _runs(status["stamp_ns"][member], status["episode"][member])
    return [(run[0], run[-1]) for run in runs]


def _runs(stamps_ns: Array, episode: Array) -> list[Array]:
    return np.split(stamps_ns, np.flatnonzero(np.diff(episode)) + 1) if len(stamps_ns) else []


def _at(stamps_ns: Array, known_ns: Array, values: Array) -> Array:
    """`values` at each of `stamps_ns`, or NaN where `known_ns` lacks it."""
    result = np.full(len(stamps_ns), np.nan)
    _, rows, sources = np.intersect1d(stamps_ns, known_ns, assume_unique=True, return_indices=True)
    result[rows] = values[sources]
    return result


def _length(table: Table) -> int:
    return len(table["stamp_ns"])
