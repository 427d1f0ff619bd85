"""`furuta identify`."""

from pathlib import Path

import click

from furuta_ros.cli.options import PATH
from furuta_ros.cli.report import namespace_option, policy_option
from furuta_ros.contract import read_rig
from furuta_ros.errors import UserError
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

    \b
    Example:
      furuta identify bags/first --out my_rig.yaml
      furuta train --rig my_rig.yaml --out runs/mine
    """
    from furuta_ros.analysis.identification.calibration import Calibration
    from furuta_ros.analysis.identification.commands import with_contract
    from furuta_ros.analysis.identification.measurement import MAX_RUNS, measure
    from furuta_ros.analysis.identification.prediction import predict
    from furuta_ros.analysis.plots.run import plot_prediction
    from furuta_ros.analysis.recordings.reading import read_recording

    if len(recordings) > MAX_RUNS:
        raise UserError(f"{len(recordings)} recordings are given, and the limit is {MAX_RUNS}")
    if out.is_dir() or out.suffix.lower() == ".png":
        raise UserError(f"--out is {out}, but it must name a new rig file, such as my_rig.yaml")
    plot = out.with_suffix(".png")
    for path in (out, plot):
        require_vacant(path, "choose another --out")
    base, contract = read_rig(rig), read_contract(policy) if policy else None
    runs = [with_contract(read_recording(path, namespace), contract) for path in recordings]

    estimates, timeline, held_out = measure(runs, base)
    calibration = Calibration(estimates, runs, base)
    prediction = predict(runs, timeline, calibration.rig, held_out)
    name = runs[timeline.source[held_out[0]]].recording.name
    write_atomically(plot, plot_prediction(prediction, f"{name}: samples left out of the fit"))
    write_atomically(out, calibration.to_yaml().encode())
    click.echo("\n".join(map(str, calibration.findings)))
    click.echo(f"\nOn samples left out of the fit: {prediction.summary()}")
    click.echo(f"Wrote {out} and {plot}")
