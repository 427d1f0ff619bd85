"""How someone else's recording names things, and the units that it does not state itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from furuta_ros.contract.frame import JOINTS
from furuta_ros.errors import UserError, unknown_name

# The quantities of a CSV file, each with the name that this package writes for it.
COLUMNS = {"time": "time_s", "arm": "arm_rad", "pendulum": "pendulum_rad", "action": "action"}
COLUMNS |= {"arm_speed": "arm_speed_rad_s", "pendulum_speed": "pendulum_speed_rad_s"}
COLUMNS |= {"latency": "latency_s", "accel": "accel_rad_s2", "episode": "episode"}
COLUMNS |= {"arm_target": "arm_target_rad", "motor_on": "motor_on", "voltage": "voltage_v"}
ANGLE_UNITS, TIME_UNITS = ("rad", "deg"), ("s", "ms", "us", "ns")
PENDULUM_ZEROS = ("hanging", "upright")


@dataclass(frozen=True)
class Layout:
    """All of it is optional, and this package's own recordings need none."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """For quantities such as `time`, `arm`, `pendulum` and `action`, their headers in a CSV."""
    joints: Mapping[str, str] = field(default_factory=dict)
    """For `arm` and `pendulum`, their names in a bag's `joint_states`."""
    angle_unit: str | None = None
    time_unit: str | None = None
    pendulum_zero: str | None = None

    def __post_init__(self) -> None:
        for kind, given, valid in (
            ("quantity", self.columns, tuple(COLUMNS)),
            ("joint", self.joints, ("arm", "pendulum")),
            ("unit of angle", [self.angle_unit], ANGLE_UNITS),
            ("unit of time", [self.time_unit], TIME_UNITS),
            ("zero of the pendulum", [self.pendulum_zero], PENDULUM_ZEROS),
        ):
            for name in given:
                if name is not None and name not in valid:
                    raise unknown_name(kind, name, valid)
        if len(set(self.joint_names)) < 2:
            raise UserError(
                f"--joints gives {self.joint_names[0]!r} for both the arm and the pendulum"
            )

    @property
    def joint_names(self) -> list[str]:
        return list(map(self.joints.get, ("arm", "pendulum"), JOINTS))
