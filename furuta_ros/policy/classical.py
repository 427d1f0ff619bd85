"""The classical controller: energy swing-up, then LQR, on the state that the delay leads to."""

import functools

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, accel_cap, speed_cap
from furuta_ros.contract.observation import FRAME, Observations
from furuta_ros.model import linear_model
from furuta_ros.model.dynamics import predict
from furuta_ros.policy.centring import Trim
from furuta_ros.policy.controller import Controller, Gain

# The gains are free of units, so they carry over to another pendulum. ω is its swing frequency.
START_SWING = 0.1  # Below this amplitude in rad, there is no swing to pump: push.
_LARGEST_TRIM_RAD = 2.0


class SwingUp(Controller):
    """A controller that gives the pendulum just the energy to stand upright. It cannot balance.

    With ω the swing frequency, the energy is 0 upright at rest and -1 hanging:

        E = (θ' / 2ω)² + (cos θ - 1) / 2

    The arm accelerates in proportion to (`energy_surplus` - E) θ' cos θ, and towards the centre.

    Args:
        contract: Its actions must be plain accelerations.
        rig: Gives ω, and the delay, which the controller predicts across.
    """

    pump = Gain(4.0, 0, 20, "How hard the swing-up pushes for the energy that is missing.")
    energy_surplus = Gain(0.04, 0, 0.5, "The share added against friction; double under a servo.")
    centring = Gain(0.3, 0, 1, "How fast the swing-up centres the arm, in units of ω.")

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        linear_model.require_plain_actions(contract, "the classical controller")
        self._contract, self._rig = contract, rig
        self._period_s = 1 / contract.control_freq_hz

    def __call__(self, observations: Array) -> Array:
        accel = self._acceleration(self._when_command_acts(observations), observations)
        return (accel / self._contract.max_accel_rad_s2).clip(-1, 1)[:, None].astype(np.float32)

    def _acceleration(self, state: Array, observations: Array) -> Array:
        (arm, theta, arm_speed, speed), omega = state, self._rig.swing_freq_rad_s
        # Energy is 0 upright at rest and -1 hanging. The arm adds it at the rate coupling·θ̇·cos θ.
        energy = (speed / (2 * omega)) ** 2 + (np.cos(theta) - 1) / 2
        # A servo gives way a little to the pendulum, which takes energy as friction does.
        surplus = self.energy_surplus * (1 if self._rig.has_stepper else 2)
        pump = self.pump * (surplus - energy) * speed / omega * np.cos(theta)
        is_still = energy + 1 < (START_SWING / 2) ** 2
        pump = np.where(is_still, np.where(arm > 0, -1.0, 1.0), pump.clip(-1, 1))
        centring = self.centring * omega
        accel: Array = pump * accel_cap(self._contract, self._rig)
        accel -= centring**2 * arm + 2 * centring * arm_speed
        return accel

    def _when_command_acts(self, values: Array) -> Array:
        """The state (4, N) once the commands that are still on their way have had their effect."""
        contract, rig = self._contract, self._rig
        observations = Observations(values, contract)
        state: Array = (observations.state - [0, rig.sensor_bias_rad, 0, 0]).T
        whole_ticks, rest_s = divmod(rig.delay_s + rig.motor_lag_s, self._period_s)
        actions = linear_model.recent_actions(observations, int(whole_ticks) + 1)
        for index, accel in enumerate(actions.T[::-1] * contract.max_accel_rad_s2):
            span_s = self._period_s if index else rest_s
            state = predict(rig, state, accel, span_s, speed_cap(contract, rig))
        state[1] = (state[1] + np.pi) % (2 * np.pi) - np.pi
        return state


class Classical(SwingUp):
    """The swing-up, and LQR with a trim near upright. Both are scaled to the rig file."""

    catch_rad = Gain(0.7, 0, 1.5, "The angle from upright within which LQR takes over.")
    arm_weight = Gain(0.24, 0.01, 2, "How much LQR minds the arm's angle, beside θ.")
    arm_speed_weight = Gain(0.2, 0, 2, "How much LQR minds the arm's speed.")
    integral = Gain(0.05, 0, 0.3, "How fast a trim brings the arm to the centre, in units of ω.")

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        super().__init__(contract, rig)
        step, omega = linear_model.upright_step(rig, self._period_s), rig.swing_freq_rad_s
        scales = np.array([omega**2, omega**2, omega, 0])
        self._lqr = functools.lru_cache(1)(lambda *w: linear_model.lqr(*step, (scales * w) ** 2))
        self._trim = Trim(0.0, _LARGEST_TRIM_RAD, FRAME)
        self._feedback()  # SciPy loads now, and not in the first tick.

    def reset(self, ended: Array | None = None) -> None:
        self._trim.reset(ended)

    def _feedback(self) -> Array:
        return self._lqr(self.arm_weight, 1, self.arm_speed_weight, 0).ravel()

    def _acceleration(self, state: Array, observations: Array) -> Array:
        # The trim is added to the arm's angle, so LQR pushes harder the longer it is off centre.
        self._trim.gain = self.integral * self._rig.swing_freq_rad_s * self._period_s
        feedback = self._feedback()
        balance = -feedback @ state - feedback[0] * self._trim(observations)[:, 0]
        swing_up = super()._acceleration(state, observations)
        return np.where(np.abs(state[1]) < self.catch_rad, balance, swing_up)
