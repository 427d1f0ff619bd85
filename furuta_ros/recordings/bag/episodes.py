"""From a bag's topics to episodes. Any message may be lost or repeated, and any topic absent."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from furuta_ros.contract import Array, Sample
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.recordings.bag.metadata import read_notes
from furuta_ros.recordings.bag.tables import RigTopics, read_topics
from furuta_ros.recordings.checks import one_row_a_sample, whole_rows
from furuta_ros.recordings.notes import with_notes
from furuta_ros.recordings.recording import QUANTITIES, Recording, Table, runs_of
from furuta_ros.recordings.tick import RigState


def read_bag(path: Path, namespace: str | None, joints: Sequence[str]) -> Recording:
    """The rig in `namespace`, which may be left out if the bag holds only one."""
    recording = with_notes(Recording(path.resolve().name), read_notes(path))
    topics = _pick(read_topics(path, joints), namespace)
    status, action, observation = map(topics.table, ("rig/status", "action", "observation"))
    stamps_ns, table = _samples(topics.table("joint_states"), observation)
    # A status describes the tick that it ends, so it tells of the sample before it.
    follows = np.diff(status["sample"]) == 1
    applied, answered, latency_s = (
        _at(stamps_ns, status["stamp_ns"][:-1][follows], status[name][1:][follows])
        for name in ("applied_action", "answered", "latency_s")
    )
    sent = _at(stamps_ns, action["stamp_ns"], action["action"]).clip(-1, 1)
    episode = table["episode"] = _episodes(stamps_ns, status, max(observation, action, key=_length))
    is_answered = (episode > 0) & (np.diff(episode, append=-1) == 0)  # The last of each is not.
    table["action"] = np.where(is_answered, np.where(np.isnan(applied), sent, applied), np.nan)
    table["latency"] = np.where(is_answered & (answered != 0), latency_s, np.nan)
    table["motor_on"] = _at(stamps_ns, status["stamp_ns"], status["engaged"])
    targets = topics.table("arm_target")  # Each holds until the next.
    newest = targets["stamp_ns"].searchsorted(stamps_ns, "right") - 1
    table["arm_target"] = np.append(targets["motor_pos"], np.nan)[newest]
    missed = status["missed_ticks"]
    missed_ticks = int(np.ptp(missed)) if np.isfinite(missed).any() else None
    recording = replace(recording, endings=list(topics.log.endings), missed_ticks=missed_ticks)
    recording = replace(recording, contract_id=topics.contract_id)
    return recording.with_endings_from(stamps_ns[0] / 1e9).with_table(table)


def _pick(rigs: dict[str, RigTopics], namespace: str | None) -> RigTopics:
    names = [f"/{name}" for name in sorted(rigs)]
    if namespace is None and len(rigs) > 1:
        raise UserError(f"it holds the rigs {', '.join(names)}; pick one with --namespace")
    name = next(iter(rigs)) if namespace is None else namespace.strip("/")
    if name not in rigs:
        raise unknown_name("namespace", f"/{name}", names)
    return rigs[name]


def _samples(joints: Table, observation: Table) -> tuple[Array, Table]:
    """The stamps and the finite samples, from `joint_states` or else from `observation`."""
    table = joints
    if not _length(joints):
        table = observation | {"pendulum_pos": np.unwrap(observation["theta"] + np.pi)}
    all_ns = table["stamp_ns"]
    columns = ((all_ns - all_ns[:1].sum()) / 1e9, *(table[key] for key in Sample._fields[1:]))
    table = one_row_a_sample(dict(zip(QUANTITIES, columns, strict=False)) | {"stamp_ns": all_ns})
    kept = np.isfinite(table["arm"] + table["pendulum"])
    first_missing = f"message {np.argmin(kept) + 1 if len(kept) else 0}"
    kept = whole_rows(table["time"], kept, first_missing)
    if len(stamps_ns := table.pop("stamp_ns")[kept]) < 2:
        raise UserError("it has fewer than two samples with different stamps on joint_states")
    table = {name: column[kept] for name, column in table.items()}
    return stamps_ns, table | {"time": (stamps_ns - stamps_ns[0]) / 1e9}


def _episodes(stamps_ns: Array, status: Table, numbered: Table) -> Array:
    """Each sample's episode, from 1, or -1 between them: by `status`, or else by another topic."""
    if _length(status):
        running, ready = (status["state"] == each for each in (RigState.RUNNING, RigState.READY))
        starts_next = np.append(running[1:] & (np.diff(status["episode"]) == 0), False)
        member = running | (ready & starts_next)
        numbered = {name: column[member] for name, column in status.items()}
    episodes = np.full(len(stamps_ns), -1)
    for number, rows in enumerate(filter(len, runs_of(numbered["episode"])), 1):
        first_ns, last_ns = numbered["stamp_ns"][rows[[0, -1]]]
        start, end = stamps_ns.searchsorted(first_ns), stamps_ns.searchsorted(last_ns, "right")
        episodes[start:end] = number if end - start > 1 else -1
    return episodes if (episodes > 0).any() else np.ones_like(episodes)


def _at(stamps_ns: Array, known_ns: Array, values: Array) -> Array:
    """`values` at each of `stamps_ns`, or NaN where `known_ns` lacks it."""
    result = np.full(len(stamps_ns), np.nan)
    _, rows, sources = np.intersect1d(stamps_ns, known_ns, assume_unique=True, return_indices=True)
    result[rows] = values[sources]
    return result


def _length(table: Table) -> int:
    return len(table["stamp_ns"])
