"""The node that owns the loop's clock and the motor. The twin and the driver both are one."""

import json
import statistics
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from std_srvs.srv import SetBool, Trigger

from furuta_ros.contract import Fault, RigFault
from furuta_ros.contract.frame import JOINTS
from furuta_ros.drivers.interface import Rig
from furuta_ros.msg import Action, Episode, RigStatus
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.process import ending_on_signals
from furuta_ros.recordings.tick import Activity, RigState, Tick
from furuta_ros.runner.runner import Runner

_PEER_PATIENCE_S = 60.0
_MATCHING_S = 0.5  # For the peers to discover each other as well as they have been discovered.
_LINGER_S = 2.0
_LATE = "actions are ignored because they come late: each must arrive within {:.0f} ms"
_DOUBTFUL = f"the arm's zero is doubtful: {Fault.ZERO_DOUBTFUL.cause}"
_UNNAMED = "actions are ignored because they name no sample: copy `header` and `sample` to each"


class RigNode(GraphNode):
    """The node that runs a `Runner` on the rig that a subclass opens."""

    drains = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.period_s = 1 / self.setup.contract.control_freq_hz
        self._joint_states = self.create_publisher(*topics.JOINT_STATES)
        self._statuses = self.create_publisher(*topics.STATUS)
        self.subscribe(topics.ACTION, self._on_action)
        self.subscribe(topics.EPISODE, self._on_episode)
        self.create_service(SetBool, "rig/engage", self._on_engage)
        self.create_service(Trigger, "rig/reset", self._on_reset)
        self.create_service(Trigger, "rig/stop", self._on_stop)
        self.create_service(Trigger, "rig/centred", self._on_centred)
        self._status = RigStatus()
        self._joint_state: JointState | None = None
        self._ticked_s = self._diagnosed_s = time.monotonic()
        self._start_s = self._ticked_s + _PEER_PATIENCE_S
        self._exit_s: float | None = None
        self._ticks = self._scored_episode = 0
        self._latencies_s: list[float] = []
        self._ignored = self._advice = ""
        self.counts.update(late_actions=0, doubled_actions=0, faults=0)
        self._waiting = self.every(0.05, self._await_peers)
        self.get_logger().info(str(self.setup.chosen_rig))
        self.runner = Runner(self.open_rig(), self.setup.contract, self.setup.rig, self.setup.plan)
        self.runner.tell = self._tell
        self._activities, self._activity = self.create_publisher(*topics.ACTIVITY), Activity.USUAL
        self._wiring = self.create_publisher(*topics.WIRING)
        self._wiring.publish(String(data=json.dumps(self.runner.params.wiring)))

    def open_rig(self) -> Rig:
        raise NotImplementedError

    def start(self) -> None:
        """Start the loop's clock."""
        self._ticked_s = time.monotonic()
        self.every(self.period_s, self.on_timer)

    def _await_peers(self) -> None:
        publishers = self.get_publishers_info_by_topic(topics.DIAGNOSTICS.name)
        present = {p.node_name for p in publishers if p.node_namespace == self.get_namespace()}
        absent = set(filter(None, self.setup.arguments.wait_for.split(","))) - present
        if not absent:
            self._start_s = min(self._start_s, time.monotonic() + _MATCHING_S)
        if time.monotonic() >= self._start_s:
            if absent:
                self.get_logger().warning(f"Starting without {', '.join(sorted(absent))}")
            self.destroy_timer(self._waiting)
            self.start()

    def on_timer(self) -> None:
        self.publish(self.advance(self.time_tick()), self.steady_time_ns())

    def time_tick(self) -> float:
        """How long the timer took."""
        before_s, self._ticked_s = self._ticked_s, time.monotonic()
        return self._ticked_s - before_s

    def advance(self, tick_s: float) -> Tick:
        """Take the next sample."""
        if self.count_publishers(self._statuses.topic_name) > 1:
            self.runner.fail(RigFault(Fault.SECOND_RIG))
        return self.runner.tick(tick_s)

    def publish(self, tick: Tick, stamp_ns: int) -> None:
        """Send a new sample and its status."""
        header, self._joint_state = Header(stamp=Time(nanoseconds=stamp_ns).to_msg()), None
        if tick.sample:
            _, *state = (float(each[0]) for each in tick.sample)
            joints = {"name": JOINTS, "position": state[:2], "velocity": state[2:]}
            self._joint_state = JointState(header=header, **joints)
        name = {"sample": self._status.sample + 1, "contract_id": self.contract_id}
        self._status = RigStatus(header=header, **name, **tick.status_fields())
        self.send_sample()
        if self.runner.activity != self._activity:
            self._activity = self.runner.activity
            self._activities.publish(String(data=self._activity.value))
        self._ticks += 1
        self._latencies_s += [tick.latency_s] if tick.answered else []
        self._end_if_over()

    def send_sample(self) -> None:
        """Send the newest sample, perhaps again."""
        self._statuses.publish(self._status)
        if self._joint_state:
            self._joint_states.publish(self._joint_state)

    def _tell(self, words: str, is_fault: bool) -> None:
        if is_fault:
            self.counts["faults"] += 1
            self.get_logger().error(f"{words}; {self._ignored}" if self._ignored else words)
            self.publish_diagnostics()
        else:
            self.get_logger().info(words)

    def _end_if_over(self) -> None:
        """Stay until the last episode is scored, or for long enough that a fault can be seen."""
        runner = self.runner
        if runner.exit_status is None:
            self._exit_s = None
            return
        self._exit_s = self._exit_s or time.monotonic() + _LINGER_S
        is_scored = self._scored_episode == runner.episode - 1
        if time.monotonic() > self._exit_s or (is_scored and runner.state is not RigState.FAULT):
            self.exit_status = runner.exit_status
            if runner.is_complete and runner.exit_status and runner.state is not RigState.FAULT:
                self.get_logger().error("No episode of this run was completed")

    def _on_action(self, message: Action) -> None:
        status = self._status
        if message.sample != status.sample or message.header.stamp != status.header.stamp:
            self.counts["late_actions"] += 1
            is_old = 0 < message.sample < status.sample and message.header != status.header
            self._ignored = _LATE.format(self.period_s * 1e3) if is_old else _UNNAMED
        elif not self.runner.awaits_answer:
            self.counts["doubled_actions"] += 1
        else:
            self.runner.answer(message.action)
            self._ignored = ""

    def _why_unanswered(self, is_unanswered: bool) -> str:
        """Why actions do not count, if there is a cause to be seen."""
        senders = self.get_publishers_info_by_topic(self.resolve_topic_name(topics.ACTION.name))
        if len(senders) > 1:
            return "several nodes publish actions; only the first answer to a sample counts"
        if not is_unanswered or self._ignored:
            return self._ignored if is_unanswered else ""
        if not senders or senders[0].topic_type != "furuta_ros/msg/Action":
            return "no node publishes furuta_ros/msg/Action on `action` in this namespace yet"
        is_unreliable = senders[0].qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
        return "actions cannot arrive: publish them with reliable QoS" if is_unreliable else ""

    def _on_episode(self, message: Episode) -> None:
        self._scored_episode = message.episode

    def _on_engage(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        if not request.data:
            self.runner.stop("disengaged by rig/engage")
        elif self.runner.is_held:
            self.runner.restart()
        response.success = not (request.data and self.runner.is_held)
        response.message = self.runner.reason or "engaged, or about to be after a reset"
        return response

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self.runner.is_held:
            response.message = f"{self.runner.reason}; call rig/engage to go on"
        else:
            self.runner.restart()
            response.success, response.message = True, "resetting"
        return response

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.runner.stop("stopped by rig/stop")
        response.success, response.message = True, "motor off until rig/engage"
        return response

    def _on_centred(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self.runner.is_held:
            response.message = "the rig is in use; call rig/stop before you touch the arm"
            return response
        with ending_on_signals():  # The motor is off, and the pendulum may take long to hang still.
            self.runner.confirm_centre()
        response.success, response.message = not self.runner.is_held, self.runner.reason or "zeroed"
        return response

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        now_s, runner, latencies_s = time.monotonic(), self.runner, self._latencies_s or [0.0]
        values = {
            "state": runner.state.name.lower(),
            "engaged": runner.engaged,
            "missed_ticks": runner.missed_ticks,
            "rate_hz": f"{self._ticks / (now_s - self._diagnosed_s):.2f}",
            "latency_median_ms": f"{statistics.median(latencies_s) * 1e3:.2f}",
            "latency_max_ms": f"{max(latencies_s) * 1e3:.2f}",
        }
        is_mostly_unanswered = 2 * len(self._latencies_s) <= self._ticks
        advice = self._why_unanswered(runner.awaits_answer and is_mostly_unanswered)
        if advice and advice != self._advice:
            self.get_logger().warning(advice)
        self._diagnosed_s, self._ticks, self._latencies_s, self._advice = now_s, 0, [], advice
        values |= runner.health()
        doubt = _DOUBTFUL if values.get("arm_zero") == "doubtful" else ""
        trouble = runner.reason or advice or doubt
        level = DiagnosticStatus.WARN if trouble else DiagnosticStatus.OK
        if runner.state is RigState.FAULT:
            level = DiagnosticStatus.ERROR
        return level, trouble or runner.state.name.lower(), values

    def wind_down(self, is_ctrl_c: bool) -> bool:
        if (
            is_ctrl_c and self.runner.is_parking
        ):  # The run had ended already, so this asks for haste.
            return False
        self.runner.finish("stopped by Ctrl-C" if is_ctrl_c else "the run was told to end")
        return self.runner.is_parking

    def pause(self) -> None:
        self.runner.stop("stopped by Ctrl-Z; after `fg`, call rig/engage to go on, or press Ctrl-C")

    def close(self) -> None:
        self.runner.close()
