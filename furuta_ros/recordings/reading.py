"""Opening a recording of any kind."""

from pathlib import Path

from furuta_ros.errors import UserError, reading
from furuta_ros.recordings.bag.episodes import read_bag
from furuta_ros.recordings.bag.files import STORAGE_SUFFIXES
from furuta_ros.recordings.checks import checked
from furuta_ros.recordings.csv_log import read_csv
from furuta_ros.recordings.layout import Layout
from furuta_ros.recordings.npz_log import read_log
from furuta_ros.recordings.recording import Recording

CSV_SUFFIXES = (".csv", ".tsv", ".txt", ".log")


def is_recording(path: Path) -> bool:
    """Whether its name, or for a folder its files' names, are those of a recording."""
    if path.is_dir():
        return any(file.name.endswith(STORAGE_SUFFIXES) for file in path.iterdir())
    return path.name.lower().endswith((*STORAGE_SUFFIXES, *CSV_SUFFIXES, ".npz", "metadata.yaml"))


def read_recording(
    path: Path, namespace: str | None = None, layout: Layout | None = None
) -> Recording:
    """A rosbag2's folder, one of its files, a CSV file or an `.npz` log. Raises `UserError`."""
    path, layout = path.expanduser(), layout or Layout()
    with reading(path, "use"):
        if not path.exists():
            raise UserError("it does not exist")
        is_csv = path.is_file() and path.suffix.lower() in CSV_SUFFIXES
        if not is_csv and (layout.columns or layout.angle_unit or layout.time_unit):
            raise UserError("--columns, --angle-unit and --time-unit are for a CSV file")
        if is_csv:
            return checked(read_csv(path, layout), layout.pendulum_zero)
        if path.name == "metadata.yaml" or path.is_dir() or path.name.endswith(STORAGE_SUFFIXES):
            folder = path.parent if path.name == "metadata.yaml" else path
            return checked(read_bag(folder, namespace, layout.joint_names), layout.pendulum_zero)
        if path.suffix.lower() == ".npz":
            return checked(read_log(path), layout.pendulum_zero)
        raise UserError("a recording is a rosbag2's folder, or an .mcap, .db3, .csv or .npz file")
