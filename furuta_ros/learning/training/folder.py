"""A training run's folder: the best policy, the rig, the settings, the curves and a checkpoint."""

import dataclasses
import os
from pathlib import Path

import numpy as np
import yaml

from furuta_ros.contract import Array, Contract, RigParams, read_rig
from furuta_ros.contract.keys import require_version
from furuta_ros.contract.settings import SETTINGS_VERSION
from furuta_ros.contract.training_settings import SETTINGS_FILE, TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.training.schedule import MAX_CALMING, TrainingProgress
from furuta_ros.policy.saved import RIG_FILE, TENSOR_FILE
from furuta_ros.policy.tensor_file import read_tensors, write_tensors
from furuta_ros.storage import write_atomically

CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_VERSION = 1
CURVES_FILE, CURVE_COLUMNS = "curves.csv", ("steps", "seconds", "training_return", "success_rate")
CHECKPOINT_ROWS = 32_768  # Older experience teaches little, and would fill 40 MB.
_MAX_CHECKPOINT_MIB = 1024


@dataclasses.dataclass
class Checkpoint:
    """What `--resume` goes on from."""

    position: TrainingProgress
    sac: dict[str, Array]
    rows: Array
    """The newest experience, oldest first."""

    def save(self, run: Path) -> None:
        counters = {f"position.{k}": np.array([v]) for k, v in vars(self.position).items()}
        own = {"format_version": np.array([CHECKPOINT_VERSION]), "rows": self.rows}
        write_tensors(run / CHECKPOINT_FILE, self.sac | counters | own)

    @classmethod
    def load(cls, run: Path) -> "Checkpoint | None":
        """None if the run was cut short before its first checkpoint."""
        path = run / CHECKPOINT_FILE
        if not path.exists():
            return None
        tensors = read_tensors(path, _MAX_CHECKPOINT_MIB)
        try:
            require_version(tensors["format_version"].sum(), CHECKPOINT_VERSION, path)
            tensors.setdefault("position.calming", np.zeros(1))  # The first release lacked it.
            names = vars(TrainingProgress())
            counters = {key: tensors[f"position.{key}"].sum().item() for key in names}
            oldest_row = np.sum(tensors.get("oldest_row", 0)).item()  # Earlier rows were a ring.
            counts = [oldest_row, *(counters[key] for key in ("passes_done", "round", "steps"))]
            are_whole = all(isinstance(count, int) and count >= 0 for count in counts)
            is_bounded = 0 <= counters["calming"] <= MAX_CALMING
            if not (are_whole and is_bounded and np.isfinite(tensors["rows"]).all()):
                raise UserError(f"{path} is damaged: a count or an experience is impossible")
            return cls(
                TrainingProgress(**counters), tensors, np.roll(tensors["rows"], -oldest_row, 0)
            )
        except KeyError as error:
            raise UserError(f"{path} is no checkpoint: it lacks {error}") from None


def read_curves(run: Path) -> Array:
    """The whole rows of `CURVE_COLUMNS`, with NaN for an empty cell."""
    path = run / CURVES_FILE
    lines = path.read_text("utf-8", "replace").split("\n")[1:-1] if path.exists() else []
    rows = [line for line in lines if line.count(",") == len(CURVE_COLUMNS) - 1]
    return (
        np.genfromtxt(rows, delimiter=",", ndmin=2) if rows else np.zeros((0, len(CURVE_COLUMNS)))
    )


def is_run(folder: Path) -> bool:
    """Whether `furuta train` has written enough in `folder` for the run to be resumed."""
    marks = ((CHECKPOINT_FILE,), (SETTINGS_FILE, TENSOR_FILE, RIG_FILE))
    return any(all(os.path.exists(folder / name) for name in names) for names in marks)  # noqa: PTH110


def save_settings(run: Path, contract: Contract, settings: TrainingSettings) -> None:
    """Note every setting, in a file that `--config` takes."""
    keys = {"format_version": SETTINGS_VERSION} | contract.model_dump() | settings.model_dump()
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)
    write_atomically(run / SETTINGS_FILE, text.encode())


def inherit_rig(run: Path, given: RigParams | str | Path | None) -> RigParams:
    """The rig of a run. Its experience holds for no other."""
    rig = read_rig(run / RIG_FILE)
    other, name = (given, "that rig") if isinstance(given, RigParams) else (read_rig(given), given)
    if given and other.model_dump() != rig.model_dump():
        raise UserError(f"{name} differs from {run / RIG_FILE}; train anew for another rig")
    return rig
