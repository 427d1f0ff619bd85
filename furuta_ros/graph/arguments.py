"""The launch arguments, which are also the nodes' parameters, and what they resolve to."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, field_validator

from furuta_ros.contract import Contract
from furuta_ros.contract.keys import Keys
from furuta_ros.contract.settings import RIG_EPISODE_LENGTH_S, whole_config
from furuta_ros.dashboard.port import DEFAULT_PORT
from furuta_ros.drivers.address import Address
from furuta_ros.errors import unknown_name
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.policy.arm_target import MAX_TARGET_RAD
from furuta_ros.policy.choice import Kind, kind_of
from furuta_ros.policy.controller import GAIN_PREFIX
from furuta_ros.policy.setup import Setup, Start, resolve
from furuta_ros.resources import bundled_policy
from furuta_ros.runner.runner import RunPlan

# What leaving an argument out comes to, where that is worked out from the others.
_DEFAULTS = {
    "policy": "adaptive, or robust for learning",
    "config": "the policy's own, or robust",
    "rig": "the policy's own, or the stock rig",
    "port": "the only USB serial port",
    "driver": "none, for a board on a serial port",
    "learner": "twin",
    "namespace": "/",
}


class Arguments(Keys):
    """The launch arguments. Any key of the contract, and `gains.NAME`, may be given too."""

    policy: str = ""
    """adaptive, robust, classical, external, none, DIR, FILE.onnx, FILE.py:Class, module:Class."""
    config: str = ""
    """A preset or settings file, for a controller that has no settings of its own."""
    rig: str = ""
    """A rig file, or a published rig's name."""
    port: str = ""
    """The real rig's serial port."""
    driver: str = ""
    """Real rig only: quanser, FILE.py:Class, module:Class, or an installed driver's name."""
    standalone: bool = False
    """Real rig only: the board runs `policy`, which was flashed into it, and the graph watches."""
    centred: bool = False
    """Real rig only: the arm is at its centre, even if the last run did not park it."""
    duration: float | None = Field(None, ge=0.1, le=86400)
    """Seconds an episode. Without `episodes`, run one and exit."""
    episodes: int | None = Field(None, ge=1, le=1_000_000)
    """Run this many episodes and exit."""
    reset: Literal["hold", "settle", "damped"] = "hold"
    """Between episodes: hold the arm, leave the motor off, or damp the pendulum and centre."""
    arm_target_rad: float = Field(0.0, ge=-MAX_TARGET_RAD, le=MAX_TARGET_RAD)
    """Where the arm goes while the pendulum stands. The policy node's can be set while it runs."""
    target: str = ""
    """A target that moves: step, square or sine, with any size and period, as sine:0.5,4."""
    start: Start = "hanging"
    """upright is for the twin. With swing-up ours hands over, and with lifted you lift it."""
    learn: bool = False
    """Start the learner."""
    learner: Literal["twin", "model-free"] | None = None
    """Learn in a twin that is fitted to the rig, as `learn` does unasked, or on the rig alone."""
    out: str = ""
    """The learner's folder. An existing run is continued."""
    record: str = ""
    """A new folder for a rosbag2 (MCAP) of the graph."""
    lockstep: bool = False
    """Twin only: advance when the action arrives, publish the clock, and repeat exactly."""
    strict_timing: bool = False
    """Twin only: on a busy computer, stop as the real rig does, instead of falling behind."""
    seed: int = Field(0, ge=0, le=2**32 - 1)
    """Random seed of the twin, of exploration and of the learner."""
    rviz: bool = False
    """Show the rig in RViz."""
    viewer: bool = False
    """Show the rig in MuJoCo's viewer."""
    web: bool = False
    """Show the rig on a page in the browser, with a Stop button, to this machine only."""
    web_port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    """The page's port. With 0, any free one is taken."""
    network: bool = False
    """Open the graph to other machines. Anyone who can reach it can then move the motor."""
    namespace: str = ""
    """A namespace for all nodes, topics and services."""

    params_file: str = ""
    """A ROS parameter file that gives any of these. What the command itself gives comes first."""

    @property
    def address(self) -> Address:
        return Address(self.port, self.driver)

    @field_validator("namespace")
    @classmethod
    def _check_namespace(cls, name: str) -> str:
        pattern = r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?"
        if name.strip("/") and not re.fullmatch(pattern, name, re.ASCII):
            raise ValueError("a ROS name holds only letters, digits and _, with no digit first")
        return name.strip("/")


class NodeParameters(Arguments):
    """The launch arguments, and what the launch itself tells a node."""

    wait_for: str = ""
    """Set by the launch: nodes, separated by commas, that should be up before the first sample."""


def default_of(key: str) -> str:
    """A launch argument's default, for people to read."""
    value = Arguments.model_fields[key].default
    return _DEFAULTS.get(key, str(value).lower() or "none")


def choices_of(key: str) -> str:
    """The words that a launch argument may be, to go before its default. Empty if it is free."""
    kind = Arguments.model_fields[key].annotation
    parts = [word for part in get_args(kind) for word in get_args(part) or [part]]
    words = ["true", "false"] if kind is bool else [w for w in parts if isinstance(w, str)]
    return f"{'|'.join(words)}; " if words else ""


class GraphSetup(Setup):
    """The settings of one graph. The launch resolves them once, and sends them to each node."""

    arguments: NodeParameters

    @property
    def learns_in_twin(self) -> bool:
        return self.arguments.learner == "twin"

    @property
    def plan(self) -> RunPlan:
        arguments = self.arguments
        episodes = arguments.episodes or (1 if arguments.duration else None)
        is_timed = bool(episodes) or arguments.learn
        return RunPlan(
            episodes, is_timed, arguments.reset, arguments.centred, arguments.web, start=self.start
        )


def resolve_arguments(values: Mapping[str, Any], real: bool = False) -> GraphSetup:
    """Check launch arguments or node parameters, which may be text. Raises `UserError`."""
    gains = {k[len(GAIN_PREFIX) :]: v for k, v in values.items() if k.startswith(GAIN_PREFIX)}
    valid = {*NodeParameters.model_fields, *Contract.model_fields}
    if unknown := sorted(values.keys() - valid - {GAIN_PREFIX + name for name in gains}):
        raise unknown_name("argument", unknown[0], {*valid, GAIN_PREFIX + "NAME"} - {"wait_for"})
    own = {key: value for key, value in values.items() if key in NodeParameters.model_fields}
    arguments = NodeParameters.parse(own)
    keys = {key: value for key, value in values.items() if key in Contract.model_fields}
    if arguments.duration:
        keys["episode_length_s"] = arguments.duration
    if arguments.learn:
        arguments = arguments.replace(learner=arguments.learner or "twin")
        if "episode_length_s" not in whole_config(arguments.config):
            keys.setdefault("episode_length_s", RIG_EPISODE_LENGTH_S)

    def setup_of(name: str) -> Setup:
        return resolve(
            name, arguments.config, arguments.rig, gains, keys, real, True, arguments.start
        )

    # Every way of learning can go on from a plain network, and `furuta distill` takes the result.
    default = "robust" if arguments.learn or arguments.out else "adaptive"
    name = arguments.policy or str(bundled_policy(default))
    run = FineTuningRun(Path(arguments.out).expanduser())
    if arguments.out and run.exists():  # Its best policy goes on.
        if arguments.policy and kind_of(name) is not Kind.NONE:
            run.require_contract(setup_of(name).contract, name)
        name = str(run.folder.absolute())
    return GraphSetup(**dict(setup_of(name)), arguments=arguments)
