"""The folder of `furuta tune`: a policy with its rig, the recordings, and how far it has come."""

import hashlib
import json
from pathlib import Path

from pydantic import Field

from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.plots.run import plot_run
from furuta_ros.analysis.summary import summary
from furuta_ros.analysis.verdict import judge
from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.keys import Keys, read_keys, write_json
from furuta_ros.errors import UserError
from furuta_ros.policy import saved
from furuta_ros.recordings.npz_log import write_log
from furuta_ros.recordings.reading import read_recording
from furuta_ros.recordings.recording import Recording
from furuta_ros.storage import require_vacant, write_atomically

TUNING_VERSION = 2


class Progress(Keys):
    """How far tuning has come, as `tune.json` holds it."""

    rig_time_s: float = Field(0.0, ge=0)
    """All the time that the motor has been on."""
    trials: int = Field(0, ge=0)
    is_practised: bool = False
    """The saved policy has practised, and has yet to finish a trial."""
    passed: bool = False
    start_id: str = ""
    """The fingerprint of the policy that it started from. Version 1 did not store this."""
    rig_id: str = ""
    """The fingerprint of the rig that its last trial was given. Version 1 did not store this."""


def policy_id(folder: Path) -> str:
    """A fingerprint: a short text that differs between any two saved policies."""
    content = (folder / saved.TENSOR_FILE).read_bytes()
    return saved.read_contract(folder).identity + hashlib.sha256(content).hexdigest()[:16]


def rig_id(rig: RigParams) -> str:
    """The same for a rig. Keys at their default are left out, so new keys change none."""
    keys = json.dumps(rig.model_dump(exclude_defaults=True), sort_keys=True)
    return hashlib.sha256(keys.encode()).hexdigest()[:16]


class TuneFolder:
    """The folder. It is made with the first recording, and no recording is ever replaced."""

    def __init__(self, path: Path) -> None:
        self.path, self._recordings = path, path / "recordings"
        self._progress_file = path / "tune.json"
        self.progress = Progress.parse({})
        if self._progress_file.exists():
            keys = read_keys(self._progress_file, TUNING_VERSION)
            self.progress = Progress.parse(keys, self._progress_file)
        else:
            require_vacant(path, advice="it is no folder of `furuta tune`, so choose another --out")

    @property
    def has_policy(self) -> bool:
        return (self.path / saved.TENSOR_FILE).exists()

    def require_same(self, policy: Path | None, rig: RigParams | None) -> None:
        """Refuse a `--policy` or a `--rig` that could have no effect on this folder any more."""
        progress, cure = self.progress, "Leave it out to go on, or choose another --out"
        is_decided = self.has_policy and (progress.start_id or progress.passed)
        is_other = policy and policy.resolve() != self.path.resolve()
        if policy and is_other and is_decided and policy_id(policy) != progress.start_id:
            raise UserError(f"{self.path} is not known to have begun with that --policy. {cure}")
        if rig and progress.passed and rig_id(rig) != progress.rig_id:
            raise UserError(f"{self.path} is not known to have passed with that --rig. {cure}")

    def note(self, **changes: object) -> None:
        self.progress = self.progress.replace(**changes)
        write_json(self._progress_file, TUNING_VERSION, self.progress.model_dump())

    def add_recording(self, kind: str, recording: Recording) -> None:
        number = max((int(path.name[:3]) for path in self._logs("*")), default=0) + 1
        write_log(self._recordings / f"{number:03d}-{kind}.npz", recording)

    def runs(self, kind: str, contract: Contract) -> list[Run]:
        """The recordings of one kind, oldest first."""
        return [Run(read_recording(path), contract) for path in self._logs(kind)]

    def set_aside(self, kind: str) -> None:
        """Keep the recordings of one kind, under a name that takes them out of use."""
        for path in self._logs(kind):
            path.rename(path.with_stem(f"{path.stem}-unused"))

    def write_report(self) -> None:
        """Plot and score the last trial."""
        trial = read_recording(self._logs("trial")[-1])
        verdict = judge(trial)
        figures = summary(trial, verdict)
        write_atomically(self.path / "report.png", plot_run(trial, None, verdict.text))
        write_atomically(self.path / "report.json", (json.dumps(figures, indent=2) + "\n").encode())

    def _logs(self, kind: str) -> list[Path]:
        return sorted(self._recordings.glob(f"[0-9][0-9][0-9]-{kind}.npz"))
