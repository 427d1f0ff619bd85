"""`furuta distill`."""

import shlex
import time
from multiprocessing.pool import ThreadPool
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from furuta_ros.cli.options import PATH, SEED, rig_option
from furuta_ros.cli.score_table import print_scores
from furuta_ros.cli.terms import SCORES, Explained
from furuta_ros.contract import warn_of_lower_caps
from furuta_ros.drivers.firmware.program import pack_program
from furuta_ros.policy import saved
from furuta_ros.policy.choice import choose_rig
from furuta_ros.storage import creating

EPISODES = 256


@click.command("distill", cls=Explained, tables={"Scores": SCORES})
@click.argument("policy", type=PATH)
@click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="A new folder for the student."
)
@rig_option
@click.option("--seed", type=SEED, default=0, show_default=True)
def command(policy: Path, out: Path, rig: Path | None, seed: int) -> None:
    """Shrink a saved policy to a student that fits on the Nano.

    The twin is that of --rig, or else the one that POLICY was trained in, and the student
    keeps it as its own rig. A student that is much worse than its teacher is not saved.

    \b
    Example:
      furuta distill runs/first --out runs/student
      furuta flash --policy runs/student
    """

    from furuta_ros.learning.distill.dagger import ROUNDS, Distillation, shortcoming
    from furuta_ros.sim.evaluation import evaluate

    started_s = time.monotonic()
    click.get_current_context().with_resource(creating(out, "distill"))
    teacher = saved.load(policy)
    chosen_rig = choose_rig(rig, policy)
    params = chosen_rig.params
    warn_of_lower_caps(teacher.contract, params)
    rounds = Distillation(teacher, params, seed).rounds()
    click.echo(chosen_rig, err=True)
    *_, student = track(rounds, "distilling", total=ROUNDS, console=Console(stderr=True))
    program = pack_program(teacher.contract, params, student)

    click.echo(f"Scoring both on the same {EPISODES} randomised episodes", err=True)
    contract = teacher.contract.replace(domain_randomization=True)
    jobs = [(controller, contract, params, EPISODES, seed) for controller in (teacher, student)]
    with ThreadPool(len(jobs)) as pool:  # MuJoCo lets go of the interpreter's lock.
        scores = dict(zip(("teacher", "student"), pool.starmap(evaluate, jobs), strict=True))
    print_scores(scores)
    if reason := shortcoming(**scores):
        raise click.ClickException(
            f"the student is much worse than its teacher, and was not saved: {reason}. "
            "Try another --seed, or a teacher that has trained for longer"
        )
    saved.save_rig(out, params)
    saved.save(out, teacher.contract, student.to_tensors())
    shape = "-".join(str(len(weight)) for weight, _ in student.layers)
    click.echo(
        f"Distilled in {time.monotonic() - started_s:.0f} s: {shape}-1, {len(program):,} bytes. "
        f"Next: furuta flash --policy {shlex.quote(str(out))}"
    )
