"""ROS parameters, generated from the typed settings so that each is declared once."""

import os
import warnings
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from furuta_ros.contract import Contract
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.graph.arguments import GAIN_PREFIX, NodeParameters
from furuta_ros.graph.resolution import GraphSetup, resolve
from furuta_ros.policy import Policy

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_parameters(node: Node, name: str) -> GraphSetup:
    """Declare a node's settings as parameters. With no launch, it resolves its own."""
    fields = NodeParameters.model_fields | Contract.model_fields
    given: dict[str, Any] = {}
    for key, parameter in node.get_parameters_by_prefix("").items():
        if not key.startswith(_ROS_OWN):
            is_text = key in fields and fields[key].annotation is str
            given[key] = str(parameter.value) if is_text else parameter.value
            node.undeclare_parameter(key)
    with warnings.catch_warnings(action="ignore", category=UserNotice):  # The launch has said it.
        if "setup" not in given:
            setup = resolve(given, real=name == "hardware_driver")
        elif stray := given.keys() - {"setup"}:
            raise UserError(f"give {min(stray)} as a launch argument, so that every node gets it")
        else:
            setup = GraphSetup.model_validate_json(given["setup"])
    if setup.arguments.network and os.getenv("FURUTA_NETWORK") != "1":
        raise UserError("outside a launch, `network` also needs FURUTA_NETWORK=1 to be set")
    values = setup.arguments.model_dump() | setup.contract.model_dump()
    for key, field in fields.items():
        descriptor = _descriptor(field, values[key])
        descriptor.read_only = (name, key) != ("policy", "arm_target_rad") or setup.arguments.learn
        node.declare_parameter(key, values[key], descriptor, True)
    return setup


def declare_gains(node: Node, policy: Policy) -> None:
    """Declare a policy's gains as writable parameters. ROS itself holds them to their ranges."""
    for name, gain in policy.gains.items():
        span = FloatingPointRange(from_value=float(gain.low), to_value=float(gain.high))
        descriptor = ParameterDescriptor(description=gain.description, floating_point_range=[span])
        node.declare_parameter(
            GAIN_PREFIX + name, float(getattr(policy.tunable, name)), descriptor, True
        )

    def as_float(given: Parameter) -> Parameter:
        """ROS would refuse a gain of `2`, for want of `2.0`."""
        is_whole = (
            given.name.startswith((GAIN_PREFIX, "arm_target_rad")) and type(given.value) is int
        )
        return Parameter(given.name, value=float(given.value)) if is_whole else given

    def apply(changed: list[Parameter]) -> None:
        for each in changed:
            if each.name.startswith(GAIN_PREFIX):
                vars(policy.tunable)[each.name.removeprefix(GAIN_PREFIX)] = each.value

    node.add_pre_set_parameters_callback(lambda given: list(map(as_float, given)))
    node.add_post_set_parameters_callback(apply)


def _descriptor(field: FieldInfo, value: Any) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description, dynamic_typing=value is None)
    for kind in (field.annotation, *get_args(field.annotation)):  # It may be `Literal[...] | None`.
        if get_origin(kind) is Literal:
            descriptor.additional_constraints = f"One of: {', '.join(get_args(kind))}"
    bounds = [
        getattr(rule, k) for rule in field.metadata for k in ("ge", "gt", "le") if hasattr(rule, k)
    ]
    if bounds:
        low, high = min(bounds), max(bounds)
        if field.annotation in (int, int | None):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        else:
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
    return descriptor
