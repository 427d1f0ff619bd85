"""Telling a policy from an ONNX model that only looks like one, by what it gives."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract, Sample
from furuta_ros.contract.observation import FrameStack
from furuta_ros.errors import UserError, warn

PROBES = 128
_STATE_REACH = (1.5, np.pi, 4.0, 15.0)  # The angles of the arm and the pendulum, and their speeds.
_LARGEST_ACTION = 1.05
_LARGEST_TYPICAL_MEAN = 15.0  # A mean that is meant to be clipped, such as PPO's, stays far below.
_LIMITERS = {"Tanh", "Sigmoid", "Clip", "Min", "Max"}
_ARITHMETIC = {"Mul", "Div", "Add", "Sub", "Neg"}
_RESCALERS = _ARITHMETIC | {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
_LOG_STD_RANGE = (-20.0, 2.0)  # The widest that the usual implementations of SAC allow.
_SAC_CURE = "If it is SAC's, export tanh(mean) alone"


def probe_observations(contract: Contract) -> Array:
    """Observations (PROBES, D) of states that a swing-up may pass through. Always the same ones."""
    states = np.random.default_rng(0).uniform(-1, 1, (PROBES, 4)) * _STATE_REACH
    sample = Sample(np.zeros(PROBES), *states.T)
    return FrameStack(contract, PROBES).reset(np.ones(PROBES, dtype=bool), sample)


def limited_values(nodes: Iterable[Any]) -> set[str]:
    """The names of a graph's values that come from a tanh or a clip, at most scaled or shifted."""
    names: set[str] = set()
    for node in nodes:  # ONNX lists each after those that feed it.
        if node.op_type in _LIMITERS or (node.op_type in _RESCALERS and names & set(node.input)):
            names.update(node.output)
    return names


def check_outputs(
    path: Path, names: Sequence[str], actions: Array, others: Sequence[Array], is_limited: bool
) -> None:
    """Refuse outputs that are certainly no actions, and name what may be wrong with the rest.

    Args:
        names: The model's outputs, without its state. The first is taken for the actions.
        actions: That output for `probe_observations`, (PROBES,), before it is clipped.
        others: Each further output, for one observation.
        is_limited: The first is among the graph's `limited_values`, so it needs no clipping.
    """
    if names[0] != "actions" and _has_log_std(names[1:], others):
        raise UserError(
            f"its outputs {', '.join(names)[:200]} look like a mean and its log_std, not like an "
            f"action. {_SAC_CURE}. If the first output is the action, name it `actions`"
        )
    sizes = np.abs(actions)
    if (largest := sizes.max()) <= _LARGEST_ACTION:
        return
    found = f"its actions reach ±{largest:.2f}, but an action runs from -1 to 1"
    if is_limited or np.median(sizes) > _LARGEST_TYPICAL_MEAN:
        raise UserError(
            f"{found}. It seems to be scaled to another range, such as rad/s²; divide its output "
            "by that range's end, and export it again"
        )
    warn(
        f"{path}: {found}, so they are clipped. That is right for PPO. {_SAC_CURE}; if it learned "
        "with another range of actions, divide its output by that range's end"
    )


def _has_log_std(names: Sequence[str], values: Sequence[Array]) -> bool:
    """By its name, or else as the only further output, if it is no value and could be a log σ."""
    if any(re.search("std|sigma", name, re.IGNORECASE) for name in names):
        return True
    if len(names) != 1 or re.search("val|prob|action", names[0], re.IGNORECASE):
        return False
    lowest, highest = _LOG_STD_RANGE
    return np.size(values[0]) == 1 and bool(lowest <= np.ravel(values[0])[0] <= highest)
