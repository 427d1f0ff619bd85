"""`furuta demo`."""

from functools import partial

import numpy as np

from furuta_ros.analysis.verdict import NextSteps
from furuta_ros.cli.command import argument
from furuta_ros.cli.options import HasStart, OpensPage, UsesRig
from furuta_ros.dashboard.link import RunLink
from furuta_ros.drivers.interface import Metronome
from furuta_ros.policy import Policy
from furuta_ros.policy.setup import resolve
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan

_FIRST_LOOK_S = 1.0


class Demo(OpensPage, HasStart, UsesRig):
    """Watch a simulated pendulum in the browser, and push it.

    POLICY is what controls it: adaptive (the default), robust, classical, a folder that
    `furuta train` made, FILE.onnx or FILE.py:Class. This needs no ROS and no rig.

    \b
    Example:
      furuta demo
      furuta demo classical --web-port 8081
    """

    policy: str = argument(default="adaptive")

    def run(self) -> None:
        from furuta_ros.sim.twin_rig import TwinRig, twin_dials

        setup = resolve(self.policy, rig=self.rig, start=self.start)
        page = RunLink(self.web_port, setup, NextSteps.for_setup(setup), twin_dials(setup.rig))
        twin = TwinRig(setup.contract, setup.rig, np.random.default_rng(0), setup.start)
        run = LocalRun(
            Runner(
                twin,
                setup.contract,
                setup.rig,
                RunPlan(is_timed=False, has_page=True, start=setup.start),
            )
        )
        try:
            self.serve(page.address, partial(_play, run, setup.policy, page))
        finally:
            page.close("Not live: the demo has ended.")


def _play(run: LocalRun, policy: Policy, page: RunLink) -> None:
    """It starts once somebody looks, so that nobody misses the swing-up."""
    metronome, watched_s = Metronome(1 / policy.contract.control_freq_hz), 0.0
    while True:
        tick_s = metronome.wait()
        watched_s += tick_s if page.is_watched else 0
        page.follow(run, run.step(policy) if watched_s > _FIRST_LOOK_S else run.tick())
