"""`hardware_driver`: a real rig."""

from std_srvs.srv import Trigger

from furuta_ros.drivers.firmware.program import pack_program
from furuta_ros.drivers.firmware.watched_rig import WatchedRig, open_watched
from furuta_ros.drivers.interface import Rig
from furuta_ros.drivers.real_rig import open_rig
from furuta_ros.errors import UserError
from furuta_ros.msg import Action
from furuta_ros.nodes.rig_node import RigNode
from furuta_ros.nodes.runtime.process import ending_on_signals
from furuta_ros.policy.student import ACTION_ONE, require_student
from furuta_ros.recordings.tick import RigState

_NEEDS_RIG_FILE = (
    "to learn on this {} rig, give the rig file that `furuta doctor --move` writes for it as rig:="
)
_POLLS_PER_TICK = 5
# A ceramic resonator may be 0.5% slow. Stamps may gain this much to keep up with the host's clock.
_CLOCK_TOLERANCE = 1.01


class HardwareDriver(RigNode):
    """The rig node of a real rig. It offers what the twin does, and `rig/take_over`."""

    _stamp_ns = 0

    @property
    def _watched(self) -> WatchedRig | None:
        return self.runner.rig if isinstance(self.runner.rig, WatchedRig) else None

    def open_rig(self) -> Rig:
        setup = self.setup
        with ending_on_signals():  # Waiting for the pendulum to hang still can take a minute.
            if setup.arguments.standalone:
                rig: Rig = self._watch()
            else:
                rig = open_rig(setup.arguments.address, setup.contract, setup.rig)
        if (
            setup.arguments.learn
            and (own := setup.rig.replace(**rig.parts)).wiring != setup.rig.wiring
        ):
            rig.close()
            raise UserError(_NEEDS_RIG_FILE.format(own.motor))
        health, did = rig.health(), "Watching" if rig.starts_itself else "Zeroed"
        self.get_logger().info(f"{did} the rig on {health['port']}: {health['firmware']}")
        return rig

    def _watch(self) -> WatchedRig:
        setup = self.setup
        student = require_student(setup.policy.controller, setup.arguments.policy or "the policy")
        program = pack_program(setup.contract, setup.rig, student)
        self.create_service(Trigger, "rig/take_over", self._on_take_over)
        return open_watched(setup.arguments.port, program, setup.contract, setup.rig)

    def start(self) -> None:
        if watched := self._watched:
            self.get_logger().info("The rig starts by itself, 3 s after the pendulum hangs still")
            watched.go()
            self.every(self.period_s / _POLLS_PER_TICK, self._follow)
        else:
            super().start()

    def _follow(self) -> None:
        """Publish each of the board's ticks, spaced by the board's clock."""
        while (watched := self._watched) and watched.next_tick():
            now_ns, tick_s = self.steady_time_ns(), watched.tick_s
            due_ns = self._stamp_ns + round(tick_s * _CLOCK_TOLERANCE * 1e9)
            self._stamp_ns = min(due_ns, now_ns) if self._stamp_ns else now_ns
            self.publish(self.advance(tick_s), self._stamp_ns)
            if self.runner.awaits_answer and watched.tick and not watched.host_drives:
                self.runner.answer(watched.tick.action / ACTION_ONE)
                self.runner.latency_s = watched.tick.latency_us / 1e6

    def _on_action(self, message: Action) -> None:
        if not self._watched or self._watched.host_drives:
            super()._on_action(message)

    def _on_take_over(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._watched and self.runner.state is RigState.RUNNING:
            self._watched.take_over()
            response.success = True
            response.message = "the action topic drives the motor until this episode ends"
        else:
            response.message = "no episode is running, so there is nothing to take over"
        return response
