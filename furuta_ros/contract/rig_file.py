"""The rig file: the physical parameters of one rig, and how well they are known."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pydantic import Field

from furuta_ros.contract.frame import (
    ENCODER_COUNTS,
    HARD_STOP_DEG,
    NO_LIMIT_RAD,
    STOP_MARGIN_DEG,
    Array,
)
from furuta_ros.contract.keys import read_keys
from furuta_ros.contract.motor_keys import MotorKeys
from furuta_ros.contract.settings import Contract
from furuta_ros.errors import UserError, unknown_name, warn
from furuta_ros.resources import share_dir

GRAVITY_M_S2 = 9.81
RIG_VERSION = 1
SYMMETRY_TOLERANCE_RAD = 0.01  # About as well as a fit can tell.
# The keys that the driver works from. No recording of the rig's motion shows them all.
WIRING_KEYS = frozenset(
    {"steps_per_rev", "reverse_motor", "reverse_encoder", "i2c_khz", "lowlevel_negates"}
    | {"max_velocity_rad_s", "max_accel_rad_s2", "arm_limit_deg", "pendulum_counts_per_rev"}
    | {"motor", "supply_v", "max_torque_nm", "arm_counts_per_rev", "servo_hz"}
)
# A board tells its own, so a rig file that names one of these means it, even at its default.
COUNT_KEYS = frozenset({"steps_per_rev", "arm_counts_per_rev", "pendulum_counts_per_rev"})
# A motor that cannot accelerate the pivot by this share of gravity does not swing a pendulum up.
WEAKEST_PUSH_SHARE = 0.1
FASTEST_BOARD_HZ = 200


class RigParams(MotorKeys):
    """A rig's parameters. The defaults are those of Henrique Ferrolho's 3D-printed pendulum."""

    arm_length_m: float = Field(0.065, ge=0.01, le=1)
    """From the motor's axis to the pendulum."""
    arm_mass_kg: float = Field(0.030, ge=0.001, le=1)
    """The arm without the pendulum. With `arm_inertia_kg_m2`, this and the next have no effect."""
    arm_com_m: float = Field(0.035, ge=0, le=1)
    """From the motor's axis to the arm's centre of mass."""
    pendulum_mass_kg: float = Field(0.014, ge=0.001, le=1)
    """All that swings."""
    pendulum_com_m: float = Field(0.051, ge=0.005, le=1)
    """From the pivot to the pendulum's centre of mass."""
    pendulum_inertia_kg_m2: float = Field(8.06e-6, ge=1e-8, le=0.1)
    """About the pendulum's centre of mass."""
    viscous_friction_nm_s: float = Field(9.57e-6, ge=0, le=0.01)
    """Of the pendulum's bearing."""
    dry_friction_nm: float = Field(2.93e-5, ge=0, le=0.01)
    """Of the pendulum's bearing."""
    cable_spring_nm_rad: float = Field(0.0, ge=0, le=0.01)
    """A cable across the pivot twists the pendulum back towards hanging."""

    arm_limit_deg: float | None = Field(HARD_STOP_DEG, ge=45, le=720)
    """From the centre to each hard stop. Commands keep 10° short of it. `none` with a slip ring."""
    pendulum_counts_per_rev: int = Field(ENCODER_COUNTS, ge=100, le=2**24)
    """The counts of the pendulum's encoder in one turn."""
    max_velocity_rad_s: float = Field(5.0, gt=0, le=20)
    """The hardware's cap on the arm's speed."""
    max_accel_rad_s2: float = Field(150.0, ge=10, le=1000)
    """The hardware's cap on the arm's acceleration."""
    delay_s: float = Field(0.014, ge=0, le=0.1)
    """From a sample to its command taking effect."""
    motor_lag_s: float = Field(0.003, ge=0, le=0.05)
    """Time constant with which the arm follows its steps."""
    sensor_bias_rad: float = Field(0.0, ge=-0.5, le=0.5)
    """Measured minus true pendulum angle."""
    tilt_forward_rad: float = Field(0.0, ge=-0.2, le=0.2)
    """The base slopes down by this much towards where the arm points at its centre."""
    tilt_left_rad: float = Field(0.0, ge=-0.2, le=0.2)
    """The base slopes down by this much towards where the arm points at +90°."""
    tick_jitter_s: float = Field(0.0, ge=0, le=0.05)
    """Standard deviation of a tick's length, from a host whose timer is coarse."""
    vibration_rad: float = Field(0.0, ge=0, le=0.05)
    """Standard deviation of the pendulum's angle about its smooth path, as the frame rings."""
    missed_tick_share: float = Field(0.0, ge=0, le=0.25)
    """The share of ticks whose action comes too late, so that the one before stays in force."""
    magnet_bend_rad: float = Field(0.0, ge=0, le=0.2)
    """An off-centre magnet adds this times sin(φ + phase) to the angle, less its value hanging."""
    magnet_phase_rad: float = Field(0.0, ge=-6.3, le=6.3)
    """The phase of that error. At ±1.57, the angle at upright is off by twice the bend."""

    reverse_motor: bool = False
    """Wiring: the arm turns clockwise, seen from above, when DIR is high."""
    reverse_encoder: bool = False
    """Wiring: the encoder counts down as the pendulum's angle rises."""
    i2c_khz: int = Field(400, ge=100, le=400)
    """The encoder's bus speed. Some modules need 100."""
    lowlevel_negates: bool | None = None
    """Whether LowLevelServer reports all four values negated. Unset: as its version does."""

    mass_spread: float = Field(0.1, ge=0, le=0.9)
    """Randomisation: ± this share of the pendulum's mass, and of a DC or brushless torque."""
    com_spread: float = Field(0.1, ge=0, le=0.9)
    """Randomisation: ± this share of its centre of mass."""
    friction_factor: float = Field(2.0, ge=1, le=100)
    """Randomisation: each friction, divided or multiplied by up to this."""
    delay_below_s: float = Field(0.012, ge=0, le=0.1)
    """Randomisation: the delay is up to this much shorter."""
    delay_above_s: float = Field(0.008, ge=0, le=0.05)
    """Randomisation: the delay is up to this much longer."""
    lag_below_s: float = Field(0.003, ge=0, le=0.05)
    """Randomisation: the motor lag is up to this much shorter."""
    lag_above_s: float = Field(0.007, ge=0, le=0.05)
    """Randomisation: the motor lag is up to this much longer."""
    bias_spread_rad: float = Field(0.05, ge=0, le=0.5)
    """Randomisation: ± this on the sensor's bias."""
    accel_spread: float = Field(40 / 150, ge=0, le=0.9)
    """Randomisation: ± this share of the cap on the arm's acceleration."""
    arm_friction_up_to_nm: float = Field(0.005, ge=0, le=1)
    """Randomisation: a stepper's arm has up to this much dry friction."""
    tick_spread: float = Field(0.05, ge=0, le=0.5)
    """Randomisation: ± this share of each tick's length."""
    angle_noise_rad: float = Field(0.005, ge=0, le=0.1)
    """Randomisation: the standard deviation of the noise on both angles."""
    speed_noise_rad_s: float = Field(0.05, ge=0, le=5)
    """Randomisation: the same on both speeds."""

    @property
    def hard_stop_rad(self) -> float:
        """Where the arm meets a stop, on either side."""
        return math.radians(self.arm_limit_deg) if self.arm_limit_deg else 2 * NO_LIMIT_RAD

    @property
    def soft_limit_rad(self) -> float:
        """Where commands bring the arm to rest at the latest."""
        limit_deg = self.arm_limit_deg
        return math.radians(limit_deg - STOP_MARGIN_DEG) if limit_deg else NO_LIMIT_RAD

    @property
    def pivot_inertia_kg_m2(self) -> float:
        """The pendulum's inertia about its pivot."""
        return self.pendulum_inertia_kg_m2 + self.pendulum_mass_kg * self.pendulum_com_m**2

    @property
    def swing_freq_rad_s(self) -> float:
        """The frequency of small swings, √(g·m·d/I)."""
        moment = self.pendulum_mass_kg * self.pendulum_com_m
        return float((GRAVITY_M_S2 * moment / self.pivot_inertia_kg_m2) ** 0.5)

    @property
    def coupling(self) -> float:
        """Pendulum acceleration per unit of arm acceleration, m·L·d/I."""
        return self.swing_freq_rad_s**2 * self.arm_length_m / GRAVITY_M_S2

    @property
    def turning_inertia_kg_m2(self) -> float:
        """What a DC or brushless motor turns: the arm, with the pendulum's mass at its tip."""
        return (self.arm_inertia_kg_m2 or 0) + self.pendulum_mass_kg * self.arm_length_m**2

    @property
    def is_symmetric(self) -> bool:
        """True if the rig behaves like its mirror image: nothing favours the left or the right."""
        at_upright = magnet_error(np.array(np.pi), self.magnet_bend_rad, self.magnet_phase_rad)
        leans = (self.sensor_bias_rad, self.tilt_left_rad, float(at_upright))
        return max(map(abs, leans)) <= SYMMETRY_TOLERANCE_RAD

    @property
    def wiring(self) -> dict[str, Any]:
        """How the rig is wired and what its driver may do, by key."""
        return self.model_dump(include=set(WIRING_KEYS))

    def to_yaml(self) -> str:
        """A rig file that names what differs from the defaults, and the counts that were given."""
        keys = {"format_version": RIG_VERSION} | self.model_dump(exclude_defaults=True)
        counts = {self.arm_counts_key, "pendulum_counts_per_rev"}
        keys |= self.model_dump(include=counts, exclude_unset=True)
        return yaml.safe_dump(keys, sort_keys=False)


