"""Opening a recording of any kind."""

from pathlib import Path

from furuta_ros.analysis.recordings.bag.episodes import read_bag
from furuta_ros.analysis.recordings.bag.files import STORAGE_SUFFIXES
from furuta_ros.analysis.recordings.npz_log import read_log
from furuta_ros.analysis.recordings.recording import Recording
from furuta_ros.errors import UserError, reading


def read_recording(path: Path, namespace: str | None = None) -> Recording:
    """A rosbag2's folder, one of its files, or an `.npz` log. Raises `UserError`."""
    path = path.expanduser()
    with reading(path, "use"):
        if not path.exists():
            raise UserError("it does not exist")
        if path.name == "metadata.yaml":
            return read_bag(path.parent, namespace)
        if path.is_dir() or path.name.endswith(STORAGE_SUFFIXES):
            return read_bag(path, namespace)
        if path.suffix.lower() == ".npz":
            return read_log(path)
        raise UserError("a recording is a rosbag2's folder, an .mcap or .db3 file, or an .npz log")
