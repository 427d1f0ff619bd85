"""`policy`: answers each observation with an action."""

import math
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from furuta_ros.contract import observation_fields
from furuta_ros.contract.frame import ARM_JOINT
from furuta_ros.errors import UserError
from furuta_ros.msg import Action, Observation, PolicyWeights
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.parameters import declare_dials
from furuta_ros.policy import Controller
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.controller import Adaptive, Findings, insight
from furuta_ros.policy.arm_target import ArmTarget, choose_target
from furuta_ros.policy.choice import Kind, kind_of
from furuta_ros.policy.handover import is_in_charge
from furuta_ros.policy.saved import controller_from
from furuta_ros.policy.tensor_file import decode_tensors

_FIRST_MOVE_S = 0.8  # It takes longer than this.


class PolicyNode(GraphNode):
    """The node that runs the controller. It has one thread, so nothing changes within a tick."""

    drains = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._width = len(observation_fields(self.setup.contract))
        self._controller: Controller = self.setup.policy
        if kind_of(self.setup.policy_name) is Kind.EXTERNAL:
            raise UserError("with the policy `external`, your own node takes this one's place")
        self._controller.reset()  # A user's __init__ may be slow, so it runs before the first tick.
        declare_dials(self, self.setup.policy.dials, self.setup.policy.set_dial)
        # A new gain should act at once, so the services that set it are served without delay.
        self.stock_services -= {each for each in self.services if "/set_param" in each.srv_name}
        self._target, self._target_rad = ArmTarget(self.setup.contract), math.nan
        self._reference = choose_target(self.setup.arguments.target, 0.0, self.setup.rig)
        self._findings: Findings | None = None
        self._obstacle = ""
        self._rng = np.random.default_rng([self.setup.arguments.seed, 1])
        self._weights = PolicyWeights()
        self._best: tuple[Controller, int] = (self._controller, 0)
        """With its version. Weights under test may be poor, so they never outlast their episode."""
        self._held: Observation | None = None
        self._last, self._step = Action(), 0
        self._actions = self.create_publisher(*topics.ACTION)
        self._targets = self.create_publisher(*topics.ARM_TARGET)
        self.subscribe(topics.WEIGHTS, self._on_weights)
        self.subscribe(topics.OBSERVATION, self._on_observation)

    def _on_observation(self, message: Observation) -> None:
        values = np.frombuffer(message.values, np.float32)
        if len(values) != self._width or not np.isfinite(values).all():
            self.refuse("bad_observations", f"Ignoring what is not {self._width} finite values")
        elif message.sample == self._last.sample and message.header == self._last.header:
            self._actions.publish(self._last)
        elif self._awaits_weights(message):
            self._held = message
        else:
            self._held = None
            explores = self._weights.explore and self._weights.episode == message.episode
            controller, version = self._controller, self._weights.version
            if 0 < self._weights.episode < message.episode:
                controller, version = self._best
            # The rig's first move comes between two offers of the same episode's first sample.
            waited_s = _seconds(message.header) - _seconds(self._last.header)
            is_offered_anew = not message.step and waited_s > _FIRST_MOVE_S
            if (
                message.step < self._step
                or message.episode != self._last.episode
                or is_offered_anew
            ):
                controller.reset()
                self._target.reset()
            self._step = message.step
            target = self.get_parameter("arm_target_rad").value or self._reference
            seen = self._target.shift(values[None], target if is_in_charge(controller) else 0.0)
            if explores and isinstance(controller, Actor | Adaptive):
                action = controller.sample(seen, self._rng)
            else:
                action = controller(seen)
            self._last = Action(
                header=message.header,
                sample=message.sample,
                episode=message.episode,
                action=float(action[0, 0]),
                policy_version=version,
                exploring=explores,
            )
            self._actions.publish(self._last)
            if (target_rad := self._target.recorded(target).item()) != self._target_rad:
                self._target_rad, arm = target_rad, {"name": [ARM_JOINT], "position": [target_rad]}
                self._targets.publish(JointState(header=message.header, **arm))
            if message.step:
                self._findings, obstacle = insight(controller)
                if obstacle and not self._obstacle:
                    self.get_logger().warning(obstacle)
                self._obstacle = obstacle

    def _awaits_weights(self, message: Observation) -> bool:
        """An episode waits for its weights in lock-step, and while the learner practises.

        It does so only for as long as a learner is there.
        """
        if not (self.setup.arguments.lockstep or self.setup.learns_in_twin) or message.step > 0:
            return False
        publishers = self.get_publishers_info_by_topic(self.resolve_topic_name(topics.WEIGHTS.name))
        has_learner = any(publisher.node_name == "sac_learner" for publisher in publishers)
        return has_learner and self._weights.episode < message.episode

    def _on_weights(self, message: PolicyWeights) -> None:
        try:
            if message.contract_id != self.contract_id:
                raise UserError(
                    f"they are for contract {message.contract_id[:32]}, not {self.contract_id}"
                )
            actor = controller_from(decode_tensors(bytes(message.actor)), self.setup.contract)
            if message.best_version == message.version:
                self._best = (actor, message.version)
            elif message.best_version == self._weights.version:
                self._best = (self._controller, self._weights.version)
            self._controller, self._weights = actor, message
        except UserError as error:
            self.refuse("refused_weights", f"Refusing weights {message.version}: {error}")
            if message.episode > self._weights.episode:  # It goes ahead with the old ones.
                self._weights.episode, self._weights.explore = message.episode, False
        if self._held:
            self._on_observation(self._held)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        values = {"version": self._weights.version, "exploring": self._last.exploring}
        if self._findings:
            values |= {name: f"{value:.4g}" for name, value in self._findings._asdict().items()}
        level = DiagnosticStatus.WARN if self._obstacle else DiagnosticStatus.OK
        return level, self._obstacle or "running", values

    def close(self) -> None:
        if self._findings:
            self.get_logger().info(f"The policy has worked out this rig: {self._findings}")


def _seconds(header: Header) -> float:
    return float(header.stamp.sec + header.stamp.nanosec / 1e9)
