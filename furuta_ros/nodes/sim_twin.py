"""`sim_twin`: the MuJoCo twin as the rig, in real time or in lock-step."""

import time

import numpy as np
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from furuta_ros.contract import Rig
from furuta_ros.graph.rig_loop import State
from furuta_ros.nodes import topics
from furuta_ros.nodes.rig_node import RigNode
from furuta_ros.sim.twin_rig import TwinRig

POKE_RAD_S = 12.0  # More than the arm can catch.
_RESEND_S = 0.5


class SimTwin(RigNode):
    """The rig node of the twin. In lock-step the next sample follows the action at once."""

    def open_rig(self) -> Rig:
        setup = self.setup
        self._twin = TwinRig(setup.contract, setup.rig, np.random.default_rng(setup.arguments.seed))
        self._in_lockstep = False
        self._sent_s = self._episode_time_s = 0.0
        self._clock_ns = 0
        self.create_service(Trigger, "sim/poke", self._on_poke)
        return self._twin

    def start(self) -> None:
        self._in_lockstep = self.setup.arguments.lockstep
        if self._in_lockstep:
            self._clocks = self.create_publisher(*topics.CLOCK)
        else:
            super().start()

    def work(self) -> bool:
        if not self._in_lockstep:
            return False
        waited_s = time.monotonic() - self._sent_s
        if self.loop.awaits_answer:
            if waited_s > _RESEND_S:  # A node may have started late.
                self.send_sample()
                self._sent_s = time.monotonic()
            return False
        if self.loop.state in (State.STOPPED, State.FAULT) and waited_s < self.period_s:
            return False
        self._step()
        return not self.loop.awaits_answer

    def _step(self) -> None:
        tick = self.advance(self.period_s)
        assert tick.sample
        # The twin's own time starts again with each reset.
        time_s = float(tick.sample.time_s[0])
        tick_s = time_s - self._episode_time_s if time_s else self.period_s
        self._episode_time_s = time_s
        self._clock_ns += round(tick_s * 1e9)
        stamp = Time(nanoseconds=self._clock_ns).to_msg()
        self.publish(tick, tick_s, stamp)
        self._clocks.publish(Clock(clock=stamp))
        self._sent_s = time.monotonic()

    def _on_poke(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._twin.poke(POKE_RAD_S)
        response.success, response.message = True, f"added {POKE_RAD_S:g} rad/s to the pendulum"
        return response
