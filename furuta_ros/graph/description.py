"""Which processes make up each graph, and what ends it."""

import json
import os
import signal
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any, Literal

from furuta_ros.contract.motor_keys import MotorKeys
from furuta_ros.contract.rig_file import require_twin
from furuta_ros.dashboard.port import DEFAULT_PORT, require_page
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.graph.arguments import Arguments, GraphSetup, resolve_arguments
from furuta_ros.graph.network import dds_environment
from furuta_ros.graph.params_file import read_params_file
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.arm_target import choose_target
from furuta_ros.policy.choice import Kind, kind_of
from furuta_ros.policy.rig_choice import ChosenRig, choose_rig
from furuta_ros.resources import require_display, share_dir
from furuta_ros.runner.arm_zero import confirm_centre
from furuta_ros.storage import require_vacant

RIG_NODES = {"sim": "sim_twin", "real": "hardware_driver"}
GRAPHS = (*RIG_NODES, "learner")
_ASKED_TO_END = (128 + 1, 128 + signal.SIGTERM)  # The statuses after SIGHUP and SIGTERM.
_RIG_ONLY, _REAL_ONLY = {"duration", "reset", "record"}, {"port", "driver"}


@dataclass(frozen=True)
class NodeSpec:
    """One process of a graph."""

    name: str
    parameters: Mapping[str, Any]
    role: Literal["leader", "required", "expendable"] = "required"
    """The graph ends with its leader's exit status, and fails if a required node ends first."""
    command: tuple[str, ...] = ()
    """The program and its arguments, if it is not one of this package's nodes."""

    @property
    def parameter_arguments(self) -> list[str]:
        """The parameters for ROS's command line. JSON quotes all text, so that 008 stays text."""
        rules = (f"{k}:={json.dumps(v, ensure_ascii=False)}" for k, v in self.parameters.items())
        return [word for rule in rules for word in ("-p", rule)]

    @property
    def patience_s(self) -> float:
        """From the interrupt to the kill. The learner finishes its updates, at low priority."""
        return 120.0 if self.name == "sac_learner" else 8.0


@dataclass(frozen=True)
class Graph:
    """Nodes, with the leader first, and what they share."""

    nodes: tuple[NodeSpec, ...]
    namespace: str
    environment: Mapping[str, str]


def describe(kind: str, values: Mapping[str, Any]) -> Graph:
    """The graph `kind` for the given launch arguments. Raises `UserError` if it could not run."""
    if kind not in GRAPHS:
        raise unknown_name("graph", kind, GRAPHS)
    if file := values.get("params_file"):
        values = _from_file(kind, Path(file).expanduser(), values.get("namespace")) | dict(values)
    if kind == "learner":  # The rig's machine waits for practice only if it is told to.
        values = {"learner": "model-free", **values, "learn": True}
    setup = resolve_arguments(values, real=kind == "real")
    arguments = setup.arguments
    _check(kind, setup)
    choose_target(arguments.target, arguments.arm_target_rad, setup.rig)
    if kind == "real":
        is_centred = confirm_centre(arguments.address, arguments.centred, arguments.web)
        setup.arguments = arguments = arguments.replace(centred=is_centred)
    environment = dds_environment(arguments.network)
    roles: dict[str, Any] = {"sac_learner": "leader"}
    if kind != "learner":
        roles = {"observation_builder": "required"}
        roles |= {} if kind_of(setup.policy_name) is Kind.EXTERNAL else {"policy": "required"}
        roles |= {"recorder": "required"} if arguments.record else {}
        roles |= {"sac_learner": "expendable"} if arguments.learn else {}
        awaited = [*roles, *(["dashboard"] if arguments.web else [])]  # It has the Stop button.
        setup.arguments = arguments.replace(wait_for=",".join(awaited))
        roles = {RIG_NODES[kind]: "leader"} | roles
    roles |= {"viewer": "expendable"} if arguments.viewer else {}
    roles |= {"dashboard": "expendable"} if arguments.web else {}
    setups = dict.fromkeys(roles, setup)
    if kind == "sim" and arguments.learn and setup.learns_in_twin:
        # The simulated rig stands for a real one, so the learner must find out what it is like.
        known = choose_rig(None, setup.policy_name).params.replace(**setup.rig.wiring)
        if not known.has_stepper:  # A data sheet and a pair of scales give these.
            keys = {*MotorKeys.model_fields, "pendulum_mass_kg"}
            known = known.replace(**setup.rig.model_dump(include=keys))
        setups["sac_learner"] = setup.model_copy(update={"chosen_rig": ChosenRig(known, "")})
    nodes = [
        NodeSpec(name, {"setup": setups[name].model_dump_json(exclude_unset=True)}, role)
        for name, role in roles.items()
    ]
    nodes += [NodeSpec("rviz2", {}, "expendable", rviz_command())] if arguments.rviz else []
    if arguments.rviz or arguments.viewer:
        require_display("rviz:=true" if arguments.rviz else "viewer:=true")
    return Graph(tuple(nodes), arguments.namespace, environment)


