"""`furuta tune`."""

import json
import shlex
import time
from pathlib import Path

import click

from furuta_ros.cli.flash import port_option
from furuta_ros.cli.options import PATH, SEED, json_option, rig_option
from furuta_ros.cli.terms import Explained
from furuta_ros.contract import RigFault, RigParams, read_rig
from furuta_ros.drivers.port import choose_port
from furuta_ros.errors import UserError
from furuta_ros.policy import saved
from furuta_ros.policy.choice import choose_rig
from furuta_ros.policy.student import Student
from furuta_ros.resources import bundled_policy
from furuta_ros.storage import holding


@click.command("tune", cls=Explained)
@port_option
@click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="A new folder, or one to go on with."
)
@click.option(
    "--policy",
    type=PATH,
    metavar="DIR",
    help="The policy to start from. Default: the bundled one that suits the rig best.",
)
@rig_option
@click.option("--yes", is_flag=True, help="Move the motor without asking first.")
@click.option("--seed", type=SEED, default=0, show_default=True)
@json_option
def command(
    port: str | None,
    out: Path,
    policy: Path | None,
    rig: Path | None,
    yes: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Take a freshly wired rig to a policy of its own.

    It checks the rig, sways the arm gently, fits the twin to what it sees, trains there, and tries
    the result on the rig, again if need be. After Ctrl-C, the same command goes on where it was.

    \b
    Example:
      furuta tune --port /dev/ttyUSB0 --out runs/mine
      furuta launch real policy:=runs/mine
    """
    from furuta_ros.learning.tuning.folder import TuneFolder
    from furuta_ros.learning.tuning.guide import MAX_TRIALS, Guide
    from furuta_ros.learning.tuning.station import SerialStation
    from furuta_ros.learning.tuning.terminal import AtTerminal

    started_s, folder = time.monotonic(), TuneFolder(out)
    click.get_current_context().with_resource(holding(out))
    if policy and isinstance(saved.load(policy).controller, Student):
        raise UserError(f"{policy} is a student, which cannot learn; start from its teacher")
    starts = (
        [saved.find_policy(policy)] if policy else [*map(bundled_policy, ("robust", "adaptive"))]
    )
    chosen, device = choose_rig(rig, policy, drives_motor=True), choose_port(port)
    folder.require_same(starts[0] if policy else None, chosen.params if rig else None)
    guide = Guide(SerialStation(device), folder, starts, chosen.params, AtTerminal(yes), seed)
    click.echo(f"{chosen} as a first guess.", err=True)
    again = "The same command goes on from here"
    try:
        passed = guide.run()
    except RigFault as fault:
        raise click.ClickException(f"the motor is off: {fault}. {again}") from None
    except KeyboardInterrupt:
        click.echo(f"\nInterrupted, with the motor off and nothing lost. {again}.", err=True)
        raise click.Abort from None

    progress = folder.progress
    if as_json:
        figures = progress.model_dump(include={"rig_time_s", "trials", "passed"})
        click.echo(json.dumps(figures | {"wall_time_s": round(time.monotonic() - started_s, 1)}))
    if not passed:
        raise click.ClickException(
            f"the pendulum stood in none of {MAX_TRIALS} trials. {out / 'report.png'} shows the "
            f"last, and {out / 'rig.png'} how well the twin fits. {again}"
        )
    words = ["furuta", "launch", "real", f"port:={device}", f"policy:={out}"]
    if read_rig(out / saved.RIG_FILE).steps_per_rev > RigParams.parse({}).steps_per_rev:
        words.append(f"rig:={out / saved.RIG_FILE}")
    click.echo(
        f"Tuned with {progress.rig_time_s:.1f} s of rig time. {out} holds the policy, its "
        f"rig.yaml, the recordings and report.png. Run it with: {shlex.join(words)}",
        err=as_json,
    )
