"""A policy in an ONNX file, run by onnxruntime. The file may refer to no other file or code."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, observation_fields
from furuta_ros.contract.keys import Keys, require_version
from furuta_ros.errors import UserError, reading
from furuta_ros.policy.controller import Controller
from furuta_ros.policy.importers.onnx_checks import (
    check_outputs,
    limited_values,
    probe_observations,
)

METADATA_VERSION = 1
CONTRACT_KEY, RIG_KEY = "furuta_contract", "furuta_rig"
MAX_MODEL_MIB, MAX_STATE_VALUES = 64, 1 << 16
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli")
_TRIM_STATE_VALUES = 2  # The most state that one of our exports has without an estimator.
_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
_Keys = TypeVar("_Keys", bound=Keys)


class OnnxModel:
    """A checked file, with the contract and the rig of its metadata. Raises `UserError`."""

    def __init__(self, path: Path) -> None:
        import onnx
        from google.protobuf.message import DecodeError

        self.path = path
        with reading(path, "use"), path.open("rb") as file:
            self.content = file.read((MAX_MODEL_MIB << 20) + 1)
            if len(self.content) > MAX_MODEL_MIB << 20:
                raise UserError(f"it is over the limit of {MAX_MODEL_MIB} MiB")
            try:
                model = onnx.ModelProto.FromString(self.content)
            except DecodeError:
                raise UserError("it is not a whole ONNX file") from None
            _require_self_contained(model)
            self.limited = limited_values(model.graph.node)
            shapes = (each.type.tensor_type.shape for each in model.graph.input[1:])
            width = max((axis.dim_value for shape in shapes for axis in shape.dim), default=0)
            self.is_adaptive = model.producer_name == "furuta_ros" and width > _TRIM_STATE_VALUES
            """It is `furuta export`'s of an adaptive policy, whose state is its estimator's."""
            self._metadata = {entry.key: entry.value for entry in model.metadata_props}
            self.contract = self._stored(CONTRACT_KEY, Contract)
            self.rig = self._stored(RIG_KEY, RigParams)

    def _stored(self, name: str, kind: type[_Keys]) -> _Keys | None:
        if name not in self._metadata:
            return None
        try:
            keys = dict(json.loads(self._metadata[name]))
        except (ValueError, TypeError, RecursionError):
            raise UserError(f"its metadata's {name} is not a JSON object") from None
        require_version(keys.pop("format_version", 1), METADATA_VERSION, Path(name))
        return kind.parse(keys, name)


class OnnxController(Controller):
    """Each input `X_in` is state: zero after a reset, and then the last call's output `X_out`."""

    def __init__(self, model: OnnxModel, contract: Contract) -> None:
        self._path, self._count = model.path, 0
        with reading(model.path, "use"):
            self._session = _open(model.content)
            inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
            names = [each.name for each in outputs]
            self._kept = [e for e in inputs if e.name.endswith("_in") and _out(e.name) in names]
            fed_back = [_out(each.name) for each in self._kept]
            seen = [each for each in inputs if each not in self._kept]
            results = [name for name in names if name not in fed_back]
            if len(seen) != 1 or not results or any(each.type not in _DTYPES for each in inputs):
                found = ", ".join(each.name for each in inputs)[:200]
                raise UserError(
                    f"its inputs are {found}. A policy takes floats: the observation, and as "
                    "state only inputs such as h_in for which it has an output h_out"
                )
            self._seen, width = seen[0], len(observation_fields(contract))
            results.sort(key=lambda name: name != "actions")
            self._outputs = [results[0], *fed_back]
            shape = self._seen.shape or [None]
            if isinstance(shape[-1], int) and shape[-1] != width:
                raise UserError(
                    f"it takes observations of {shape[-1]} values, but the contract gives {width}. "
                    "Name the contract that it was trained with, by --config or config:="
                )
            self._shape = [1] * (len(shape) - 1) + [width]
            # Many exporters fix the number of rigs at one. Then each rig has a call of its own.
            ends = (self._seen, *self._kept)
            self._is_batched = len(shape) == 2 and all(_rig_axis(e) is not None for e in ends)
            for each in self._kept:
                if np.prod([n for n in each.shape if isinstance(n, int)]) > MAX_STATE_VALUES:
                    raise UserError(f"its state is over the limit of {MAX_STATE_VALUES:,} values")
        self._check(results, probe_observations(contract), results[0] in model.limited)
        self.reset()

    def __call__(self, observations: Array) -> Array:
        return self._first_output(observations).clip(-1, 1).astype(np.float32)[:, None]

    def reset(self, ended: Array | None = None) -> None:
        if ended is None:
            self._count = 0
        for row in np.flatnonzero(ended) if self._count and ended is not None else ():
            states = self._states[0 if self._is_batched else row]
            for each, state in zip(self._kept, states, strict=True):
                state.swapaxes(0, _rig_axis(each) or 0)[row if self._is_batched else ...] = 0

    def _check(self, results: list[str], probes: Array, is_limited: bool) -> None:
        """Try the model on many observations, before it may move a motor."""
        actions = self._first_output(probes)
        with reading(self._path, "use"):
            self.reset()
            if not np.array_equal(actions, self._first_output(probes)):
                raise UserError("its actions are random. Export it in evaluation mode")
            given = {each.name: _zeros(each, 1) for each in self._kept}
            given[self._seen.name] = probes[0].reshape(self._shape).astype(_DTYPES[self._seen.type])
            others = self._session.run(results[1:], given) if results[1:] else []
            check_outputs(self._path, results, actions, others, is_limited)

    def _first_output(self, observations: Array) -> Array:
        """The actions (N,), before they are clipped."""
        if len(observations) != self._count:
            self._count = count = len(observations)
            groups = [count] if self._is_batched else [1] * count
            self._states = [[_zeros(each, rigs) for each in self._kept] for rigs in groups]
        batches = [observations] if self._is_batched else observations.reshape(-1, *self._shape)
        actions = np.concatenate(list(map(self._run, batches, self._states)))
        if actions.shape != (self._count,):
            found = actions.size / self._count
            raise UserError(f"{self._path} gives {found:g} actions, but the pendulum takes 1")
        if not np.isfinite(actions).all():
            raise UserError(f"{self._path} gave NaN or infinity, and an action must be finite")
        return actions

    def _run(self, observations: Array, state: list[Array]) -> Array:
        given = {each.name: values for each, values in zip(self._kept, state, strict=True)}
        given[self._seen.name] = np.asarray(observations, _DTYPES[self._seen.type])
        try:
            actions, *state[:] = self._session.run(self._outputs, given)
            return np.asarray(actions, np.float64).ravel()
        except Exception as error:  # onnxruntime's errors share no narrower class.
            raise UserError(f"{self._path} failed: {_one_line(error)}") from None


