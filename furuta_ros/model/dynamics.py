"""The pendulum's equation of motion, for model-based controllers and for identification.

    φ'' = -ω² (sin φ - slope · cos φ) - c α'' cos φ + α'² sin φ cos φ - viscous · φ' - dry · sign φ'

ω is the swing frequency, c the coupling, and the slope that of a tilted base along the arm's path.
It is integrated in terms of the momentum p = φ' + c α' cos φ, which needs no α''.
"""

import math
from typing import Any

import numpy as np

from furuta_ros.contract import Array, RigParams

CREEP_RAD_S = 0.05  # Dry friction turns round within this speed.
_Number = Array | float


def maths(value: Any) -> Any:
    """The module whose `sin` and so on suit this value. On a plain number, `math` is faster."""
    return math if isinstance(value, float) else np


def clip(value: Any, low: Any, high: Any) -> Any:
    """`np.clip`, which is slow on small arrays and slower still on plain numbers."""
    if isinstance(value, float):
        return low if value < low else high if value > high else value
    return np.minimum(np.maximum(value, low), high)


class Swing:
    """Pendulums in motion. `angle` is φ. The constants are ω, c, and viscous and dry friction."""

    spring: _Number = 0.0
    """A cable's twist adds -spring · φ to φ'', with φ counted on over whole turns."""

    def __init__(self, angle: Array, speed: Array, arm_speed: _Number, *constants: _Number) -> None:
        frequency, self._coupling, self._viscous, self._dry = constants
        self._gravity, self.cos = frequency**2, maths(angle).cos(angle)
        self.angle, self.momentum = angle, speed + self._coupling * arm_speed * self.cos
        self._force = -self._gravity * maths(angle).sin(angle)

    def advance(self, step_s: _Number, arm_speed: Array, slope: _Number = 0.0) -> None:
        """Take a short step by the midpoint rule, with the arm at this mean speed."""
        push, before = self._coupling * arm_speed, self.momentum
        middle = self.angle + step_s / 2 * (before - push * self.cos)
        sin, self.cos = maths(middle).sin(middle), maths(middle).cos(middle)
        speed = before + step_s / 2 * self._force - push * self.cos
        friction = speed * (self._viscous + self._dry / clip(abs(speed), CREEP_RAD_S, math.inf))
        self._force = sin * (arm_speed**2 * self.cos - push * speed - self._gravity)
        self._force += self._gravity * slope * self.cos - friction - self.spring * middle
        self.momentum = before + step_s * self._force
        self.angle = self.angle + step_s * ((before + self.momentum) / 2 - push * self.cos)


def predict(rig: RigParams, state: Array, accel: Array, span_s: float, speed_cap: float) -> Array:
    """α, θ and their speeds (4, N), a short time after `state`, under an arm acceleration (N,)."""
    arm, theta, arm_speed, speed = state
    end_speed = (arm_speed + accel * span_s).clip(-speed_cap, speed_cap)
    swing = Swing(theta + np.pi, speed, arm_speed, rig.swing_freq_rad_s, rig.coupling, 0.0, 0.0)
    swing.advance(span_s, (arm_speed + end_speed) / 2)
    speed = swing.momentum - rig.coupling * end_speed * np.cos(swing.angle)
    arm = arm + (arm_speed + end_speed) / 2 * span_s
    return np.array((arm, swing.angle - np.pi, end_speed, speed))
