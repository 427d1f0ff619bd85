"""`sim_twin`: the MuJoCo twin as the rig, in real time or in lock-step."""

import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from furuta_ros.drivers.interface import Rig
from furuta_ros.nodes import topics
from furuta_ros.nodes.rig_node import RigNode
from furuta_ros.nodes.runtime.parameters import declare_dials
from furuta_ros.recordings.tick import RigState
from furuta_ros.sim.twin_rig import TwinRig, twin_dials

_RESEND_S = 0.5
_PATIENCE_S = 5.0  # A controller that is silent for this long is not merely late.
_NOTABLE_MISSES = 0.1  # Of a second's ticks.
_BEHIND = (
    "the twin is falling behind real time: this computer is busy, or the controller is slow. "
    "On a real rig that would switch the motor off, as it does here with strict_timing:=true"
)


class SimTwin(RigNode):
    """The rig node of the twin. It has no motor to protect, so it waits for a late action.

    In lock-step it waits for nothing else: the next sample follows the action at once.
    """

    def open_rig(self) -> Rig:
        setup = self.setup
        self._twin = TwinRig(
            setup.contract, setup.rig, np.random.default_rng(setup.arguments.seed), setup.start
        )
        self._in_lockstep = False
        self._sent_s = self._twin_time_s = 0.0
        self._clock_ns = self._missed_before = 0
        self._answered_s, self._has_warned = 0.0, False
        self.create_service(Trigger, "sim/poke", self._on_poke)
        declare_dials(self, twin_dials(setup.rig), self._twin.set_dial)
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
        if self.runner.awaits_answer:
            self._remind()
            return False
        if self.runner.is_held and time.monotonic() < self._sent_s + self.period_s:
            return False
        self._step()
        self._clocks.publish(Clock(clock=self._status.header.stamp))
        return not self.runner.awaits_answer

    def on_timer(self) -> None:
        if self.setup.arguments.strict_timing:
            super().on_timer()
            return
        skipped = max(0, int(self.time_tick() / self.period_s + 0.25) - 1)
        if self.runner.state is RigState.RUNNING:
            self.runner.missed_ticks += skipped
        else:  # Between episodes its clock catches up.
            self._clock_ns = max(self._clock_ns, self.steady_time_ns() - round(self.period_s * 1e9))
        if self.runner.state is not RigState.RUNNING or not self.runner.awaits_answer:
            self._answered_s = time.monotonic()
        elif time.monotonic() < self._answered_s + _PATIENCE_S:
            self.runner.missed_ticks += 1
            self._remind()
            return
        self._step()

    def _remind(self) -> None:
        if time.monotonic() > self._sent_s + _RESEND_S:  # A node may have started late.
            self.send_sample()
            self._sent_s = time.monotonic()

    def _step(self) -> None:
        """Publish the next sample, stamped with the twin's own time."""
        tick = self.advance(self.period_s)
        tick_s, self._twin_time_s = tick.time_s - self._twin_time_s, tick.time_s
        self._clock_ns += round(tick_s * 1e9)
        self.publish(tick._replace(tick_s=tick_s), self._clock_ns)
        self._sent_s = time.monotonic()

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        level, message, values = super().diagnose()
        missed = self.runner.missed_ticks - self._missed_before
        self._missed_before = self.runner.missed_ticks
        is_behind = missed * self.period_s > _NOTABLE_MISSES
        if not is_behind or level != DiagnosticStatus.OK or self.setup.arguments.strict_timing:
            return level, message, values
        if not self._has_warned:
            self.get_logger().warning(_BEHIND)
        self._has_warned = True
        return DiagnosticStatus.WARN, _BEHIND, values

    def _on_poke(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        speed_rad_s = self.get_parameter("sim.poke_rad_s").value
        self._twin.set_dial("push", speed_rad_s)
        response.success, response.message = True, f"added {speed_rad_s:g} rad/s to the pendulum"
        return response
