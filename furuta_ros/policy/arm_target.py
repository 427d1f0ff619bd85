"""Sending the arm to a chosen angle, under any controller that brings it to the centre.

The controller is shown the arm's angle from a moving mark instead of from the centre. While the
pendulum stands the mark glides to the target. Once it falls the mark returns, since a swing-up
needs the arm's whole travel.
"""

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.contract.observation import by_field
from furuta_ros.errors import UserError
from furuta_ros.policy.centring import NEAR_UPRIGHT_COS
from furuta_ros.policy.controller import Controller, Gain, Policy

MAX_TARGET_RAD = 1.5
GLIDE_RAD_S, RETURN_RAD_S, STEADY_S = 0.5, 4.0, 0.5


def target_dial(rig: RigParams) -> Gain:
    """The targets that leave an arm room to balance. Between the stock stops, that is ±1.5 rad."""
    most_rad = round(MAX_TARGET_RAD * min(rig.soft_limit_rad / SOFT_LIMIT_RAD, 1) ** 2, 2)
    return Gain(0, -most_rad, most_rad, "Where the arm goes while the pendulum stands.")


def require_target(target_rad: float, rig: RigParams) -> None:
    """Refuse a target that is too near the rig's stops."""
    if not abs(target_rad) <= (most_rad := target_dial(rig).high):
        raise UserError(f"the arm's target must be within ±{most_rad:g} rad")


class ArmTarget:
    """The marks of N rigs."""

    def __init__(self, contract: Contract) -> None:
        self._period_s = 1 / contract.control_freq_hz
        self._arm = np.flatnonzero(by_field(contract, {"motor_pos": 1}, default=0))
        self._cos = np.flatnonzero(by_field(contract, {"cos_theta": 1}, default=0))[-1]
        self._marks: Array = np.zeros(0)
        self._upright_s: Array = np.zeros(0)

    def shift(self, observations: Array, target_rad: float) -> Array:
        """A tick's observations (N, D), with the arm's angles counted from the mark."""
        if len(self._marks) != len(observations):
            if not target_rad:
                return observations
            self._marks, self._upright_s = np.zeros((2, len(observations)))
        is_upright = observations[:, self._cos] > NEAR_UPRIGHT_COS
        self._upright_s = (self._upright_s + self._period_s) * is_upright
        step_rad = np.where(is_upright, GLIDE_RAD_S, RETURN_RAD_S) * self._period_s
        gap_rad = target_rad * (self._upright_s >= STEADY_S) - self._marks
        self._marks += gap_rad.clip(-step_rad, step_rad)
        shifted = observations.copy()
        shifted[:, self._arm] -= self._marks[:, None]
        return shifted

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

    def __init__(self, policy: Policy, target_rad: float = 0.0) -> None:
        self.policy, self.target_rad, self._mark = policy, target_rad, ArmTarget(policy.contract)

    def __call__(self, observations: Array) -> Array:
        if not abs(self.target_rad) <= MAX_TARGET_RAD:
            raise UserError(f"the arm's target must be within ±{MAX_TARGET_RAD} rad")
        return self.policy(self._mark.shift(np.asarray(observations), self.target_rad))

    def reset(self, ended: Array | None = None) -> None:
        self._mark.reset(ended)
        self.policy.reset(ended)
