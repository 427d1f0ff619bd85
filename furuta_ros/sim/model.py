"""The MJCF of a rig."""

import math

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import ARM_JOINT, PENDULUM_JOINT
from furuta_ros.contract.rig_file import GRAVITY_M_S2
from furuta_ros.sim.drawing.shapes import COLOURS, Shape, drawn_rod_m, shapes_of

TIMESTEP_S = 0.001
# Typical of a NEMA 17 stepper's data sheet: a rotor of 54 g·cm² and 0.4 N·m of holding torque.
ROTOR_INERTIA_KG_M2 = 5.4e-6
MOTOR_TORQUE_NM = 0.4
# A stepper holds its commanded angle like a stiff spring. This one gives by 0.15 mrad, a
# twenty-fifth of a microstep, at the default rig's full acceleration.
SERVO_STIFFNESS_NM_RAD = 100.0
# Both links are rods: their inertia about their length is this share of that across it.
ROD_AXIAL_SHARE = 0.01


def arm_body(rig: RigParams) -> tuple[float, float]:
    """How far out the arm's centre of mass lies, and its inertia about that.

    A stepper's arm is a uniform rod. Any other has the inertia of its rig file, on the axis.
    """
    if rig.arm_inertia_kg_m2:
        return 0.0, rig.arm_inertia_kg_m2
    return rig.arm_com_m, rig.arm_mass_kg * rig.arm_length_m**2 / 12


def servo_damping_nm_s(rig: RigParams) -> float:
    """Critical damping for all that the motor turns."""
    com_m, inertia = arm_body(rig)
    arm = inertia + rig.arm_mass_kg * com_m**2
    whole = ROTOR_INERTIA_KG_M2 + arm + rig.pendulum_mass_kg * rig.arm_length_m**2
    return 2 * math.sqrt(SERVO_STIFFNESS_NM_RAD * whole)


def build_mjcf(rig: RigParams, visuals: bool = False, copies: int = 1) -> str:
    """The rig as MJCF. The arm lies along x at α = 0, and the pivot is at z = 0.

    `visuals` adds shapes, a light and a camera. They carry no mass, but slow each step.
    `copies` puts that many rigs in the one place, where they pass through each other.
    """
    scenery, arm_shapes, pendulum_shapes = _visuals(rig) if visuals else ("", "", "")
    (com_m, arm), swing = arm_body(rig), rig.pendulum_inertia_kg_m2
    bearing, actuator = _stepper(rig) if rig.has_stepper else _torque_motor(rig)
    forward, left = math.sin(rig.tilt_forward_rad), math.sin(rig.tilt_left_rad)
    down = forward, left, -math.sqrt(1 - forward**2 - left**2)
    gravity = " ".join(str(GRAVITY_M_S2 * part) for part in down)
    begin, end = (f'<replicate count="{copies}">', "</replicate>") if copies > 1 else ("", "")
    return f"""
<mujoco model="furuta">
  <compiler angle="radian" inertiafromgeom="false"/>
  <option timestep="{TIMESTEP_S}" gravity="{gravity}" integrator="implicitfast">
    <flag contact="disable"/>
  </option>
  <size memory="256K"/>
  <visual><headlight ambient=".45 .45 .45" diffuse=".4 .4 .4"/></visual>
  <asset><texture type="skybox" builtin="flat" rgb1="1 1 1" rgb2="1 1 1" width="2"/></asset>
  <worldbody>
    {scenery}
    {begin}<body name="arm">
      <joint name="{ARM_JOINT}" axis="0 0 1" {bearing}
             range="{-rig.hard_stop_rad} {rig.hard_stop_rad}"
             solreflimit="0.004 1" solimplimit=".95 .99 .001"/>
      <inertial pos="{com_m} 0 0" mass="{rig.arm_mass_kg}"
                diaginertia="{ROD_AXIAL_SHARE * arm} {arm} {arm}"/>
      {arm_shapes}
      <body name="pendulum" pos="{rig.arm_length_m} 0 0">
        <joint name="{PENDULUM_JOINT}" axis="1 0 0" damping="{rig.viscous_friction_nm_s}"
               frictionloss="{rig.dry_friction_nm}" solreffriction="0.002 1"
               stiffness="{rig.cable_spring_nm_rad}"/>
        <inertial pos="0 0 {-rig.pendulum_com_m}" mass="{rig.pendulum_mass_kg}"
                  diaginertia="{swing} {swing} {ROD_AXIAL_SHARE * swing}"/>
        {pendulum_shapes}
      </body>
    </body>{end}
  </worldbody>
  <actuator>{actuator}</actuator>
</mujoco>"""


def _stepper(rig: RigParams) -> tuple[str, str]:
    """The attributes of the arm's joint, and an actuator that is a stiff spring to its command."""
    return f'armature="{ROTOR_INERTIA_KG_M2}"', (
        f'<position joint="{ARM_JOINT}" kp="{SERVO_STIFFNESS_NM_RAD}" '
        f'kv="{servo_damping_nm_s(rig)}" forcerange="{-MOTOR_TORQUE_NM} {MOTOR_TORQUE_NM}"/>'
    )


def _torque_motor(rig: RigParams) -> tuple[str, str]:
    """The same for a motor whose torque is its stall torque times (command - back-EMF)."""
    bearing = (
        f'damping="{rig.arm_viscous_friction_nm_s}" frictionloss="{rig.arm_dry_friction_nm}" '
        f'solreffriction="0.002 1" stiffness="{rig.arm_spring_nm_rad}"'
    )
    stall_nm = rig.stall_torque_nm
    return bearing, (
        f'<general joint="{ARM_JOINT}" gainprm="{stall_nm}" biastype="affine" '
        f'biasprm="0 0 {-stall_nm * rig.back_emf_share_s}" '
        f'forcerange="{-2 * stall_nm} {2 * stall_nm}"/>'
    )


def _visuals(rig: RigParams) -> tuple[str, str, str]:
    """The shapes of the world, the arm and the pendulum."""
    eye = 3.4 * max(rig.arm_length_m, drawn_rod_m(rig))
    scenery = f"""
    <light dir="-1 1 -3" directional="true" castshadow="false" diffuse=".4 .4 .4"/>
    <camera name="front" pos="{1.2 * eye} {-0.3 * eye} {0.35 * eye}" xyaxes="1 4 0 -1.2 .3 4.2"/>"""
    base, arm, pendulum = (
        "".join(_geom(shape) for shape in shapes_of(rig) if shape.link == link)
        for link in ("base_link", "arm", "pendulum")
    )
    return scenery + base, arm, pendulum


def _geom(shape: Shape) -> str:
    widths = f"{shape.radius} " * (2 if shape.kind == "box" else 1)
    colour = " ".join(map(str, COLOURS[shape.colour]))
    return (
        f'<geom type="{shape.kind}" size="{widths}{shape.length / 2}" rgba="{colour} 1" '
        f'pos="{shape.x} 0 {shape.z}" euler="0 {shape.pitch_rad} 0"/>'
    )
