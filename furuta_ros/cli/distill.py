"""`furuta distill`."""

import time
from multiprocessing.pool import ThreadPool
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from furuta_ros.cli.command import argument, option
from furuta_ros.cli.options import PrintsScores, UsesRig, UsesSeed
from furuta_ros.cli.score_table import print_scores
from furuta_ros.drivers.firmware.program import pack_program, require_standalone
from furuta_ros.policy import saved
from furuta_ros.policy.setup import resolve
from furuta_ros.resources import as_typed
from furuta_ros.storage import creating

EPISODES = 256


class Distill(PrintsScores, UsesSeed, UsesRig):
    """Shrink a saved policy to a student that fits on the Nano.

    The twin is that of --rig, or else the one that POLICY was trained in, and the student
    keeps it as its own rig. A student that is much worse than its teacher is not saved.

    \b
    Example:
      furuta distill runs/first --out runs/student
      furuta flash --policy runs/student
    """

    policy: Path = argument()
    out: Path = option("DIR", ...)
    """A new folder for the student."""

    def run(self) -> None:
        from furuta_ros.learning.distill.dagger import ROUNDS, Distillation, shortcoming
        from furuta_ros.sim.evaluation import evaluate

        started_s = time.monotonic()
        click.get_current_context().with_resource(creating(self.out, "distill"))
        setup = resolve(saved.load(self.policy), rig=self.rig)
        teacher, params = setup.policy, setup.rig
        require_standalone(teacher.contract, params)
        rounds = Distillation(teacher, params, self.seed).rounds()
        click.echo(setup.chosen_rig, err=True)
        *_, student = track(rounds, "distilling", total=ROUNDS, console=Console(stderr=True))
        program = pack_program(teacher.contract, params, student)

        click.echo(f"Scoring both on the same {EPISODES} randomised episodes", err=True)
        contract = teacher.contract.replace(domain_randomization=True)
        jobs = [
            (controller, contract, params, EPISODES, self.seed) for controller in (teacher, student)
        ]
        with ThreadPool(len(jobs)) as pool:  # MuJoCo lets go of the interpreter's lock.
            scores = dict(zip(("teacher", "student"), pool.starmap(evaluate, jobs), strict=True))
        print_scores(scores)
        if reason := shortcoming(**scores):
            raise click.ClickException(
                f"the student is much worse than its teacher, and was not saved: {reason}. "
                "Try another --seed, or a teacher that has trained for longer"
            )
        saved.save_rig(self.out, params)
        saved.save(self.out, teacher.contract, student.to_tensors())
        shape = "-".join(str(len(weight)) for weight, _ in student.layers)
        click.echo(
            f"Distilled in {time.monotonic() - started_s:.0f} s: {shape}-1, {len(program):,} "
            f"bytes. Next: {as_typed(['furuta', 'flash', '--policy', str(self.out)])}"
        )
