"""`furuta identify`."""

from pathlib import Path

import click

from furuta_ros.analysis.recordings.recording import Recording
from furuta_ros.cli.options import PATH
from furuta_ros.cli.report import namespace_option, policy_option
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.policy.choice import ChosenRig, choose_rig
from furuta_ros.policy.saved import read_contract
from furuta_ros.storage import require_vacant, write_atomically


@click.command("identify")
@click.argument("recordings", metavar="RECORDING...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="FILE", required=True, help="The new rig file.")
@click.option("--rig", type=PATH, metavar="FILE", help="A rig file to start from.")
@policy_option
@namespace_option
def command(
    recordings: tuple[Path, ...],
    out: Path,
    rig: Path | None,
    policy: Path | None,
    namespace: str | None,
) -> None:
    """Fit a rig file to recorded runs or free swings.

    A plot beside the rig file compares its predictions with samples left out of the fit.
    A fit that predicts badly, or determines nothing, is refused.

    \b
    Example:
      furuta identify bags/first --out my_rig.yaml
      furuta train --rig my_rig.yaml --out runs/mine
    """
    from furuta_ros.analysis.identification.commands import with_contract
    from furuta_ros.analysis.identification.measurement import MAX_RUNS
    from furuta_ros.analysis.identification.rig_fit import fit_rig
    from furuta_ros.analysis.plots.run import plot_prediction
    from furuta_ros.analysis.recordings.reading import read_recording

    if len(recordings) > MAX_RUNS:
        raise UserError(f"{len(recordings)} recordings are given, and the limit is {MAX_RUNS}")
    if out.is_dir() or out.suffix.lower() == ".png":
        raise UserError(f"--out is {out}, but it must name a new rig file, such as my_rig.yaml")
    plot = out.with_suffix(".png")
    for path in (out, plot):
        require_vacant(path, "choose another --out")
    chosen, contract = choose_rig(rig, policy), read_contract(policy) if policy else None
    runs = [with_contract(read_recording(path, namespace), contract) for path in recordings]

    base = _with_wiring(chosen, [run.recording for run in runs])
    calibration, prediction, name, doubt = fit_rig(runs, base)
    if doubt:
        raise UserError(f"no rig file was written, because {doubt}")
    write_atomically(plot, plot_prediction(prediction, f"{name}: samples left out of the fit"))
    write_atomically(out, calibration.to_yaml().encode())
    click.echo(f"{chosen._replace(params=base)} for what the recordings do not show\n")
    click.echo("\n".join(map(str, calibration.findings)))
    click.echo(f"\nOn samples left out of the fit: {prediction.summary()}")
    click.echo(f"Wrote {out} and {plot}")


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