RANDOMISATION_KEYS = frozenset(
    key for key, each in RigParams.model_fields.items() if "Randomisation:" in str(each.description)
)


def read_rig(path: str | Path | None, drives_motor: bool = False) -> RigParams:
    """Read a rig's parameters.

    Args:
        path: A rig file, a published rig's name, or None for the stock rig.
        drives_motor: The rig is a real one, so a published rig may not change `steps_per_rev`.

    Returns:
        The parameters, in SI units.
    """
    if not path:
        return RigParams.parse({})
    file = Path(path).expanduser()
    if not file.is_file() and file.stem == str(path):
        published = {each.stem: each for each in (share_dir() / "config" / "rigs").glob("*.yaml")}
        if not (file.exists() or file.stem.lower() in published):
            raise unknown_name("rig", file.stem, published)
        file = published.get(file.stem.lower(), file)
        steps = RigParams.parse(read_keys(file, RIG_VERSION), path).steps_per_rev
        if drives_motor and steps != RigParams.model_fields["steps_per_rev"].default:
            raise UserError(
                f"the rig {path} has steps_per_rev {steps}, which on another driver would put the "
                f"arm's limits beyond its hard stops. If yours has that too, give the file {file}"
            )
    return RigParams.parse(read_keys(file, RIG_VERSION), path)


