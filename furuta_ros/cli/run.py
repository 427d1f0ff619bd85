"""`furuta run`."""

import contextlib
import gc
import sys
from contextlib import closing
from pathlib import Path

import click

from furuta_ros.analysis.verdict import NextSteps, judge_history
from furuta_ros.cli.command import argument, option, parse_pairs, without_none
from furuta_ros.cli.options import (
    HasTarget,
    MayHavePage,
    MovesMotor,
    PrintsJson,
    PrintsScores,
    TakesAnyPolicy,
)
from furuta_ros.cli.score_table import print_report
from furuta_ros.contract.scores import describe_episode
from furuta_ros.dashboard.link import RunLink
from furuta_ros.policy import Policy
from furuta_ros.policy.arm_target import choose_target
from furuta_ros.policy.setup import resolve
from furuta_ros.recordings.tick import Tick
from furuta_ros.runner.local import LocalRun, open_run
from furuta_ros.runner.runner import RunPlan


class RunOnRig(PrintsJson, PrintsScores, MayHavePage, HasTarget, TakesAnyPolicy, MovesMotor):
    """Run a policy on a rig, with no ROS.

    Centre the arm and let the pendulum hang first. POLICY is any that `furuta eval` takes, and is
    `adaptive` unless you name one. Ctrl-C parks the arm, and a second one stops the motor at once.

    \b
    Example:
      furuta run --port /dev/ttyUSB0 --web
      furuta run runs/mine --port COM3 --duration 10 --episodes 3 --record runs/bag
    """

    policy: str = argument(default="adaptive")
    duration: str | None = option("S")
    """Seconds an episode. Alone, it asks for one episode."""
    episodes: int | None = option("N", type=click.IntRange(1, 10**6))
    """Default: go on until Ctrl-C."""
    record: Path | None = option("PATH")
    """A new folder for a bag, or a new .csv file."""

    def run(self) -> None:
        keys, gains = without_none({"episode_length_s": self.duration}), parse_pairs(self.gain)
        setup = resolve(self.policy, self.config, self.rig, gains, keys, True, start=self.start)
        target = choose_target(self.target, 0.0, setup.rig)
        episodes = self.episodes or (1 if self.duration else None)
        steps, page = NextSteps.for_setup(setup, self.address), None
        # A controller may print, and the JSON must be alone.
        with contextlib.ExitStack() as stack, contextlib.redirect_stdout(sys.stderr):
            setup.policy.reset()  # A user's __init__ may be slow, or fail.
            if self.wants_page():
                page = stack.enter_context(closing(RunLink(self.web_port, setup, steps, {})))
                click.echo(f"The page is at {page.address}")
            plan = RunPlan(
                episodes, is_timed=bool(episodes), is_centred=self.centred, has_page=bool(page)
            )
            run = stack.enter_context(open_run(setup, self.address, plan, self.record))
            click.echo(setup.chosen_rig)
            run.arm_target_rad = target
            status = _drive(run, setup.policy, page)
        if verdict := judge_history(run.history, steps):
            print_report(run.history.recording(), verdict, self.as_json)
        elif self.as_json:
            click.echo("{}")
        sys.exit(status)


def _drive(run: LocalRun, policy: Policy, page: RunLink | None) -> int:
    """Run until the end, and return the exit status."""

    def follow(tick: Tick) -> None:
        if tick.ended:
            run.runner.tell(describe_episode(tick.episode, tick.ended, run.tracker.stats), False)
        if page:
            page.follow(run, tick)

    gc.freeze()  # Otherwise a garbage collection stops the loop to go through all of the imports.
    try:
        run.play(policy, follow)
    except KeyboardInterrupt:
        return 130
    return run.runner.exit_status or 0
