"""A policy on the twin and its page, in one process with no ROS."""

import threading
import time

import numpy as np

from furuta_ros.dashboard.live import LivePage
from furuta_ros.dashboard.page import FRAME_S
from furuta_ros.graph.resolution import GraphSetup
from furuta_ros.policy import Aimed, Gain
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.arm_target import MAX_TARGET_RAD
from furuta_ros.policy.controller import GAIN_PREFIX
from furuta_ros.runner.episode_tracker import EpisodeTracker
from furuta_ros.runner.runner import RigState, Runner, Tick
from furuta_ros.sim.twin_rig import TwinRig, twin_dials

_TARGET = Gain(0, -MAX_TARGET_RAD, MAX_TARGET_RAD, "Where the arm goes while the pendulum stands.")
_FIRST_LOOK_S = 1.0


class Demo:
    """It starts once somebody looks, so that nobody misses the swing-up."""

    def __init__(self, setup: GraphSetup) -> None:
        self._contract, self._policy = setup.contract, Aimed(setup.policy)
        self._twin = TwinRig(setup.contract, setup.rig, np.random.default_rng(setup.arguments.seed))
        self._loop, self._must_stop = Runner(self._twin, setup), threading.Event()
        self._tracker: EpisodeTracker | None = None
        self.live = LivePage(setup, self)
        self.live.add_dials(twin_dials(setup.rig) | setup.policy.dials)
        self.live.add_dials({"arm_target_rad": _TARGET})

    def run(self) -> None:
        """Run until interrupted. On a busy computer the twin only falls behind."""
        period_s, time_s, watched_s = 1 / self._contract.control_freq_hz, 0.0, 0.0
        due_s = drawn_s = counted_s = time.monotonic()
        ticks = 0
        while True:
            if self._must_stop.is_set():
                self._must_stop.clear()
                self._loop.stop("stopped on the page")
            tick, time_s, ticks = self._loop.tick(period_s), time_s + period_s, ticks + 1
            watched_s += period_s * self.live.page.is_watched
            assert tick.sample
            self.live.history.add_tick(tick.sample._replace(time_s=np.array([time_s])), tick)
            self.live.hear(time_s, tick, self._loop.engaged, self._loop.reason)
            if self._loop.awaits_answer and watched_s > _FIRST_LOOK_S:
                self._answer(tick)
            if (now_s := time.monotonic()) > counted_s + 1:
                self.live.figures = {"Rate": f"{ticks / (now_s - counted_s):.0f} Hz"}
                counted_s, ticks = now_s, 0
            if now_s > drawn_s + FRAME_S - period_s / 2:
                drawn_s = now_s
                self.live.refresh()
            due_s = max(due_s + period_s, now_s - 5 * period_s)
            time.sleep(max(0.0, due_s - time.monotonic()))

    def stop(self) -> None:
        self._must_stop.set()

    def start(self) -> None:
        if self._loop.state in (RigState.STOPPED, RigState.FAULT):
            self._loop.restart()

    def reset(self) -> None:
        if self._loop.state not in (RigState.STOPPED, RigState.FAULT):
            self._loop.restart()

    def push(self, speed_rad_s: float) -> None:
        self._twin.poke(speed_rad_s)

    def set_dial(self, name: str, value: float) -> None:
        if name == "arm_target_rad":
            self._policy.target_rad = value
        else:
            (self._policy.policy if name.startswith(GAIN_PREFIX) else self._twin).set_dial(
                name, value
            )
        self.live.follow_dial(name, value)

    def _answer(self, tick: Tick) -> None:
        assert tick.sample
        if tick.step and self._tracker:
            self._tracker.advance(tick.step, tick.applied_action, tick.sample)
        else:
            self._tracker = EpisodeTracker(self._contract, tick.episode, 0, tick.sample)
            self._policy.reset()
        self._loop.answer(float(self._policy(self._tracker.observation)[0, 0]))
        if isinstance(adaptive := self._policy.policy.controller, Adaptive):
            self.live.findings, self.live.warnings = (
                adaptive.findings(),
                {"policy": adaptive.obstacle()},
            )