def magnet_error(angle: Array, bend_rad: Array | float, phase_rad: Array | float) -> Array:
    """What an off-centre magnet adds to the joint angle φ. The zero is taken hanging."""
    error: Array = bend_rad * (np.sin(angle + phase_rad) - np.sin(phase_rad))
    return error


def speed_cap(contract: Contract, rig: RigParams) -> float:
    """The cap that applies, in rad/s: the lower of the policy's and the hardware's."""
    return min(contract.max_velocity_rad_s, rig.max_velocity_rad_s)


def accel_cap(contract: Contract, rig: RigParams) -> float:
    """The cap that applies, in rad/s²: the lower of the policy's and the hardware's."""
    return min(contract.max_accel_rad_s2, rig.max_accel_rad_s2)


def check_pairing(contract: Contract, rig: RigParams) -> None:
    """Refuse an action that the motor lacks, and warn where it cannot give all that is asked."""
    require_action(contract, rig)
    caps = {key: key for key in ("max_velocity_rad_s", "max_accel_rad_s2")}
    caps |= {"max_voltage_v": "supply_v"} if contract.action_mode == "voltage" else {}
    for key, own_key in caps.items():
        asked, given = getattr(contract, key), getattr(rig, own_key)
        if given < 0.99 * asked:
            warn(f"the policy expects {key} {asked:g}, but the rig's cap of {given:g} applies")


