"""A small move of the arm, and what the pendulum's answer tells about the rig."""

import math
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.rig_file import GRAVITY_M_S2
from furuta_ros.drivers.port import Port
from furuta_ros.drivers.serial_rig import SerialRig

TICK_S = 0.01
MOVE_RAD, MOVE_TICKS, SWING_RAD = 0.2, 50, 0.03


class Answer(NamedTuple):
    """What the pendulum's swing shows."""

    hanging_rad: float
    """The angle at which it hangs. That is 0 if it was hanging when it was zeroed."""
    arm_length_m: float
    """The arm that would swing it so. A wrong `steps_per_rev` scales this, and a reversed motor
    or encoder makes it negative."""
    misfit: float
    """The share of the swing that those two do not explain."""


def make_small_move(port: Port, rig: SerialRig) -> Answer | None:
    """Turn the arm out and back. There is no answer if the pendulum does not swing."""
    rows = []
    try:
        rig.engage()
        for target_rad in [MOVE_RAD] * MOVE_TICKS + [0.0] * 2 * MOVE_TICKS:
            rig.move_to(target_rad)
            port.sleep(TICK_S)
            rows.append(np.ravel(rig.sample()[:3]))
    finally:
        rig.disengage()
    return fit_answer(*np.transpose(rows))


def fit_answer(time_s: Array, arm_rad: Array, angle: Array) -> Answer | None:
    """Fit φ'' = −ω² sin(φ − hanging) − coupling · α'' cos(φ − hanging) − damping · φ'.

    Both sides are integrated twice, so that the encoder's noise is averaged and not amplified.
    The coupling is ω² times the arm's length over g, whatever the pendulum.
    """
    if np.abs(angle).max() <= SWING_RAD:
        return None
    time_s, steps_s = time_s - time_s[0], np.diff(time_s)

    def integral(values: Array) -> Array:
        return np.append(0.0, np.cumsum((values[1:] + values[:-1]) / 2 * steps_s))

    pushes = np.diff(np.diff(arm_rad) / steps_s, prepend=0.0)
    gravity = [integral(integral(shape(angle))) for shape in (np.sin, np.cos)]
    # A tilted base, the bearing's friction, and the state at the start.
    others = integral(integral(arm_rad)), integral(angle), time_s, np.ones_like(time_s)
    hanging_rad = 0.0
    for _ in range(2):  # The arm's effect depends on the angle that the first round finds.
        speed = np.cumsum(pushes * np.cos(angle[:-1] - hanging_rad))
        pushed = np.append(0.0, np.cumsum(speed * steps_s))
        causes = np.column_stack((*gravity, pushed, *others))
        by_sin, by_cos, by_arm, *_ = weights = np.linalg.lstsq(causes, angle)[0]
        hanging_rad = math.atan2(by_cos, -by_sin)
    length_m = -by_arm * GRAVITY_M_S2 / math.hypot(by_sin, by_cos)
    return Answer(hanging_rad, length_m, float(np.std(angle - causes @ weights) / np.std(angle)))
