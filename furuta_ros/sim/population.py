"""Populations of rigs: the ranges within which home-built rigs differ from each other."""

import math
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import RigParams

EPISODE_S = 12.0
_STOCK = RigParams.parse({})
# A drawn rig is what it is: the population takes the place of the rig file's spreads.
NO_SPREADS = {
    **dict.fromkeys(("mass_spread", "com_spread", "bias_spread_rad"), 0.0),
    **dict.fromkeys(("delay_below_s", "delay_above_s", "lag_below_s", "lag_above_s"), 0.0),
    "friction_factor": 1.0,
}


class Population(NamedTuple):
    """The lowest and highest value of each quantity. docs/adaptive.md explains them."""

    pendulum_com_m: tuple[float, float]
    """Drawn evenly on a logarithmic scale, and all others on a plain one."""
    arm_length_m: tuple[float, float]
    delay_s: tuple[float, float]
    gyration_share: tuple[float, float] = (0.3, 0.6)
    """The radius of gyration about the centre of mass, over `pendulum_com_m`."""
    damping_per_s: tuple[float, float] = (0.1, 0.6)
    missed_tick_share: tuple[float, float] = (0.0, 0.05)
    vibration_rad: tuple[float, float] = (0.0, 0.003)
    tilt_rad: tuple[float, float] = (0.0, math.radians(3))
    magnet_bend_rad: tuple[float, float] = (0.0, math.radians(1.5))

    def draw_many(self, count: int, seed: int) -> list[RigParams]:
        """`count` rigs. One seed always gives the same ones."""
        rng = np.random.default_rng([seed, 1])
        return [self.draw(rng) for _ in range(count)]

    def draw(self, rng: np.random.Generator) -> RigParams:
        """One rig."""
        keys = {name: rng.uniform(*span) for name, span in self._asdict().items()}
        keys["pendulum_com_m"] = com_m = math.exp(rng.uniform(*np.log(self.pendulum_com_m)))
        inertia = _STOCK.pendulum_mass_kg * (keys.pop("gyration_share") * com_m) ** 2
        pivot_inertia = inertia + _STOCK.pendulum_mass_kg * com_m**2
        tilt_rad, (direction, phase) = keys.pop("tilt_rad"), rng.uniform(-math.pi, math.pi, 2)
        derived = {
            "arm_com_m": keys["arm_length_m"] * _STOCK.arm_com_m / _STOCK.arm_length_m,
            "pendulum_inertia_kg_m2": inertia,
            "viscous_friction_nm_s": keys.pop("damping_per_s") * pivot_inertia,
            "dry_friction_nm": 0.0,
            "tilt_forward_rad": tilt_rad * math.cos(direction),
            "tilt_left_rad": tilt_rad * math.sin(direction),
            "magnet_phase_rad": phase,
        }
        return RigParams.parse(keys | derived | NO_SPREADS)


class DcPopulation(Population):
    """Rigs with a DC motor, whose pendulums push their arms about. docs/adaptive.md lists them."""

    def draw(self, rng: np.random.Generator) -> RigParams:
        def between(low: float, high: float) -> float:
            return math.exp(rng.uniform(math.log(low), math.log(high)))

        mass_kg, com_m = between(0.01, 0.08), between(*self.pendulum_com_m)
        length_m, supply_v = between(*self.arm_length_m), float(rng.choice([6, 12, 24]))
        inertia = mass_kg * (rng.uniform(*self.gyration_share) * com_m) ** 2
        arm_inertia = between(0.5, 4) * mass_kg * length_m**2
        stall_nm = between(120, 1000) * (arm_inertia + mass_kg * length_m**2)
        kt_nm_a = supply_v / between(15, 200)  # That is the speed with no load.
        keys = {
            "motor": "dc",
            "pendulum_mass_kg": mass_kg,
            "pendulum_com_m": com_m,
            "pendulum_inertia_kg_m2": inertia,
            "viscous_friction_nm_s": rng.uniform(*self.damping_per_s)
            * (inertia + mass_kg * com_m**2),
            "dry_friction_nm": 0.0,
            "arm_length_m": length_m,
            "arm_inertia_kg_m2": arm_inertia,
            "supply_v": supply_v,
            "motor_kt_nm_a": kt_nm_a,
            "motor_resistance_ohm": kt_nm_a * supply_v / stall_nm,
            "arm_dry_friction_nm": between(0.005, 0.1) * stall_nm,
            "arm_spring_nm_rad": rng.uniform(0, 0.02) * stall_nm,
            "dead_band_v": rng.uniform(0, 0.05) * supply_v,
            "arm_counts_per_rev": int(rng.choice([1000, 2048, 4096])),
            "pendulum_counts_per_rev": int(rng.choice([2048, 4096])),
            "delay_s": between(*self.delay_s),
            "motor_lag_s": 0.0,
        }
        return RigParams.parse(keys | NO_SPREADS)


POPULATIONS = {
    "home-built": Population((0.035, 0.090), (0.055, 0.090), (0.002, 0.025)),
    "wide": Population((0.030, 0.160), (0.050, 0.150), (0.002, 0.035)),
    "dc": DcPopulation((0.040, 0.140), (0.060, 0.150), (0.002, 0.020)),
}
