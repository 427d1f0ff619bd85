"""Recordings in and out, and the rig that they show."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.settings import read_config
from furuta_ros.errors import UserError, unknown_name, warn
from furuta_ros.policy.choice import own_contract
from furuta_ros.policy.rig_choice import ChosenRig, RigArgument, choose_rig
from furuta_ros.recordings.layout import Layout
from furuta_ros.recordings.recording import Recording
from furuta_ros.storage import require_available, require_vacant

if TYPE_CHECKING:
    from furuta_ros.analysis.identification.rig_fit import RigFit

FORMATS = ("csv", "minari")
Source = Recording | str | Path


class Identification(NamedTuple):
    """A rig that was fitted to recordings."""

    rig: RigParams
    errors: dict[str, float | None]
    """How far off it predicts each angle, on samples that the fit did not see."""
    fit: "RigFit"
    """Each finding with its doubt, and that prediction."""
    start: ChosenRig
    """The rig that gave all that the recordings do not show."""

    def save(self, path: str | Path) -> None:
        """Write the rig file at `path`, and beside it a plot of the prediction."""
        path = Path(path).expanduser()
        require_rig_outputs(path)
        self.fit.save(path)


def load_recording(
    path: str | Path,
    *,
    namespace: str | None = None,
    columns: Mapping[str, str] | None = None,
    joints: Mapping[str, str] | None = None,
    angle_unit: str | None = None,
    time_unit: str | None = None,
    pendulum_zero: str | None = None,
) -> Recording:
    """Read a recorded run, and check its units and its clock.

    Args:
        path: A bag's folder or one of its files, a CSV file, or an `.npz` log.
        namespace: Which rig to read, if a bag holds several.
        columns: A CSV file's own headers, by quantity, as in `{"time": "t"}`.
        joints: A bag's own names for the joints `arm` and `pendulum`.
        angle_unit: `rad` or `deg`, for a CSV file whose header does not say.
        time_unit: `s`, `ms`, `us` or `ns`, likewise.
        pendulum_zero: `hanging` or `upright`, for a log whose motion does not show it.

    Returns:
        The recording, in s and rad.
    """
    from furuta_ros.recordings.reading import read_recording

    layout = Layout(columns or {}, joints or {}, angle_unit, time_unit, pendulum_zero)
    return read_recording(Path(path), namespace, layout)


def identify(
    recordings: Source | Sequence[Source],
    *,
    rig: RigArgument = None,
    policy: str | Path | None = None,
) -> Identification:
    """Fit a rig's parameters to recordings of its motion.

    Args:
        recordings: One path or `Recording`, or a list of up to 12.
        rig: Gives all that the recordings do not show. Default: the policy's own, or the stock rig.
        policy: The policy that ran, if the recordings do not store their contract.

    Returns:
        The fitted rig, with its prediction errors in rad.

    Raises:
        UserError: The fit predicts badly, or determines nothing.
    """
    from furuta_ros.analysis.identification.commands import with_contract
    from furuta_ros.analysis.identification.rig_fit import fit_rig

    sources = [recordings] if isinstance(recordings, Source) else recordings
    require_few(sources)
    chosen, contract = choose_rig(rig, policy), contract_of(policy)
    named_rig = chosen.params if chosen.source else None
    named = (dataclasses.replace(as_recording(each), named_rig=named_rig) for each in sources)
    runs = [with_contract(each, contract) for each in named]
    if any(run.has_voltages for run in runs):
        for run in (run for run in runs if not run.has_voltages):
            warn(f"{run.recording.name} has no voltages, as the others do, so it is left out")
    start = chosen._replace(params=_with_wiring(chosen, [run.recording for run in runs]))
    fit = fit_rig(runs, start.params)
    if fit.doubt:
        raise UserError(f"no rig file was written, because {fit.doubt}")
    return Identification(fit.calibration.rig, fit.prediction.errors(), fit, start)


def export_recording(
    recording: Source,
    out: str | Path,
    *,
    format: str = "csv",
    policy: str | Path | None = None,
    config: str | Path | None = None,
) -> None:
    """Write a recording in another format.

    Args:
        recording: A path or a `Recording`.
        out: The new file, or for a dataset the new folder.
        format: `csv` or `minari`.
        policy: The policy that ran, if the recording does not store its contract.
        config: A preset or a settings file that names that contract instead.
    """
    from furuta_ros.analysis.identification.commands import known_contract
    from furuta_ros.learning.offline import MINARI_JOB, write_minari
    from furuta_ros.recordings.csv_log import write_csv

    out = Path(out).expanduser()
    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    if policy and config:
        raise UserError("--policy and --config both name the contract, so give only one")
    if format == "csv":
        require_vacant(out)
    else:
        require_available(out, MINARI_JOB, "choose another name")
    given = Contract.parse(read_config(str(config))) if config else contract_of(policy)
    run = as_recording(recording)
    contract = known_contract(run, given)
    if format == "csv":
        write_csv(out, dataclasses.replace(run, contract=contract))
    elif contract:
        write_minari(out, run, contract)
    else:
        raise UserError(f"{run.name} does not store its contract; give --policy or --config")


def as_recording(source: Source) -> Recording:
    return source if isinstance(source, Recording) else load_recording(source)


def contract_of(policy: str | Path | None) -> Contract | None:
    """The contract of the policy that ran, if one is named."""
    if policy and not (contract := own_contract(str(policy))):
        raise UserError(f"--policy is {policy}, which has no contract of its own")
    return contract if policy else None


def require_few(recordings: Sequence[Source]) -> None:
    """Refuse more recordings than one fit takes, before any is read."""
    from furuta_ros.analysis.identification.measurement import MAX_RUNS

    if not 0 < len(recordings) <= MAX_RUNS:
        raise UserError(f"{len(recordings)} recordings are given, and the limit is {MAX_RUNS}")


def require_rig_outputs(path: Path) -> None:
    """Refuse a name under which a rig file and its plot cannot be written."""
    if path.is_dir() or path.suffix.lower() == ".png":
        raise UserError(f"--out is {path}, but it must name a new rig file, such as my_rig.yaml")
    require_vacant(path.with_suffix(".png"), path, advice="choose another --out")


def _with_wiring(chosen: ChosenRig, recordings: list[Recording]) -> RigParams:
    """The rig with the wiring that the recordings carry, but for the keys that --rig names."""
    named = set() if chosen.is_policys_own else chosen.params.model_fields_set
    wiring: dict[str, object] = {}
    for recording in recordings:
        for key in sorted(recording.wiring.keys() - named):
            if wiring.setdefault(key, recording.wiring[key]) != recording.wiring[key]:
                raise UserError(
                    f"{recording.name} was recorded with another {key} than the recordings "
                    "before it; leave it out, or give the right value in a --rig file"
                )
    return chosen.params.replace(**wiring)
