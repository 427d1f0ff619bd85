"""`dashboard`: the page, fed from the graph's topics. It is no part of the control loop."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import ParameterEvent, ParameterType
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_parameter_events
from std_srvs.srv import SetBool, Trigger

from furuta_ros.contract import Sample
from furuta_ros.dashboard.live import LivePage
from furuta_ros.dashboard.page import FRAME_S
from furuta_ros.graph.sequence_filter import SequenceFilter
from furuta_ros.msg import Episode, RigStatus
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode, is_next, stamp_ns
from furuta_ros.nodes.runtime.pairing import Pairing
from furuta_ros.nodes.runtime.priority import give_way
from furuta_ros.policy import Gain
from furuta_ros.policy.adaptive.controller import Findings

_DIAL_NODES = ("sim_twin", "policy")
_FIGURES = {
    "rate_hz": ("Rate", "{} Hz"),
    "latency_median_ms": ("Latency", "{} ms"),
    "missed_ticks": ("Missed ticks", "{}"),
    "best": ("Best policy", "{}"),
}


class Dashboard(GraphNode):
    """The page's node. Each writable number of the twin and of the policy becomes a slider."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._stop, self._reset, self._poke = (
            self.create_client(Trigger, service)
            for service in ("rig/stop", "rig/reset", "sim/poke")
        )
        self._engage = self.create_client(SetBool, "rig/engage")
        self._setters: dict[str, Any] = {}
        self._unasked = {
            node: self.create_client(ListParameters, f"{node}/list_parameters")
            for node in _DIAL_NODES
        }
        self._live = LivePage(self.setup, self)
        self._pairing, self._order = Pairing(self, self._on_sample), SequenceFilter()
        self._drawn_s = 0.0
        self.subscribe(topics.STATUS, self._on_status)
        self.subscribe(topics.JOINT_STATES, self._pairing.add_joint_state)
        self.subscribe(topics.EPISODE, self._on_episode)
        self.subscribe(topics.DIAGNOSTICS, self._on_diagnostics)
        events = topics.Topic(ParameterEvent, "/parameter_events", qos_profile_parameter_events)
        self.subscribe(events, self._on_parameters)
        self.every(0.5, self._find_dials)
        give_way(only_when_idle=False)
        self.get_logger().info(f"The page is at {self._live.page.address}")

    def work(self) -> bool:
        if not self.has_heard or time.monotonic() > self._drawn_s + 2 * FRAME_S:
            self._drawn_s = time.monotonic()
            self._live.refresh()
        if not self.has_heard:  # Taking messages in batches costs less than waking for each.
            time.sleep(FRAME_S)
        return True

    def stop(self) -> None:
        self._stop.call_async(Trigger.Request())

    def start(self) -> None:
        self._engage.call_async(SetBool.Request(data=True))

    def reset(self) -> None:
        self._reset.call_async(Trigger.Request())

    def push(self, speed_rad_s: float) -> None:
        answer = self._set("sim.poke_rad_s", speed_rad_s)
        answer.add_done_callback(lambda _: self._poke.call_async(Trigger.Request()))

    def set_dial(self, name: str, value: float) -> None:
        self._set(name, value)

    def _set(self, name: str, value: float) -> Any:
        parameter = Parameter(name, value=float(value)).to_parameter_msg()
        return self._setters[name].call_async(SetParameters.Request(parameters=[parameter]))

    def _find_dials(self) -> None:
        for node in [node for node, lister in self._unasked.items() if lister.service_is_ready()]:
            # The policy declares its gains late, so ask only once it is heard to be up.
            if node in self._live.warnings:
                self.executor.create_task(self._add_dials, node, self._unasked.pop(node))

    async def _add_dials(self, node: str, lister: Any) -> None:
        names = (await lister.call_async(ListParameters.Request())).result.names
        described = await self._ask(DescribeParameters, f"{node}/describe_parameters", names)
        writable = [
            each
            for each in described.descriptors
            if each.floating_point_range and not each.read_only
        ]
        given = await self._ask(GetParameters, f"{node}/get_parameters", [e.name for e in writable])
        dials = {}
        for each, value in zip(writable, given.values, strict=True):
            span = each.floating_point_range[0]
            dials[each.name] = Gain(
                value.double_value, span.from_value, span.to_value, each.description
            )
        if self.setup.arguments.standalone:  # The board would not hear of a change.
            dials.clear()
        self._setters |= dict.fromkeys(
            dials, self.create_client(SetParameters, f"{node}/set_parameters")
        )
        self._live.add_dials(dials)

    async def _ask(self, kind: Any, service: str, names: list[str]) -> Any:
        client = self.create_client(kind, service)
        client.wait_for_service(1.0)
        return await client.call_async(kind.Request(names=names))

    def _on_status(self, status: RigStatus) -> None:
        if status.state <= RigStatus.FAULT and is_next(self._order, status):
            self._live.hear(stamp_ns(status.header) / 1e9, status, status.engaged, status.reason)
            self._pairing.add_status(status)

    def _on_sample(self, status: RigStatus, sample: Sample) -> None:
        self._live.history.add_tick(sample, status, status.latency_s)

    def _on_episode(self, episode: Episode) -> None:
        if self.setup.arguments.learn or "sac_learner" in self._live.warnings:
            self._live.add_episode(episode.episode, episode.upright_fraction)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in (each for each in message.status if each.hardware_id == self.get_namespace()):
            is_trouble = status.level != DiagnosticStatus.OK
            self._live.warnings[status.name.rpartition("/")[2]] = status.message * is_trouble
            values = {pair.key: pair.value for pair in status.values}
            self._live.figures |= {
                label: form.format(values[key])
                for key, (label, form) in _FIGURES.items()
                if key in values
            }
            if values.keys() >= set(Findings._fields):
                self._live.findings = Findings(*(float(values[key]) for key in Findings._fields))

    def _on_parameters(self, event: ParameterEvent) -> None:
        if event.node in (self.resolve_topic_name(node) for node in _DIAL_NODES):
            for changed in event.changed_parameters:
                if changed.value.type == ParameterType.PARAMETER_DOUBLE:
                    self._live.follow_dial(changed.name, changed.value.double_value)

    def close(self) -> None:
        self._live.close("Not live: the graph has ended.")
