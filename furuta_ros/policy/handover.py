"""Our swing-up, which hands over to a controller that only balances."""

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.frame import is_balanced
from furuta_ros.contract.observation import Observations
from furuta_ros.policy.controller import Controller, Policy

STEADY_S, _NEAR_CENTRE_RAD = 0.3, 0.5
_BATCH_WAIT_S = 3.5  # Many twins are handed over together. Success is judged on their last 4 s.


class Handover(Controller):
    """`swing_up` acts until the pendulum stands steadily near the centre, and then `balance`."""

    def __init__(self, swing_up: Controller, balance: Policy) -> None:
        self._swing_up, self.balance, self.__wrapped__ = swing_up, balance, balance.tunable
        self._steady_s: Array | float = 0.0
        self._elapsed_s, self.is_over = 0.0, False

    def __call__(self, observations: Array) -> Array:
        if self.is_over:
            return self.balance(observations)
        seen, period_s = (
            Observations(observations, self.balance.contract),
            1 / self.balance.contract.control_freq_hz,
        )
        is_steady = is_balanced(seen.theta, seen.pendulum_vel) & (
            abs(seen.motor_pos) < _NEAR_CENTRE_RAD
        )
        self._steady_s, self._elapsed_s = (
            (self._steady_s + period_s) * is_steady,
            self._elapsed_s + period_s,
        )
        has_waited = len(observations) > 1 and self._elapsed_s > _BATCH_WAIT_S
        self.is_over = bool(np.all(self._steady_s > STEADY_S) or has_waited)
        return self._swing_up(observations)

    def reset(self, ended: Array | None = None) -> None:
        """Forget all rigs."""
        self._steady_s, self._elapsed_s, self.is_over = 0.0, 0.0, False
        self._swing_up.reset()
        self.balance.reset()


def is_in_charge(policy: object) -> bool:
    """False while our swing-up acts in its place."""
    if isinstance(policy, Policy):
        return is_in_charge(policy.controller)
    return not isinstance(policy, Handover) or policy.is_over