def _open(content: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For a caller that imported it before this package.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # Idle ones would spin.
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise UserError(f"onnxruntime refuses it: {_one_line(error)}") from None


def _require_self_contained(model: Any) -> None:
    """Refuse a model that needs another file, custom code or random numbers."""
    own = {(function.domain, function.name) for function in model.functions}
    for part in _parts(model):
        kind = part.DESCRIPTOR.name
        if kind == "TensorProto" and (part.data_location or part.external_data):
            raise UserError(
                "it keeps weights in another file (external data). Export it as one file, in torch "
                "with external_data=False"
            )
        if kind != "NodeProto":
            continue
        if part.domain not in _STANDARD_DOMAINS and (part.domain, part.op_type) not in own:
            name = f"{part.domain}.{part.op_type}"[:80]
            raise UserError(f"it has the custom operator {name!r}; only ONNX's own can run")
        if part.op_type.startswith(_RANDOM_OPERATORS):
            raise UserError(
                f"it draws random numbers ({part.op_type[:80]}), as a policy does while it "
                "explores. Export its best action, which is often called deterministic"
            )


def _parts(message: Any) -> Iterator[Any]:
    """A protobuf message and all those within it, so that no branch or function is overlooked."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(each)


def _out(name: str) -> str:
    return name.removesuffix("_in") + "_out"


def _rig_axis(tensor: Any) -> int | None:
    """The first axis whose length the model leaves open."""
    return next((axis for axis, n in enumerate(tensor.shape) if not isinstance(n, int)), None)


def _zeros(tensor: Any, rigs: int) -> Array:
    return np.zeros([n if isinstance(n, int) else rigs for n in tensor.shape], _DTYPES[tensor.type])


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
