"""How one episode's rig differs from the rig file."""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import RigParams


class Variation(NamedTuple):
    """The parameters that hold for one episode."""

    pendulum_mass_kg: float
    pendulum_com_m: float
    viscous_friction_nm_s: float
    dry_friction_nm: float
    max_accel_rad_s2: float
    delay_s: float
    motor_lag_s: float
    sensor_bias_rad: float
    arm_dry_friction_nm: float
    motor_strength: float = 1.0
    """A DC or brushless motor's torque, over that in the rig file."""


def nominal(rig: RigParams) -> Variation:
    """The rig as its file gives it."""
    return Variation(*(getattr(rig, name) for name in Variation._fields[:-1]))


def randomized(rig: RigParams, rng: np.random.Generator) -> Variation:
    """A rig drawn from the ranges in its file."""

    def around(value: float, below: float, above: float) -> float:
        return rng.uniform(max(value - below, 0.0), value + above)

    def scaled(value: float, spread: float) -> float:
        return value * rng.uniform(1 - spread, 1 + spread)

    drawn = Variation(
        pendulum_mass_kg=scaled(rig.pendulum_mass_kg, rig.mass_spread),
        pendulum_com_m=scaled(rig.pendulum_com_m, rig.com_spread),
        viscous_friction_nm_s=rig.viscous_friction_nm_s * rig.friction_factor ** rng.uniform(-1, 1),
        dry_friction_nm=rig.dry_friction_nm * rig.friction_factor ** rng.uniform(-1, 1),
        max_accel_rad_s2=scaled(rig.max_accel_rad_s2, rig.accel_spread),
        delay_s=around(rig.delay_s, rig.delay_below_s, rig.delay_above_s),
        motor_lag_s=around(rig.motor_lag_s, rig.lag_below_s, rig.lag_above_s),
        sensor_bias_rad=rig.sensor_bias_rad + rig.bias_spread_rad * rng.uniform(-1, 1),
        arm_dry_friction_nm=rng.uniform(0, rig.arm_friction_up_to_nm),
    )
    if rig.has_stepper:
        return drawn
    return drawn._replace(
        arm_dry_friction_nm=rig.arm_dry_friction_nm * rig.friction_factor ** rng.uniform(-1, 1),
        motor_strength=scaled(1.0, rig.mass_spread),
    )


def fixed_delay(delay_s: float) -> dict[str, float]:
    """The keys that give a rig this delay, with no randomisation."""
    return {"delay_s": delay_s, "delay_below_s": 0.0, "delay_above_s": 0.0}


def stretched(rig: RigParams, com_m: float) -> dict[str, float]:
    """The keys that stretch the whole pendulum, which keeps its mass, with no randomisation."""
    inertia = rig.pendulum_inertia_kg_m2 * (com_m / rig.pendulum_com_m) ** 2
    return {"pendulum_com_m": com_m, "pendulum_inertia_kg_m2": inertia, "com_spread": 0.0}
