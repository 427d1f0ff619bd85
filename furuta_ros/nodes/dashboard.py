"""`dashboard`: the page, fed from the graph's topics. It is no part of the control loop."""

import math
import time
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import ParameterEvent, ParameterType
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_parameter_events
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from furuta_ros.analysis.verdict import NextSteps
from furuta_ros.contract import Sample
from furuta_ros.contract.frame import joint_values
from furuta_ros.dashboard.live import LivePage, Order
from furuta_ros.dashboard.page import FRAME_S
from furuta_ros.msg import Episode, RigStatus
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.pairing import Pairing, SequenceFilter, as_tick
from furuta_ros.nodes.runtime.process import give_way
from furuta_ros.policy import Gain
from furuta_ros.policy.adaptive.controller import Findings
from furuta_ros.recordings.tick import Activity

_DIAL_NODES = ("sim_twin", "policy")
_NO_LEARNER = "the learner has ended, so nothing more is learned. The best policy so far runs on"


class Dashboard(GraphNode):
    """The page's node. Each writable number of the twin and of the policy becomes a slider."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        services = {
            "stop": "rig/stop",
            "reset": "rig/reset",
            "poke": "sim/poke",
            "centred": "rig/centred",
        }
        self._triggers = {key: self.create_client(Trigger, each) for key, each in services.items()}
        self._engage = self.create_client(SetBool, "rig/engage")
        self._setters: dict[str, Any] = {}
        lister = partial(self.create_client, ListParameters)
        self._unasked = {node: lister(f"{node}/list_parameters") for node in _DIAL_NODES}
        arguments = self.setup.arguments
        steps = None if arguments.learn else NextSteps.for_setup(self.setup, arguments.address)
        self._live = LivePage(arguments.web_port, self.setup, steps, self._obey)
        self._pairing, self._order = Pairing(self, self._on_sample), SequenceFilter()
        self._target_rad = math.nan
        self.subscribe(topics.ARM_TARGET, self._on_target)
        self._unconfirmed: list[Episode] = []
        self._had_learner = self._is_ending = False
        self.subscribe(topics.ACTIVITY, self._on_activity)
        self.subscribe(topics.STATUS, self._on_status)
        self.subscribe(topics.JOINT_STATES, self._pairing.add_joint_state)
        self.subscribe(topics.EPISODE, self._on_episode)
        self.subscribe(topics.DIAGNOSTICS, self._on_diagnostics)
        events = topics.Topic(ParameterEvent, "/parameter_events", qos_profile_parameter_events)
        self.subscribe(events, self._on_parameters)
        self.every(0.5, self._find_dials)
        self.every(0.5, self._find_learner)
        give_way(only_when_idle=False)
        self.get_logger().info(f"The page is at {self._live.page.address}")

    def work(self) -> bool:
        self._live.work()
        if self._is_ending and not self._live.is_motor_on:
            self.exit_status = 0
        if not self.has_heard:  # Taking messages in batches costs less than waking for each.
            time.sleep(FRAME_S)
        return True

    def wind_down(self, is_ctrl_c: bool) -> bool:
        """The page and its Stop button stay while the arm is parked."""
        self._is_ending = self.setup.drives_motor
        return self._is_ending

    def _obey(self, order: Order) -> None:
        name, value = order
        if name == "start":
            self._engage.call_async(SetBool.Request(data=True))
        elif name == "push":
            answer = self._set("sim.poke_rad_s", value)
            answer.add_done_callback(lambda _: self._obey(("poke", 0)))
        elif name in self._triggers:
            self._triggers[name].call_async(Trigger.Request())
        else:
            self._set(name, value)

    def _set(self, name: str, value: float) -> Any:
        parameter = Parameter(name, value=float(value)).to_parameter_msg()
        return self._setters[name].call_async(SetParameters.Request(parameters=[parameter]))

    def _find_dials(self) -> None:
        for node in [node for node, lister in self._unasked.items() if lister.service_is_ready()]:
            # The policy declares its gains late, so ask only once it is heard to be up.
            if node in self._live.warnings:
                self.executor.create_task(self._add_dials, node, self._unasked.pop(node))

    def _find_learner(self) -> None:
        has_learner = bool(self.count_publishers(self.resolve_topic_name(topics.WEIGHTS.name)))
        is_awaited = self.setup.learns_in_twin or self.setup.arguments.lockstep
        self._live.awaits_learner = has_learner and is_awaited
        if self._had_learner and not has_learner:
            last_words = self._live.warnings.get("sac_learner")
            self._live.warnings["learner"] = "" if last_words else _NO_LEARNER
        elif has_learner:
            self._live.warnings.pop("learner", None)
        self._had_learner = has_learner

    async def _add_dials(self, node: str, lister: Any) -> None:
        names = (await lister.call_async(ListParameters.Request())).result.names
        described = await self._ask(DescribeParameters, f"{node}/describe_parameters", names)
        writable = [e for e in described.descriptors if e.floating_point_range and not e.read_only]
        given = await self._ask(GetParameters, f"{node}/get_parameters", [e.name for e in writable])
        dials = {}
        for each, value in zip(writable, given.values, strict=True):
            span = each.floating_point_range[0]
            ends = span.from_value, span.to_value
            dials[each.name] = Gain(value.double_value, *ends, each.description)
        if self.setup.arguments.standalone:  # The board would not hear of a change.
            dials.clear()
        setter = self.create_client(SetParameters, f"{node}/set_parameters")
        self._setters |= dict.fromkeys(dials, setter)
        self._live.add_dials(dials)

    async def _ask(self, kind: Any, service: str, names: list[str]) -> Any:
        client = self.create_client(kind, service)
        client.wait_for_service(1.0)
        return await client.call_async(kind.Request(names=names))

    def _on_status(self, status: RigStatus) -> None:
        self._live.keep_alive()  # In lock-step it repeats a sample while it waits.
        if self._order.admits(status):
            self._live.hear(as_tick(status))
            self._pairing.add_status(status)

    def _on_sample(self, status: RigStatus, sample: Sample) -> None:
        tick = as_tick(status, sample)._replace(arm_target_rad=self._target_rad)
        self._live.history.add_sample(tick)

    def _on_target(self, message: JointState) -> None:
        self._target_rad = joint_values(message)[0]

    def _on_activity(self, message: String) -> None:
        self._live.activity = next((e for e in Activity if e == message.data), Activity.USUAL)

    def _on_episode(self, episode: Episode) -> None:
        """It goes on the learning curve once the learner has shown that it lives."""
        if self._had_learner and episode.ended not in ("interrupted", "fault"):
            self._unconfirmed.append(episode)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in (each for each in message.status if each.hardware_id == self.get_namespace()):
            trouble = status.message if status.level != DiagnosticStatus.OK else ""
            self._live.warnings[status.name.rpartition("/")[2]] = trouble
            values = {pair.key: pair.value for pair in status.values}
            if "best" in values:
                self._live.figures["Best policy"] = values["best"]
                while self._unconfirmed:
                    episode = self._unconfirmed.pop(0)
                    self._live.add_episode(episode.episode, episode.upright_fraction)
            if values.keys() >= set(Findings._fields):
                self._live.findings = Findings(*(float(values[key]) for key in Findings._fields))

    def _on_parameters(self, event: ParameterEvent) -> None:
        if event.node in (self.resolve_topic_name(node) for node in _DIAL_NODES):
            for changed in event.changed_parameters:
                if changed.value.type == ParameterType.PARAMETER_DOUBLE:
                    self._live.follow_dial(changed.name, changed.value.double_value)

    def close(self) -> None:
        self._live.close("Not live: the graph has ended.")
