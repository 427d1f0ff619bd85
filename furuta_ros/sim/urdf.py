"""The URDF of a rig, with the frames, joints and masses of its MJCF."""

import math

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import ARM_JOINT, HARD_STOP_RAD, PENDULUM_JOINT
from furuta_ros.sim.model import (
    MOTOR_TORQUE_NM,
    PIVOT_CLEARANCE_M,
    ROD_AXIAL_SHARE,
    arm_inertia_kg_m2,
    drawn_rod_m,
)

_COLOURS = {"plate": ".85 .85 .88", "motor": ".25 .27 .3", "arm": ".15 .45 .8", "rod": ".95 .5 .1"}


def build_urdf(rig: RigParams) -> str:
    """`base_link` lies on the motor's axis at the pivot's height, with x along the arm at α = 0."""
    reach, rod = rig.arm_length_m, drawn_rod_m(rig)
    floor = rod + PIVOT_CLEARANCE_M
    arm, swing = arm_inertia_kg_m2(rig), rig.pendulum_inertia_kg_m2
    arm_moments = ROD_AXIAL_SHARE * arm, arm, arm
    pendulum_moments = swing, swing, ROD_AXIAL_SHARE * swing
    materials = "\n  ".join(
        f'<material name="{name}"><color rgba="{rgb} 1"/></material>'
        for name, rgb in _COLOURS.items()
    )
    return f"""<robot name="furuta">
  {materials}
  <link name="base_link">
    {_visual(f'cylinder radius="{reach}" length=".002"', "plate", z=-floor)}
    {_visual(f'box size=".042 .042 {floor - 0.01}"', "motor", z=-floor / 2 - 0.005)}
  </link>
  <link name="arm">
    {_inertial(f"{rig.arm_com_m} 0 0", rig.arm_mass_kg, arm_moments)}
    {_visual('cylinder radius=".011" length=".018"', "arm")}
    {_visual(f'cylinder radius=".005" length="{reach}"', "arm", x=reach / 2, pitch=math.pi / 2)}
  </link>
  <link name="pendulum">
    {_inertial(f"0 0 {-rig.pendulum_com_m}", rig.pendulum_mass_kg, pendulum_moments)}
    {_visual(f'cylinder radius=".003" length="{rod}"', "rod", z=-rod / 2)}
    {_visual('sphere radius=".008"', "rod", z=-rod)}
  </link>
  <joint name="{ARM_JOINT}" type="revolute">
    <parent link="base_link"/>
    <child link="arm"/>
    <axis xyz="0 0 1"/>
    <limit lower="{-HARD_STOP_RAD}" upper="{HARD_STOP_RAD}" effort="{MOTOR_TORQUE_NM}"
           velocity="{rig.max_velocity_rad_s}"/>
  </joint>
  <joint name="{PENDULUM_JOINT}" type="continuous">
    <parent link="arm"/>
    <child link="pendulum"/>
    <origin xyz="{reach} 0 0"/>
    <axis xyz="1 0 0"/>
    <dynamics damping="{rig.viscous_friction_nm_s}" friction="{rig.dry_friction_nm}"/>
  </joint>
</robot>
"""


def _inertial(centre: str, mass_kg: float, moments: tuple[float, float, float]) -> str:
    inertia = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*moments)
    return (
        f'<inertial><origin xyz="{centre}"/><mass value="{mass_kg}"/>'
        f"<inertia {inertia}/></inertial>"
    )


def _visual(shape: str, material: str, x: float = 0, z: float = 0, pitch: float = 0) -> str:
    return (
        f'<visual><origin xyz="{x} 0 {z}" rpy="0 {pitch} 0"/>'
        f'<geometry><{shape}/></geometry><material name="{material}"/></visual>'
    )
