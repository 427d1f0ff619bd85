"""ROS parameters, generated from the typed settings so that each is declared once."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from furuta_ros.contract import Contract
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.graph.arguments import GraphSetup, NodeParameters, resolve_arguments
from furuta_ros.graph.params_file import ROS_OWN, is_foreign
from furuta_ros.policy import Gain
from furuta_ros.policy.arm_target import target_dial


def declare_parameters(node: Node, name: str) -> GraphSetup:
    """Declare a node's settings as parameters. With no launch, it resolves its own."""
    fields = NodeParameters.model_fields | Contract.model_fields
    given: dict[str, Any] = {}
    overrides = node.get_parameters_by_prefix("")
    for key, parameter in overrides.items():
        if key.startswith(ROS_OWN):
            continue
        node.undeclare_parameter(key)
        # A file that all nodes share also holds other packages' parameters. A typed one is ours.
        is_typed = "setup" not in overrides and any(w.startswith(f"{key}:=") for w in sys.argv)
        if is_typed or not is_foreign(key):
            is_text = key in fields and fields[key].annotation is str
            given[key] = str(parameter.value) if is_text else parameter.value
    with warnings.catch_warnings(action="ignore", category=UserNotice):  # The launch has said it.
        if "setup" not in given:
            if given.get("params_file"):
                raise UserError("a node that is started alone takes its file as --params-file")
            setup = resolve_arguments(given, real=name == "hardware_driver")
        elif stray := given.keys() - {"setup"}:
            raise UserError(
                f"give {min(stray)} as a launch argument or in params_file:=, for all nodes to get"
            )
        else:
            setup = GraphSetup.model_validate_json(given["setup"])
    if setup.arguments.network and os.getenv("FURUTA_NETWORK") != "1":
        raise UserError("outside a launch, `network` also needs FURUTA_NETWORK=1 to be set")
    values = setup.arguments.model_dump() | setup.contract.model_dump()
    for key, field in fields.items():
        descriptor = _descriptor(field, values[key])
        if key == "arm_target_rad":
            most_rad = target_dial(setup.rig).high
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=-most_rad, to_value=most_rad)
            ]
        descriptor.read_only = (name, key) != ("policy", "arm_target_rad") or setup.arguments.learn
        node.declare_parameter(key, values[key], descriptor, True)
    return setup


def declare_dials(node: Node, dials: Mapping[str, Gain], act: Callable[[str, float], None]) -> None:
    """Declare writable numbers, and `act` on each change. ROS holds them to their ranges."""
    for name, dial in dials.items():
        span = FloatingPointRange(from_value=float(dial.low), to_value=float(dial.high))
        descriptor = ParameterDescriptor(description=dial.description, floating_point_range=[span])
        node.declare_parameter(name, float(dial.default), descriptor, True)

    def as_float(given: Parameter) -> Parameter:
        """ROS would refuse a gain of `2`, for want of `2.0`."""
        is_whole = given.name in (*dials, "arm_target_rad") and type(given.value) is int
        return Parameter(given.name, value=float(given.value)) if is_whole else given

    def apply(changed: list[Parameter]) -> None:
        for each in changed:
            if each.name in dials:
                act(each.name, each.value)

    node.add_pre_set_parameters_callback(lambda given: list(map(as_float, given)))
    node.add_post_set_parameters_callback(apply)


def _descriptor(field: FieldInfo, value: Any) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description, dynamic_typing=value is None)
    for kind in (field.annotation, *get_args(field.annotation)):  # It may be `Literal[...] | None`.
        if get_origin(kind) is Literal:
            descriptor.additional_constraints = f"One of: {', '.join(get_args(kind))}"
    bounds = [getattr(r, k) for r in field.metadata for k in ("ge", "gt", "le") if hasattr(r, k)]
    if bounds:
        low, high = min(bounds), max(bounds)
        if field.annotation in (int, int | None):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        else:
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
    return descriptor
