"""A recording as a dataset for offline reinforcement learning, in Minari's format."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from furuta_ros.analysis.recordings.recording import Recording, Stretch
from furuta_ros.contract import Contract
from furuta_ros.contract.observation import observation_bounds
from furuta_ros.errors import UserError
from furuta_ros.learning.fine_tuning.episodes import as_transitions

_LONGEST_TICK = 1.9  # In periods. After a longer one a sample is missing.


def write_minari(folder: Path, recording: Recording, contract: Contract) -> None:
    """Write the transitions that `contract` makes of the episodes. The folder names the dataset."""
    import h5py  # noqa: F401
    import minari
    from gymnasium.spaces import Box
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    ticks_s = recording.ticks_s()
    rate_hz = 1 / ticks_s[ticks_s <= 2.5 * np.median(ticks_s)].mean()  # Without the gaps.
    if abs(rate_hz / contract.control_freq_hz - 1) > 0.08:
        raise UserError(
            f"{recording.name} was recorded at {rate_hz:.0f} Hz, but the contract has "
            f"{contract.control_freq_hz:g} Hz"
        )
    buffers = []
    for stretch in (part for each in recording.episodes for part in _unbroken(each, contract)):
        _, data = as_transitions(contract, stretch)
        is_last = np.arange(len(data.action)) == len(data.action) - 1
        buffer = EpisodeBuffer(
            observations=np.concatenate((data.observation[:1], data.next_observation)),
            actions=data.action.astype(np.float32)[:, None],
            rewards=data.reward.tolist(),
            terminations=(data.terminated & is_last).tolist(),
            truncations=(~data.terminated & is_last).tolist(),
            infos={},
        )
        buffers.append(buffer)
    if not buffers:
        raise UserError(f"{recording.name} has no actions, so it holds no transitions")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as partial:
        bounds, data_path = observation_bounds(contract), Path(partial, "data").absolute()
        storage = MinariStorage.new(data_path, Box(-bounds, bounds), Box(-1.0, 1.0, (1,)))
        labels = {"dataset_id": folder.resolve().name, "minari_version": minari.__version__}
        storage.update_metadata(labels | {"furuta_contract": json.dumps(contract.model_dump())})
        storage.update_episodes(buffers)
        folder.mkdir(exist_ok=True)
        data_path.rename(folder / "data")


def _unbroken(episode: Stretch, contract: Contract) -> Iterator[Stretch]:
    """The parts in which every sample but the last has its action, and the next one follows."""
    is_late = np.diff(episode.samples.time_s) * contract.control_freq_hz > _LONGEST_TICK
    breaks = np.flatnonzero(is_late | np.isnan(episode.actions[:-1])) + 1
    parts = np.split(np.arange(len(episode.actions)), breaks)
    return (episode.rows(rows) for rows in parts if len(rows) >= 2)
