"""Where a run came from: the command, the versions, and a copy of each reward term's file."""

import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from furuta_ros.contract.keys import encode_json
from furuta_ros.errors import UserError
from furuta_ros.policy.user_code import UserRewardTerm
from furuta_ros.resources import own_version
from furuta_ros.storage import write_together

PROVENANCE_FILE = "provenance.json"
PROVENANCE_VERSION = 1  # It is also that of the curves beside it.
_LIBRARIES = ("numpy", "mujoco")


def save_provenance(run: Path, command: str, terms: Sequence[UserRewardTerm]) -> None:
    """A run that goes on keeps what it was begun with."""
    if (run / PROVENANCE_FILE).exists():
        return
    versions = {"furuta_ros": own_version(), "python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in _LIBRARIES}
    notes = {
        "command": command,
        "versions": versions,
        "platform": f"{platform.system()} {platform.machine()}",
    }
    files = {_copy_of(term, run): term.source for term in terms}
    write_together(files | {run / PROVENANCE_FILE: encode_json(PROVENANCE_VERSION, notes)})


def require_same_terms(run: Path, terms: Sequence[UserRewardTerm]) -> None:
    """Refuse to repeat a run, or go on with it, under a reward that has changed since."""
    for term in terms:
        copy = _copy_of(term, run)
        if copy.exists() and copy.read_bytes().splitlines() != term.source.splitlines():
            raise UserError(
                f"the file of the reward term {term.name} has changed since {run} was trained. "
                f"Name its copy, as --reward-term {copy}:{term.name}, or start from a preset"
            )


def _copy_of(term: UserRewardTerm, run: Path) -> Path:
    return run / "reward_terms" / f"{term.name}.py"
