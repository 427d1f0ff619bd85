"""What a rig looks like. The URDF, MuJoCo's pictures and the page all draw these shapes."""

import math
from typing import Literal, NamedTuple

from furuta_ros.contract import RigParams

PIVOT_CLEARANCE_M = 0.02
COLOURS = {
    "plate": (0.85, 0.85, 0.88),
    "motor": (0.25, 0.27, 0.3),
    "arm": (0.15, 0.45, 0.8),
    "rod": (0.95, 0.5, 0.1),
}


class Shape(NamedTuple):
    """One solid, placed in the frame of its link. Lengths are in m."""

    link: Literal["base_link", "arm", "pendulum"]
    kind: Literal["box", "cylinder", "sphere"]
    colour: str
    radius: float
    """For a box, half of its width and of its depth."""
    length: float = 0.0
    """Along the solid's own z."""
    x: float = 0.0
    z: float = 0.0
    pitch_rad: float = 0.0


def drawn_rod_m(rig: RigParams) -> float:
    """How long the pendulum looks. The rig file gives only its centre of mass."""
    return 1.5 * rig.pendulum_com_m


def shapes_of(rig: RigParams) -> list[Shape]:
    """The base lies on the motor's axis at the pivot's height, and the arm points along x."""
    reach, rod = rig.arm_length_m, drawn_rod_m(rig)
    floor = rod + PIVOT_CLEARANCE_M
    return [
        Shape("base_link", "cylinder", "plate", reach, 0.002, z=-floor),
        Shape("base_link", "box", "motor", 0.021, floor - 0.01, z=-floor / 2 - 0.005),
        Shape("arm", "cylinder", "arm", 0.011, 0.018),
        Shape("arm", "cylinder", "arm", 0.005, reach, x=reach / 2, pitch_rad=math.pi / 2),
        Shape("arm", "sphere", "arm", 0.005, x=reach),
        Shape("pendulum", "cylinder", "rod", 0.003, rod, z=-rod / 2),
        Shape("pendulum", "sphere", "rod", 0.008, z=-rod),
    ]