def _from_file(kind: str, path: Path, namespace: str | None) -> dict[str, Any]:
    """One file may serve all the graphs, so each leaves out what is meant for another."""
    nodes = ["sac_learner", "dashboard", "viewer"]
    if kind in RIG_NODES:
        nodes += [RIG_NODES[kind], "observation_builder", "policy", "recorder"]
    unused = {"sim": _REAL_ONLY, "real": {"lockstep"}, "learner": _REAL_ONLY | _RIG_ONLY}[kind]
    return {k: v for k, v in read_params_file(path, nodes, namespace).items() if k not in unused}


def has_failed(node: NodeSpec, returncode: int) -> bool:
    """Whether the way in which `node` ended, at any time, makes the whole launch a failure."""
    if node.name == "sac_learner":
        # It may be killed, but an error of its own costs the rig's data.
        return returncode in (1, 2)
    return node.role != "expendable" and returncode not in (0, -signal.SIGINT, *_ASKED_TO_END)


def exit_status(node: NodeSpec, returncode: int) -> int | None:
    """The graph's exit status now that `node` has ended by itself. None: the graph goes on."""
    if node.role == "expendable":
        return None
    if node.role == "leader" and returncode == 0:
        return 0
    return returncode if returncode > 0 else 1


def _check(kind: str, setup: GraphSetup) -> None:
    arguments, controller = setup.arguments, setup.policy.controller
    is_new = kind_of(arguments.policy) is Kind.NONE
    if kind == "real" and arguments.lockstep:
        raise UserError("lockstep:=true is for the twin only: a real pendulum does not wait")
    for key, value in arguments.address._asdict().items():
        if value and kind != "real":
            raise UserError(f"{key}:={value} is for the real rig; launch `real` to use it")
    if arguments.driver and arguments.standalone:
        raise UserError("standalone:=true is for the Nano's own firmware, so it takes no driver:=")
    if kind == "learner" and (stray := sorted(arguments.model_fields_set & _RIG_ONLY)):
        raise UserError(f"{stray[0]}:= belongs to the rig's launch, not to the learner's")
    if arguments.standalone and (kind != "real" or arguments.learn or arguments.reset == "damped"):
        raise UserError("standalone:=true is for the real rig, without learn:= or reset:=damped")
    has_no_say = arguments.standalone or kind_of(arguments.policy) is Kind.EXTERNAL
    for key in ("arm_target_rad", "target", "start"):
        is_given = getattr(arguments, key) != Arguments.model_fields[key].default
        is_allowed = key == "start" and arguments.start != "swing-up" and not arguments.standalone
        if is_given and (arguments.learn or (has_no_say and not is_allowed)):
            raise UserError(f"{key}:= goes with none of learn:=, standalone:= and `external`")
    if arguments.web:
        require_page(arguments.web_port)
    elif arguments.web_port != DEFAULT_PORT:
        raise UserError("web_port:= is the page's port, so it needs web:=true")
    if arguments.record:
        _check_recording(arguments)
    if arguments.learn:
        _check_learning(setup)
        if isinstance(controller, Adaptive) and not setup.learns_in_twin:
            raise UserError("the adaptive policy learns only in the twin: use learner:=twin")
        if not (is_new or isinstance(controller, Actor | Adaptive)):
            raise UserError(
                f"policy:={arguments.policy} has no actor that could go on learning; "
                "start from policy:=robust, or from one that `furuta train` made"
            )
    elif arguments.out:
        raise UserError("out:= is the learner's folder, so it needs learn:=true")
    elif arguments.learner and not arguments.network:
        raise UserError("learner:= says how to learn, so it needs learn:=true")
    elif is_new and not arguments.network:
        raise UserError("policy:=none learns from nothing, so it needs learn:=true")


def _check_recording(arguments: Arguments) -> None:
    record, out = (Path(text).expanduser() for text in (arguments.record, arguments.out))
    require_vacant(record, advice="record to another folder")
    pairs = permutations((record.resolve(), out.resolve()))
    if arguments.out and any(inner.is_relative_to(outer) for inner, outer in pairs):
        raise UserError("record:= and out:= need folders apart, with neither inside the other")


def _check_learning(setup: GraphSetup) -> None:
    arguments = setup.arguments
    if not arguments.out:
        raise UserError("learning needs a folder to save in: add out:=DIR")
    if setup.learns_in_twin:
        require_twin(setup.rig)
    run = FineTuningRun(Path(arguments.out).expanduser())
    run.require_available()
    if run.exists():
        run.check(setup.contract)


# Transforms stay in the rig's namespace, so that two rigs do not mix their frames.
_OWN_TRANSFORMS = ("--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static", "--")


def rviz_command() -> tuple[str, ...]:
    """RViz, with this package's layout. Raises `UserError` if it is absent."""
    layout = str(share_dir() / "config" / "furuta.rviz")
    for prefix in filter(None, os.getenv("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (program := Path(prefix, "lib", "rviz2", "rviz2")).is_file():
            return (str(program), "-d", layout, *_OWN_TRANSFORMS)
    raise UserError(
        "rviz:=true needs rviz2, which no sourced ROS 2 installation has. "
        "Install ros-jazzy-rviz2, or use web:=true"
    )
