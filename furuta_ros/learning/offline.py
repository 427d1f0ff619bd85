"""A recording as a dataset for offline reinforcement learning, in Minari's format."""

import io
import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from furuta_ros.contract import Contract, Transitions
from furuta_ros.contract.observation import observation_bounds
from furuta_ros.errors import UserError
from furuta_ros.learning.fine_tuning.episodes import as_transitions
from furuta_ros.recordings.recording import Recording, Trajectory
from furuta_ros.storage import creating, write_together

MINARI_JOB = "export minari"
MINARI_NOTES_VERSION = 1  # Of what we add to Minari's own metadata.
_TWIN = "furuta_ros.envs.twin:FurutaEnv"
_LONGEST_TICK = 1.9  # In periods. After a longer one a sample is missing.


def write_minari(folder: Path, recording: Recording, contract: Contract) -> None:
    """Write the transitions that `contract` makes of the episodes. The folder names the dataset."""
    import minari
    from gymnasium.envs.registration import EnvSpec
    from gymnasium.spaces import Box
    from minari.serialization import serialize_space

    ticks_s = recording.ticks_s()
    rate_hz = 1 / ticks_s[ticks_s <= 2.5 * np.median(ticks_s)].mean()  # Without the gaps.
    if abs(rate_hz / contract.control_freq_hz - 1) > 0.08:
        raise UserError(
            f"{recording.name} was recorded at {rate_hz:.0f} Hz, but the contract has "
            f"{contract.control_freq_hz:g} Hz"
        )
    trajectories = (part for each in recording.episodes for part in _unbroken(each, contract))
    stop_rad = recording.rig.hard_stop_rad
    episodes = [as_transitions(contract, trajectory, stop_rad)[1] for trajectory in trajectories]
    if not episodes:
        raise UserError(f"{recording.name} has no actions, so it holds no transitions")
    content, bounds = _hdf5(episodes), observation_bounds(contract, stop_rad)
    metadata = {
        "dataset_id": _dataset_id(folder.resolve()),
        "env_spec": EnvSpec("Furuta-v0", _TWIN, kwargs=contract.model_dump()).to_json(),
        "minari_version": minari.__version__,
        "data_format": "hdf5",
        "total_episodes": len(episodes),
        "total_steps": sum(len(each.action) for each in episodes),
        "dataset_size": round(len(content) / 1e6, 1),
        "observation_space": serialize_space(Box(-bounds, bounds)),
        "action_space": serialize_space(Box(-1.0, 1.0, (1,))),
        "furuta_format_version": MINARI_NOTES_VERSION,
        "furuta_contract": json.dumps(contract.model_dump()),
    }
    files = {"main_data.hdf5": content, "metadata.json": json.dumps(metadata).encode()}
    with creating(folder, MINARI_JOB, "choose another name"):
        write_together({folder / "data" / name: each for name, each in files.items()})


def _dataset_id(folder: Path) -> str:
    """Its path below Minari's folder of datasets, whose subfolders are namespaces; or its name."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")
    root = root.expanduser().resolve()
    return folder.relative_to(root).as_posix() if folder.is_relative_to(root) else folder.name


def _hdf5(episodes: list[Transitions]) -> bytes:
    """Minari's data file. It is made in memory, since HDF5 crashes when its disk is full."""
    import h5py

    with h5py.File(content := io.BytesIO(), "w", track_order=True) as file:
        for number, data in enumerate(episodes):
            is_last = np.arange(len(data.action)) == len(data.action) - 1
            group = file.create_group(f"episode_{number}")
            group.attrs.update(id=number, total_steps=len(data.action))
            group["observations"] = np.concatenate((data.observation[:1], data.next_observation))
            group["actions"] = data.action.astype(np.float32)[:, None]
            group["rewards"] = data.reward.astype(np.float64)
            group["terminations"] = data.terminated & is_last
            group["truncations"] = ~data.terminated & is_last
            group.create_group("infos")
    return content.getvalue()


def _unbroken(episode: Trajectory, contract: Contract) -> Iterator[Trajectory]:
    """The parts in which every sample but the last has its action, and the next one follows."""
    is_late = np.diff(episode.samples.time_s) * contract.control_freq_hz > _LONGEST_TICK
    breaks = np.flatnonzero(is_late | np.isnan(episode.actions[:-1])) + 1
    parts = np.split(np.arange(len(episode.actions)), breaks)
    return (episode.rows(rows) for rows in parts if len(rows) >= 2)
