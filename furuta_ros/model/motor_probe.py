"""Measuring a DC or brushless motor of which nothing is known, by shaking its arm a little.

With u the command, from -1 to 1, a small and quick shake follows

    α'' = gain · (u - dead_band · sign u) - drag · α' - friction · sign α' - spring · α

The spring stands for the hanging pendulum, which has no time to swing. `firmware/core/probe.c`
makes the same shake on a board.
"""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, RigParams
from furuta_ros.model.regression import Regression

PROBE_S = 0.5
_RISE_PER_S, _FIRST_TRAVEL_RAD = 4.0, 0.04
_SPEED_RAD_S, _CENTRING_PER_S, _LONGEST_PUSH_S, _SPEED_LAG_S = 2.2, 12.0, 0.045, 0.004
_PUSH_FACTORS = np.array([1.0, 1.0, 1.7, 1.7, 0.7, 0.7])  # Unlike pushes show the dead band.
_SMOOTHING_S = 0.03
_USUAL_ARM_SHARE = 1.5  # An arm's inertia, over that of the pendulum's mass at its tip.


class MotorModel(NamedTuple):
    """What the servo knows of N motors. Each value is (N,)."""

    gain: Array
    """The arm's acceleration at full command, in rad/s². It is negative if the wires are swapped,
    and 0 if the arm has not moved."""
    drag: Array
    """Back-EMF and viscous friction, in rad/s² for each rad/s."""
    dead_band: Array
    """As a share of the full command."""
    friction: Array
    """Dry friction, in rad/s²."""

    def constants(self, rig: RigParams) -> dict[str, float]:
        """The keys with which the twin of `rig` has this one motor.

        Motion shows no mass, so an arm whose inertia is not known gets a usual one.
        """
        gain, drag, dead_band, friction = np.abs(self).ravel().tolist()
        tip = rig.pendulum_mass_kg * rig.arm_length_m**2
        rest = tip - rig.coupling**2 * rig.pivot_inertia_kg_m2  # A hanging pendulum stays behind.
        if rig.max_torque_nm:
            inertia = rig.max_torque_nm / gain
            keys = {"arm_inertia_kg_m2": max(inertia - rest, inertia / 10)}
            keys["arm_viscous_friction_nm_s"] = drag * inertia
        else:
            arm, supply_v = rig.arm_inertia_kg_m2 or _USUAL_ARM_SHARE * tip, rig.supply_v or 1
            inertia, kt_nm_a = arm + rest, max(supply_v * drag / gain, 0.001)
            ohms = rig.gear_efficiency * kt_nm_a * supply_v / (gain * inertia)
            keys = {"arm_inertia_kg_m2": arm, "motor_resistance_ohm": ohms}
            keys |= {"motor_kt_nm_a": kt_nm_a / rig.gear_ratio, "dead_band_v": dead_band * supply_v}
        keys["arm_dry_friction_nm"] = friction * inertia
        return {key: float(f"{value:.3g}") for key, value in keys.items()}


class MotorProbe:
    """The command rises until the arm moves. It then reverses whenever the arm has some speed.

    So it is gentle with a motor of any strength, and with either polarity.
    """

    def __init__(self, count: int) -> None:
        self._times_s = [0.0]
        self._angles: list[Array] = []
        self._commands: list[Array] = []
        self._level, self.polarity, self._speed, self._pushed_s = np.zeros((4, count))
        self._reversals = np.zeros(count, dtype=int)

    @property
    def is_done(self) -> bool:
        return self._times_s[-1] > PROBE_S - 1e-6

    @property
    def is_stalled(self) -> Array:
        """The arms that have not moved, even at full command."""
        return self._level > 1.1

    def step(self, angle: Array, period_s: float) -> Array:
        """The commands (N,) that answer this period's measured angles."""
        before = self._angles[-1] if self._angles else angle
        self._times_s.append(self._times_s[-1] + period_s)
        self._angles.append(angle)
        travel = angle - self._angles[0]
        self._speed += (angle - before - self._speed * period_s) / (_SPEED_LAG_S + period_s)
        is_rising = (self.polarity == 0) & ~self.is_stalled
        self._level += is_rising * _RISE_PER_S * period_s
        has_moved = is_rising & (np.abs(travel) > _FIRST_TRAVEL_RAD)
        self.polarity += has_moved * np.sign(travel)

        self._pushed_s += (self.polarity != 0) * period_s
        onward = self._side() * self.polarity * (self._speed + _CENTRING_PER_S * travel)
        reverses = has_moved | (onward > _SPEED_RAD_S) | (self._pushed_s > _LONGEST_PUSH_S)
        self._reversals += reverses
        self._pushed_s[reverses] = 0.0
        size = self._level * _PUSH_FACTORS.take(self._reversals, mode="wrap")
        self._commands.append(self._side() * np.minimum(size, 1.0) * ~self.is_stalled)
        return self._commands[-1]

    def fit(self) -> MotorModel:
        """The motors that best explain the shake."""
        runs = zip(np.transpose(self._angles), np.transpose(self._commands), strict=True)
        times_s = np.array(self._times_s[1:])
        return MotorModel(*np.transpose([fit_shake(times_s, *each) for each in runs]))

    def _side(self) -> Array:
        return np.where(self._reversals % 2, -1.0, 1.0)


def fit_shake(times_s: Array, angle: Array, command: Array) -> tuple[float, ...]:
    """The four values of the `MotorModel` that explains one shake. Its times may be uneven."""
    travel = angle - angle[0]
    if not (has_moved := np.abs(travel) > _FIRST_TRAVEL_RAD).any():
        return 0.0, 0.0, 0.0, 0.0
    polarity = float(np.sign(travel[has_moved.argmax()]))
    even_s, period_s = np.linspace(times_s[0], times_s[-1], len(times_s), retstep=True)
    angle = polarity * np.interp(even_s, times_s, travel)
    impulse = np.cumsum(np.append(0, command[:-1] * np.diff(times_s)))
    command = np.append(np.diff(np.interp(even_s, times_s, impulse)) / period_s, command[-1])
    window = np.hanning(round(_SMOOTHING_S / period_s) | 1)
    speed = np.gradient(angle, period_s)
    direction = np.sign(np.convolve(speed, window[::3], "same"))
    # The last term allows for a command that acts a little early or late.
    terms = (
        command,
        -speed,
        -np.sign(command),
        -direction,
        angle,
        1 + 0 * angle,
        np.gradient(command),
    )
    accel = np.gradient(speed, period_s)
    start = max(int(np.argmax(angle > _FIRST_TRAVEL_RAD / 8)) - len(window) // 2, 0)
    rows = np.transpose([np.convolve(t[start:], window, "valid") for t in (*terms, accel)])
    weights = Regression(len(terms)).add(rows).weights
    while (negative := weights[1:4] < 0).any():  # No motor has those, so they are left out.
        rows[:, 1 + np.argmax(negative)] = 0.0
        weights = Regression(len(terms)).add(rows).weights
    gain, drag, dead_band, friction = weights[:4].tolist()
    return polarity * gain, drag, dead_band / gain, friction
