"""The rig near upright as a linear system, and the linear-quadratic regulator (LQR) for it."""

import functools
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.observation import Observations
from furuta_ros.contract.rig_file import require_action, require_twin
from furuta_ros.errors import UserError, unknown_name

_SIDES = {"upright": 1, "hanging": -1}


class StateSpace(NamedTuple):
    """The matrices of a linear system."""

    A: Array
    B: Array
    C: Array
    D: Array


class LinearModel:
    """The rig near upright as a linear system, from one tick to the next:

        x' = A x + B a

    Here a is the action. x is `motor_pos`, `theta`, `motor_vel` and `pendulum_vel`, in rad and
    rad/s, and then the earlier actions that the rig's delay has not yet let through, newest first.

    Args:
        contract: Gives the tick's length, and the acceleration or the voltage at full action.
        rig: Gives the pendulum and the delay, and for a voltage the motor and the arm.

    Attributes:
        A: The state matrix, (n, n).
        B: The input matrix, (n, 1).
        delay_s: From a sample to the effect of its action, with the motor's lag.
    """

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        period_s = 1 / contract.control_freq_hz
        if contract.action_mode == "voltage":
            require_plain_actions(contract, "the linear model", "voltage")
            require_action(contract, rig)
            require_twin(rig)
            step, scale = voltage_step, contract.max_voltage_v
        else:
            require_plain_actions(contract, "the linear model")
            step, scale = upright_step, contract.max_accel_rad_s2
        self._rig, self._scale, self._is_voltage = rig, scale, step is voltage_step
        self.delay_s = rig.delay_s + rig.motor_lag_s
        whole_ticks, rest_s = divmod(self.delay_s, period_s)
        # In each tick, an older action holds for `rest_s`, and the next one for what is left.
        early_a, early_b = step(rig, rest_s)
        late_a, late_b = step(rig, period_s - rest_s)
        inputs = np.eye(int(whole_ticks) + 5, int(whole_ticks) + 2, -4)  # This action comes first.
        inputs[:4, -2:] = scale * np.hstack((late_b, late_a @ early_b))
        self.A = np.hstack((np.eye(len(inputs), 4) @ late_a @ early_a, inputs[:, 1:]))
        self.B = inputs[:, :1]
        self.lqr = functools.lru_cache(1)(self._lqr)
        """K (1, n) for a = -K x, given the costs of x's first four squares beside 1 for a²."""
        self.lqr(1, 1, 0, 0)  # SciPy loads now, and not in the first tick.

    def state(self, observations: Observations) -> Array:
        """Compute the model's state.

        Args:
            observations: Those of N rigs, (N, D).

        Returns:
            x for each rig, (N, n).
        """
        return np.hstack((observations.state, recent_actions(observations, len(self.A) - 4)))

    def continuous(self, about: str = "upright") -> StateSpace:
        """Give the model in continuous time, without the delay: dx/dt = A x + B a, y = C x + D a.

        Args:
            about: `upright`, or `hanging`. The pendulum's angle is counted from there.

        Returns:
            A (4, 4), B (4, 1), C (2, 4) and D (2, 1). y is the arm's and the pendulum's angle.
        """
        if about not in _SIDES:
            raise unknown_name("position", about, _SIDES)
        rates = _rates(self._rig, self._is_voltage, _SIDES[about])
        return StateSpace(
            rates[:4, :4], self._scale * rates[:4, 4:], np.eye(2, 4), np.zeros((2, 1))
        )

    def system(self, about: str = "upright") -> Any:
        """Give `continuous(about)` as a system of python-control, which must be installed."""
        import control

        states = ["arm", "pendulum", "arm_speed", "pendulum_speed"]
        return control.ss(
            *self.continuous(about), inputs="action", states=states, outputs=states[:2]
        )

    def _lqr(self, arm: float, theta: float, arm_speed: float, speed: float) -> Array:
        return lqr(self.A, self.B, np.pad([arm, theta, arm_speed, speed], (0, len(self.A) - 4)))


def upright_step(rig: RigParams, span_s: float) -> tuple[Array, Array]:
    """A (4, 4) and B (4, 1) for α, θ and their speeds, with an arm acceleration held that long."""
    omega, coupling, t = rig.swing_freq_rad_s, rig.coupling, span_s
    cosh, sinh = np.cosh(omega * t), np.sinh(omega * t)
    a = [[1, 0, t, 0], [0, cosh, 0, sinh / omega], [0, 0, 1, 0], [0, omega * sinh, 0, cosh]]
    b = [t**2 / 2, coupling * (cosh - 1) / omega**2, t, coupling * sinh / omega]
    return np.array(a), np.array(b)[:, None]


def voltage_step(rig: RigParams, span_s: float) -> tuple[Array, Array]:
    """The same with a DC motor's voltage held that long."""
    from scipy.linalg import expm

    step = expm(_rates(rig, True, _SIDES["upright"]) * span_s)
    return step[:4, :4], step[:4, 4:]


def _rates(rig: RigParams, is_voltage: bool, side: int) -> Array:
    """The rates (5, 5) of α, θ, their speeds and a constant input. Dry friction is left out.

    With J the inertia that the motor turns, I the pendulum's about its pivot, and h = m·L·d:

        J α'' - side · h θ'' = torque - drag · α' - spring · α
        I θ'' - side · h α'' = side · m·g·d · θ - friction · θ'

    If the input is an acceleration, the first line is α'' = input.
    """
    inertia = rig.pivot_inertia_kg_m2
    shared = -side * rig.coupling * inertia
    stiffness = side * inertia * rig.swing_freq_rad_s**2 - rig.cable_spring_nm_rad
    arm_inertias, arm_torques = [1.0, 0.0], [0, 0, 0, 0, 1.0]
    if is_voltage:
        per_volt = rig.stall_torque_nm / (rig.supply_v or 1)
        arm_inertias = [rig.turning_inertia_kg_m2, shared]
        arm_torques = [-rig.arm_spring_nm_rad, 0, -rig.arm_drag_nm_s, 0, per_volt]
    torques = [arm_torques, [0, stiffness, 0, -rig.viscous_friction_nm_s, 0]]
    rates = np.zeros((5, 5))
    rates[:2, 2:4], rates[2:4] = (
        np.eye(2),
        np.linalg.solve([arm_inertias, [shared, inertia]], torques),
    )
    return rates


def lqr(a: Array, b: Array, costs: Array) -> Array:
    """The gains K (1, n) with which u = -K x minimises the sum of `costs` · x² + u² over time."""
    from scipy.linalg import solve_discrete_are

    value = solve_discrete_are(a, b, np.diag(costs), np.eye(1))
    gains: Array = b.T @ value @ a / (1 + b.T @ value @ b)
    return gains


def recent_actions(observations: Observations, count: int) -> Array:
    """The last actions (N, count), newest first. The oldest frame's stands for any before it."""
    return observations.history("prev_action")[:, ::-1].take(range(count), axis=1, mode="clip")


def require_plain_actions(contract: Contract, user: str, mode: str = "accel") -> None:
    """Refuse a contract with smoothed or other actions, or without speeds and the last action."""
    needed = {"action_mode": mode, "action_smooth_window": 1}
    needed |= {"obs_include_velocities": True, "obs_include_prev_action": True}
    for key, value in needed.items():
        if getattr(contract, key) != value:
            raise UserError(f"{user} needs {key} {value}, not {getattr(contract, key)}")