def require_action(contract: Contract, rig: RigParams) -> None:
    """Refuse voltages for a motor that takes none."""
    if contract.action_mode == "voltage" and rig.motor != "dc":
        raise UserError(
            f"action_mode is voltage, but this rig has a {rig.motor} motor, which takes no "
            "voltage. Name a rig with `motor: dc`, such as qube-servo-2"
        )


def require_stock_parts(rig: RigParams) -> None:
    """Refuse a rig that neither the Nano's firmware nor LowLevelServer can drive."""
    cure = "For other parts, see `furuta arduino --help` or give a --driver"
    if not rig.has_stepper:
        raise UserError(f"motor is {rig.motor}, but this firmware drives a stepper. {cure}")
    if rig.pendulum_counts_per_rev != ENCODER_COUNTS:
        raise UserError(
            f"pendulum_counts_per_rev is {rig.pendulum_counts_per_rev}, but this firmware reads "
            f"an AS5600, which has {ENCODER_COUNTS}. {cure}"
        )


def require_board_rate(contract: Contract) -> None:
    """Refuse a control rate that is beyond a real rig."""
    if contract.control_freq_hz > FASTEST_BOARD_HZ:
        raise UserError(
            f"control_freq_hz is {contract.control_freq_hz:g}, but a real rig keeps "
            f"up with {FASTEST_BOARD_HZ} at the most"
        )


def require_twin(rig: RigParams) -> None:
    """Refuse a rig whose motor cannot be simulated, or cannot swing its pendulum up."""
    if rig.has_stepper:
        return
    if missing := rig.missing_constants:
        raise UserError(
            f"a twin of a {rig.motor} motor needs {', '.join(missing)} in its rig file. Take "
            "them from a data sheet, or measure them with `furuta doctor --move` or `identify`"
        )
    torque_nm = rig.stall_torque_nm * (1 - rig.dead_band_share) - rig.arm_dry_friction_nm
    # The arm reverses with each swing, so its drag counts as more inertia.
    inertia = math.hypot(rig.turning_inertia_kg_m2, rig.arm_drag_nm_s / rig.swing_freq_rad_s)
    push_m_s2, least_m_s2 = (
        rig.arm_length_m * torque_nm / inertia,
        WEAKEST_PUSH_SHARE * GRAVITY_M_S2,
    )
    if push_m_s2 < least_m_s2:
        raise UserError(
            f"the motor is too weak to swing this pendulum up: it accelerates the pivot by "
            f"{max(push_m_s2, 0):.2g} m/s², and that takes at least {least_m_s2:.1f}. Check "
            f"{', '.join(rig.needed_keys)} and their units, and any gears and friction"
        )


def reversal_cure(rig: RigParams) -> str:
    """What to do if the pendulum answers the arm the wrong way round."""
    motor, encoder = (str(not key).lower() for key in (rig.reverse_motor, rig.reverse_encoder))
    return (
        f"unless something touched the pendulum, put `reverse_motor: {motor}` in your rig file. "
        f"`reverse_encoder: {encoder}` in its place balances just as well, and "
        "`furuta doctor --move` shows which one is the truth"
    )
