"""The URDF of a rig, with the frames, joints and masses of its MJCF."""

import math

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import ARM_JOINT, PENDULUM_JOINT
from furuta_ros.sim.drawing.shapes import COLOURS, Shape, shapes_of
from furuta_ros.sim.model import ROD_AXIAL_SHARE, arm_body


def build_urdf(rig: RigParams) -> str:
    """Describe a rig in URDF, ROS's format for the shape of a robot.

    Args:
        rig: Gives the lengths and the masses.

    Returns:
        The XML. `base_link` lies on the motor's axis at the pivot's height, with x along the arm
        at α = 0.
    """
    visuals = dict.fromkeys(("base_link", "arm", "pendulum"), "")
    for shape in shapes_of(rig):
        visuals[shape.link] += _visual(shape)
    (com_m, arm), swing = arm_body(rig), rig.pendulum_inertia_kg_m2
    stops = (
        f'lower="{-rig.hard_stop_rad}" upper="{rig.hard_stop_rad}" ' if rig.arm_limit_deg else ""
    )
    arm_moments = ROD_AXIAL_SHARE * arm, arm, arm
    pendulum_moments = swing, swing, ROD_AXIAL_SHARE * swing
    materials = "\n  ".join(
        f'<material name="{name}"><color rgba="{red} {green} {blue} 1"/></material>'
        for name, (red, green, blue) in COLOURS.items()
    )
    return f"""<robot name="furuta">
  {materials}
  <link name="base_link">
    {visuals["base_link"]}
  </link>
  <link name="arm">
    {_inertial(f"{com_m} 0 0", rig.arm_mass_kg, arm_moments)}
    {visuals["arm"]}
  </link>
  <link name="pendulum">
    {_inertial(f"0 0 {-rig.pendulum_com_m}", rig.pendulum_mass_kg, pendulum_moments)}
    {visuals["pendulum"]}
  </link>
  <joint name="{ARM_JOINT}" type="{"revolute" if stops else "continuous"}">
    <parent link="base_link"/>
    <child link="arm"/>
    <axis xyz="0 0 1"/>
    <limit {stops}effort="{rig.stall_torque_nm}" velocity="{rig.max_velocity_rad_s}"/>
    <dynamics damping="{rig.arm_viscous_friction_nm_s}" friction="{rig.arm_dry_friction_nm}"/>
  </joint>
  <joint name="{PENDULUM_JOINT}" type="continuous">
    <parent link="arm"/>
    <child link="pendulum"/>
    <origin xyz="{rig.arm_length_m} 0 0"/>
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


def _visual(shape: Shape) -> str:
    sizes = {
        "box": f'size="{2 * shape.radius} {2 * shape.radius} {shape.length}"',
        "cylinder": f'radius="{shape.radius}" length="{shape.length}"',
        "sphere": f'radius="{shape.radius}"',
    }
    return (
        f'<visual><origin xyz="{shape.x} 0 {shape.z}" rpy="0 {shape.pitch_rad} 0"/><geometry>'
        f'<{shape.kind} {sizes[shape.kind]}/></geometry><material name="{shape.colour}"/></visual>'
    )


def link_poses(
    rig: RigParams, arm_rad: float, pendulum_rad: float
) -> list[tuple[str, str, float, tuple[float, float, float, float]]]:
    """For each joint: its parent, its child, its place along x, and its rotation as x, y, z, w.

    It is empty unless both angles are finite.
    """
    if not math.isfinite(arm_rad + pendulum_rad):
        return []
    turn = 0.0, 0.0, math.sin(arm_rad / 2), math.cos(arm_rad / 2)
    swing = math.sin(pendulum_rad / 2), 0.0, 0.0, math.cos(pendulum_rad / 2)
    return [("base_link", "arm", 0.0, turn), ("arm", "pendulum", rig.arm_length_m, swing)]
