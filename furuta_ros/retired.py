"""Released names that have no plain successor. They are reached through the table in `moved`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from furuta_ros.contract import Array, RigParams
from furuta_ros.graph import views
from furuta_ros.graph.arguments import NodeParameters
from furuta_ros.graph.resolution import GraphSetup
from furuta_ros.learning.fine_tuning.run import BestScore, FineTuningRun
from furuta_ros.learning.fine_tuning.selector import PolicySelector
from furuta_ros.policy import Policy
from furuta_ros.policy.linear_model import lqr, upright_step

_NODES = "sim_twin hardware_driver observation_builder policy viewer sac_learner recorder"
NODE_KEYS = dict.fromkeys(_NODES.split(), tuple(NodeParameters.model_fields))
MAX_BIAS_RAD = 0.12


class Network(Protocol):
    @property
    def layers(self) -> tuple[tuple[Array, Array], ...]: ...

    def outputs(self, inputs: Array) -> Array: ...


@dataclass(frozen=True)
class Setup:
    arguments: NodeParameters
    rig: RigParams
    policy: Policy
    policy_folder: Path | None
    contract = property(lambda self: self.policy.contract)
    episodes, episode_steps = GraphSetup.episodes, GraphSetup.episode_steps


class Guard(PolicySelector):
    def __init__(self, standing: BestScore) -> None:
        super().__init__(standing)


class RigRun(FineTuningRun):
    read_standing = FineTuningRun.read_best_score

    def write_standing(self, standing: BestScore) -> None:
        self.write_best_score(standing)


def balancing_gains(rig: RigParams, period_s: float, weights: Array) -> Array:
    return lqr(*upright_step(rig, period_s), weights).ravel()


def rviz_commands() -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The commands of robot_state_publisher, which the graph does without, and of RViz."""
    return (views.ros_program("robot_state_publisher"), *views.OWN_TRANSFORMS), views.rviz_command()
