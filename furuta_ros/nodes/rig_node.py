"""The node that owns the loop's clock and the motor. The twin and the driver both are one."""

import statistics
import time
from typing import Any

import rclpy.time
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from furuta_ros.contract import Rig
from furuta_ros.contract.frame import JOINTS
from furuta_ros.drivers.serial_rig import DOUBTFUL_ZERO, SerialRig
from furuta_ros.msg import Action, Episode, RigStatus
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.runner.runner import RigState, Runner, Tick

_PEER_PATIENCE_S = 60.0
_MATCHING_S = 0.5  # For the peers to discover each other as well as they have been discovered.
_LINGER_S = 2.0
_LATE = "actions are ignored because they come late: each must arrive within {:.0f} ms"
_UNNAMED = (
    "actions are ignored because they name no sample: copy the observation's header and sample"
)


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
        self._status = RigStatus()
        self._joint_state: JointState | None = None
        self._sampled_s = self._ticked_s = self._diagnosed_s = time.monotonic()
        self._start_s = self._sampled_s + _PEER_PATIENCE_S
        self._exit_s: float | None = None
        self._latency_s, self._ticks, self._scored_episode = 0.0, 0, 0
        self._latencies_s: list[float] = []
        self._is_winding_down = self._was_parking = False
        self._ignored = self._advice = ""
        self._reported = ("", False)  # The last reason, and whether it was a fault.
        self.counts.update(missed_ticks=0, late_actions=0, doubled_actions=0, faults=0)
        self._waiting = self.every(0.05, self._await_peers)
        self.get_logger().info(self.setup.rig_note)
        self.rig = self.open_rig()
        self.loop = Runner(self.rig, self.setup, keeps_zero=isinstance(self.rig, SerialRig))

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
        tick_s, was_running = self.time_tick(), self.loop.state is RigState.RUNNING
        tick = self.advance(tick_s)
        self.counts["missed_ticks"] += was_running and not tick.answered
        self.publish(tick, tick_s, rclpy.time.Time(nanoseconds=self.steady_time_ns()).to_msg())

    def time_tick(self) -> float:
        """How long the timer took. Ticks that it skipped in an episode count as missed."""
        now_s = time.monotonic()
        tick_s, self._ticked_s = now_s - self._ticked_s, now_s
        if self.loop.state is RigState.RUNNING:
            self.counts["missed_ticks"] += max(0, int(tick_s / self.period_s + 0.25) - 1)
        return tick_s

    def advance(self, tick_s: float) -> Tick:
        """Take the next sample."""
        if self.count_publishers(self._statuses.topic_name) > 1:
            self.loop.fail("a second rig node uses these topics; give each rig a namespace")
        return self.loop.tick(tick_s)

    def publish(self, tick: Tick, tick_s: float, stamp: Time) -> None:
        """Send a new sample and its status."""
        self._sampled_s = time.monotonic()
        header = Header(stamp=stamp)
        self._joint_state = None
        if tick.sample:
            _, arm, pendulum, arm_speed, pendulum_speed = (float(v[0]) for v in tick.sample)
            position, velocity = [arm, pendulum], [arm_speed, pendulum_speed]
            self._joint_state = JointState(
                header=header, name=JOINTS, position=position, velocity=velocity
            )
        self._status = RigStatus(
            header=header,
            sample=self._status.sample + 1,
            episode=tick.episode,
            step=tick.step,
            state=int(tick.state),
            engaged=self.loop.engaged,
            ended=tick.ended,
            reason=self.loop.reason,
            contract_id=self.contract_id,
            tick_s=tick_s,
            answered=tick.answered,
            latency_s=self._latency_s if tick.answered else 0.0,
            applied_action=tick.applied_action,
            missed_ticks=self.counts["missed_ticks"],
        )
        self.send_sample()
        self._ticks += 1
        self._report(tick)

    def send_sample(self) -> None:
        """Send the newest sample, perhaps again."""
        self._statuses.publish(self._status)
        if self._joint_state:
            self._joint_states.publish(self._joint_state)

    def _report(self, tick: Tick) -> None:
        loop = self.loop
        if (news := (loop.reason, loop.state is RigState.FAULT)) != self._reported:
            self._reported = news
            if loop.reason and (loop.state is RigState.FAULT or tick.ended == "fault"):
                self.counts["faults"] += 1
                self.get_logger().error(
                    f"Motor off: {loop.reason}{self._ignored and '; '}{self._ignored}"
                )
                self.publish_diagnostics()
            elif loop.reason:
                prefix = "" if loop.engaged else "Motor off: "
                self.get_logger().info(prefix + loop.reason)
        if loop.is_parking and not self._was_parking:
            self.get_logger().info("Parking the arm at the centre; Ctrl-C now stops at once")
        self._was_parking = loop.is_parking
        if self._is_winding_down and not loop.is_parking:
            self.exit_status = int(loop.state is RigState.FAULT)
            return
        failed = loop.state is RigState.FAULT and self.setup.episodes is not None
        if loop.is_parking or not (failed or loop.is_complete):
            self._exit_s = None
            return
        # Stay until the last episode is scored, or for long enough that a fault can be seen.
        self._exit_s = self._exit_s or time.monotonic() + _LINGER_S
        scored = self._scored_episode == loop.last_ended_episode
        if time.monotonic() > self._exit_s or (scored and not failed):
            self.exit_status = int(failed or not loop.ran_to_time)
            if not (failed or loop.ran_to_time):
                self.get_logger().error("No episode of this run was completed")

    def _on_action(self, message: Action) -> None:
        status = self._status
        if message.sample != status.sample or message.header.stamp != status.header.stamp:
            self.counts["late_actions"] += 1
            is_old = 0 < message.sample < status.sample and message.header != status.header
            self._ignored = _LATE.format(self.period_s * 1e3) if is_old else _UNNAMED
        elif not self.loop.awaits_answer:
            self.counts["doubled_actions"] += 1
        else:
            self.loop.answer(message.action)
            self._latency_s, self._ignored = time.monotonic() - self._sampled_s, ""
            self._latencies_s.append(self._latency_s)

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
            self.loop.stop("disengaged by rig/engage")
        elif self.loop.state in (RigState.STOPPED, RigState.FAULT) and not self.loop.is_complete:
            self.loop.restart()
        response.success = not (request.data and self.loop.is_complete)
        response.message = self.loop.reason or "engaged, or about to be after a reset"
        return response

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self.loop.state in (RigState.STOPPED, RigState.FAULT):
            response.message = f"{self.loop.reason}; call rig/engage to go on"
        else:
            self.loop.restart()
            response.success, response.message = True, "resetting"
        return response

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.loop.stop("stopped by rig/stop")
        response.success, response.message = True, "motor off until rig/engage"
        return response

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        now_s, loop, latencies_s = time.monotonic(), self.loop, self._latencies_s or [0.0]
        values = {
            "state": loop.state.name.lower(),
            "engaged": loop.engaged,
            "rate_hz": f"{self._ticks / (now_s - self._diagnosed_s):.2f}",
            "latency_median_ms": f"{statistics.median(latencies_s) * 1e3:.2f}",
            "latency_max_ms": f"{max(latencies_s) * 1e3:.2f}",
        }
        advice = self._why_unanswered(
            loop.awaits_answer and 2 * len(self._latencies_s) <= self._ticks
        )
        if advice and advice != self._advice:
            self.get_logger().warning(advice)
        self._diagnosed_s, self._ticks, self._latencies_s, self._advice = now_s, 0, [], advice
        values |= self.rig.health()
        doubt = DOUBTFUL_ZERO if values.get("arm_zero") == "doubtful" else ""
        trouble = loop.reason or advice or doubt
        level = DiagnosticStatus.WARN if trouble else DiagnosticStatus.OK
        if loop.state is RigState.FAULT:
            level = DiagnosticStatus.ERROR
        return level, trouble or loop.state.name.lower(), values

    def wind_down(self) -> bool:
        if self.loop.is_parking:  # The run had ended already, so this asks for haste.
            return False
        self.loop.finish("stopped by Ctrl-C")
        self._is_winding_down = self.loop.is_parking
        return self._is_winding_down

    def pause(self) -> None:
        self.loop.stop("stopped by Ctrl-Z; after `fg`, call rig/engage to go on, or press Ctrl-C")

    def close(self) -> None:
        self.rig.close()
