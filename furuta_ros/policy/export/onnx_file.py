"""A saved policy as an ONNX model. docs/research.md describes its inputs and outputs."""

import copy
import json
from typing import Any, cast

import numpy as np
from onnx import TensorProto, helper

from furuta_ros.contract import Contract, RigParams, observation_fields
from furuta_ros.errors import UserError
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.adaptive.features import RigEstimator
from furuta_ros.policy.adaptive.spin import SpinBrake
from furuta_ros.policy.controller import Policy
from furuta_ros.policy.export.graph import OnnxGraph
from furuta_ros.policy.export.traced import Traced
from furuta_ros.policy.importers.onnx_model import CONTRACT_KEY, METADATA_VERSION, RIG_KEY
from furuta_ros.policy.student import Student

OPSET, IR_VERSION = 17, 8


def to_onnx(policy: Policy, rig: RigParams | None = None) -> bytes:
    """The model's file, with the contract and the policy's own `rig` in its metadata."""
    if not isinstance(policy.controller, Actor | Adaptive | Student):
        raise UserError("only a saved policy's folder can be written as ONNX")
    controller: Any = policy.controller
    # A Kalman filter and a student's sums of 32 bits need double precision.
    graph = OnnxGraph(np.float32 if isinstance(controller, Actor) else np.float64, "obs")
    width = len(observation_fields(policy.contract))
    seen = Traced.of(graph, graph.op("Cast", "obs", to=graph.element_type), (1, width))
    if isinstance(controller, Adaptive):
        seen, controller = _features(policy.contract, seen), controller.actor
    controller = copy.deepcopy(controller)
    controller.reset()
    actions = controller(seen)
    if isinstance(policy.controller, Adaptive):
        actions = SpinBrake(policy.contract, 1, like=seen)(actions, cast(Any, seen))
    graph.name(graph.op("Cast", actions.value(), to=TensorProto.FLOAT), "actions")

    inputs, outputs = {"obs": width}, {"actions": 1}
    if graph.state:
        inputs["h_in"] = outputs["h_out"] = _connect_state(graph)
    nodes, constants = graph.needed_for(list(outputs))
    ends = (
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, ["rigs", v]) for k, v in each.items()]
        for each in (inputs, outputs)
    )
    model = helper.make_model(
        helper.make_graph(nodes, "policy", next(ends), next(ends), constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="furuta_ros",
    )
    stored = {CONTRACT_KEY: policy.contract.model_dump()}
    stored |= {RIG_KEY: rig.model_dump(exclude_defaults=True)} if rig else {}
    version = {"format_version": METADATA_VERSION}
    helper.set_model_props(model, {k: json.dumps(version | keys) for k, keys in stored.items()})
    content: bytes = model.SerializeToString()
    return content


def _features(contract: Contract, seen: Any) -> Traced:
    """The estimator's first call differs from the later ones, so both are traced."""
    graph, estimator = seen.graph, RigEstimator(contract, 1, like=seen)
    first: Any = estimator(seen)
    cells, after_first = list(graph.state), [cell.value for cell in graph.state]
    for cell in cells:
        graph.recall(cell)
    later: Any = estimator(seen)
    started = graph.new_state(1)
    is_later = graph.op("Greater", started.value, graph.constant(0))
    started.value = graph.for_each_rig(1)
    for cell, value in zip(cells, after_first, strict=True):
        cell.value = graph.op("Where", is_later, cell.value, value)
    return Traced.of(graph, graph.op("Where", is_later, later.value(), first.value()), first.shape)


def _connect_state(graph: OnnxGraph) -> int:
    """Returns its width. A double travels as two singles: itself rounded, and the remainder."""
    width = sum(cell.width for cell in graph.state)
    before = graph.op("Cast", "h_in", to=graph.element_type)
    after = graph.op("Concat", *(cell.value for cell in graph.state), axis=1)
    if graph.dtype is np.float64:
        halves = (graph.columns(before, start + np.arange(width)) for start in (0, width))
        before, width = graph.op("Add", *halves), 2 * width
        rounded = graph.op("Cast", after, to=TensorProto.FLOAT)
        rounded = graph.op("Cast", rounded, to=graph.element_type)
        after = graph.op("Concat", rounded, graph.op("Sub", after, rounded), axis=1)
    graph.name(before, "state")
    graph.name(graph.op("Cast", after, to=TensorProto.FLOAT), "h_out")
    return width
