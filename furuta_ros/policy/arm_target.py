"""Sending the arm to a chosen angle, under any controller that brings it to the centre.

The controller is shown the arm's angle from a moving mark instead of from the centre. While the
pendulum stands the mark glides to the target. Once it falls the mark returns, since a swing-up
needs the arm's whole travel.
"""

import math
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.contract.observation import by_field
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.policy.centring import NEAR_UPRIGHT_COS
from furuta_ros.policy.controller import Controller, Gain, Policy
from furuta_ros.policy.handover import is_in_charge

MAX_TARGET_RAD = 1.5
GLIDE_RAD_S, RETURN_RAD_S, STEADY_S = 0.5, 4.0, 0.5
LEAD_S, _SHAPES = 2.0, ("step", "square", "sine")


def target_dial(rig: RigParams) -> Gain:
    """The targets that leave an arm room to balance. Between the stock stops, that is ±1.5 rad."""
    most_rad = round(MAX_TARGET_RAD * min(rig.soft_limit_rad / SOFT_LIMIT_RAD, 1) ** 2, 2)
    return Gain(0, -most_rad, most_rad, "Where the arm goes while the pendulum stands.")


class Reference(NamedTuple):
    """A target that changes with time. It sets off once the pendulum has stood for 2 s."""

    shape: str
    size_rad: float = 0.5
    period_s: float = 8.0

    def at(self, time_s: Array) -> Array:
        """The target in rad, so long after it has set off."""
        sine = np.sin(math.tau * (time_s + 1e-9) / self.period_s)
        shapes: dict[str, Array | float] = {"step": 1.0, "square": np.sign(sine), "sine": sine}
        target: Array = self.size_rad * shapes[self.shape] * (time_s > -1e-9)
        return target


Target = Reference | float


def parse_target(text: str) -> Reference:
    """From `step`, `square` or `sine`, with any size in rad and period in s, as `sine:0.3,4`."""
    shape, _, rest = text.strip().lower().partition(":")
    if shape not in _SHAPES:
        raise unknown_name("target", shape, _SHAPES)
    try:
        size_rad, period_s = (*map(float, rest.split(",")), 8.0)[:2] if rest else (0.5, 8.0)
    except ValueError:
        size_rad = period_s = math.nan
    if not period_s >= 0.2 or rest.count(",") > (shape != "step"):
        raise UserError(
            f"the target is {text[:80]!r}, but it must be like step:0.5 or sine:0.5,4, with a size "
            "in rad and a period of 0.2 s or more"
        )
    return Reference(shape, size_rad, period_s)


def choose_target(text: str | None, fixed_rad: float, rig: RigParams) -> Target:
    """The reference in `text`, or else the fixed angle. Refuses one too near the rig's stops."""
    if text and fixed_rad:
        raise UserError("give the arm a target that moves or a fixed one, but not both")
    target = parse_target(text) if text else fixed_rad
    if not _size(target) <= (most_rad := target_dial(rig).high):
        raise UserError(f"the arm's target must be within ±{most_rad:g} rad")
    return target


def _size(target: Target) -> float:
    return abs(target.size_rad if isinstance(target, Reference) else target)


class ArmTarget:
    """The marks of N rigs."""

    def __init__(self, contract: Contract) -> None:
        self._period_s = 1 / contract.control_freq_hz
        self._arm = np.flatnonzero(by_field(contract, {"motor_pos": 1}, default=0))
        self._cos = np.flatnonzero(by_field(contract, {"cos_theta": 1}, default=0))[-1]
        self._marks: Array = np.zeros(0)
        self._upright_s: Array = np.zeros(0)

    def shift(self, observations: Array, target: Target) -> Array:
        """A tick's observations (N, D), with the arm's angles counted from the mark."""
        if len(self._marks) != len(observations):
            if not target:
                return observations
            self._marks, self._upright_s = np.zeros((2, len(observations)))
        is_upright = observations[:, self._cos] > NEAR_UPRIGHT_COS
        self._upright_s = (self._upright_s + self._period_s) * is_upright
        step_rad = np.where(is_upright, GLIDE_RAD_S, RETURN_RAD_S) * self._period_s
        if isinstance(target, Reference):  # It leaps, since its edges are what is studied.
            wanted_rad, step_rad = target.at(self._upright_s - LEAD_S), step_rad + 9 * is_upright
        else:
            wanted_rad = target * (self._upright_s >= STEADY_S)
        self._marks += (wanted_rad - self._marks).clip(-step_rad, step_rad)
        shifted = observations.copy()
        shifted[:, self._arm] -= self._marks[:, None]
        return shifted

    def recorded(self, target: Target, count: int = 1) -> Array:
        """What each rig's recording should note as its target, (N,)."""
        if not isinstance(target, Reference):
            return np.full(count, target)
        return self._marks.copy() if len(self._marks) == count else np.zeros(count)

    def reset(self, ended: Array | None = None) -> None:
        if ended is None:
            self._marks = np.zeros(0)
        elif len(self._marks):
            self._marks[ended] = self._upright_s[ended] = 0


class Aimed(Controller):
    """A policy with a target for the arm.

    Args:
        policy: Any policy that brings the arm to the centre.
        target_rad: Where the arm goes while the pendulum stands, within ±1.5 rad. The attribute of
            that name may be set at any time.
    """

    def __init__(self, policy: Policy, target_rad: Target = 0.0) -> None:
        self.policy, self.target_rad, self.mark = policy, target_rad, ArmTarget(policy.contract)

    def __call__(self, observations: Array) -> Array:
        if not _size(self.target_rad) <= MAX_TARGET_RAD:
            raise UserError(f"the arm's target must be within ±{MAX_TARGET_RAD} rad")
        target = self.target_rad if is_in_charge(self.policy) else 0.0
        return self.policy(self.mark.shift(np.asarray(observations), target))

    def reset(self, ended: Array | None = None) -> None:
        self.mark.reset(ended)
        self.policy.reset(ended)
