"""The keys of a rig file that describe its motor."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from furuta_ros.contract.keys import Keys

MIN_STEPS_PER_REV, MAX_STEPS_PER_REV = 200, 12800
_SERVO_KEYS = {"arm_counts_per_rev", "servo_hz", "arm_inertia_kg_m2", "arm_spring_nm_rad"}
_SERVO_KEYS |= {"arm_viscous_friction_nm_s", "arm_dry_friction_nm"}
_DC_KEYS = {"supply_v", "motor_resistance_ohm", "motor_kt_nm_a", "gear_ratio", "gear_efficiency"}
# For each kind of motor: the keys that only some kinds have.
_OWN_KEYS = {
    "stepper": {"steps_per_rev", "ramp_skip_steps", "coasting", "motor_torque_nm", "arm_start_deg"},
    "dc": _SERVO_KEYS | _DC_KEYS | {"dead_band_v", "backlash_rad"},
    "brushless": _SERVO_KEYS | {"max_torque_nm"},
}
# For each kind: the key that every rig file must give, and then those that a twin needs too.
_NEEDED_KEYS = {
    "stepper": ("steps_per_rev",),
    "dc": ("supply_v", "motor_resistance_ohm", "motor_kt_nm_a", "arm_inertia_kg_m2"),
    "brushless": ("max_torque_nm", "arm_inertia_kg_m2"),
}


class MotorFlaws(Keys):
    """The ways in which a simulated arm can part from its step count. By default it cannot."""

    coasting: bool = False
    """Stepper: the arm slides freely, against 5 mN·m of friction, while the driver is off."""
    motor_torque_nm: float = Field(0.4, ge=0, le=10)
    """Stepper: it skips steps under a greater load. 0 is a motor with no power."""
    arm_start_deg: float = Field(0.0, ge=-130, le=130)
    """Stepper: the arm starts this far from the centre, which its step count does not show."""

    @property
    def can_slip(self) -> bool:
        """True if any of them is set."""
        return any(getattr(self, k) != v.default for k, v in MotorFlaws.model_fields.items())


class MotorKeys(MotorFlaws):
    """A motor, and the arm that it turns."""

    motor: Literal["stepper", "dc", "brushless"] = "stepper"
    """A `dc` motor is driven by a voltage, and a `brushless` one by a torque."""
    steps_per_rev: int = Field(1600, ge=MIN_STEPS_PER_REV, le=MAX_STEPS_PER_REV)
    """Stepper: microsteps in one turn of the arm."""
    ramp_skip_steps: float = Field(0.0, ge=0, le=16)
    """Stepper: steps that its generator leaves out at the slow end of a ramp."""

    supply_v: float | None = Field(None, ge=1, le=60)
    """DC: the largest voltage that the motor gets."""
    motor_resistance_ohm: float | None = Field(None, ge=0.001, le=1e5)
    """DC: of the winding and its driver together."""
    motor_kt_nm_a: float | None = Field(None, ge=1e-4, le=10)
    """DC: torque for each ampere, before any gears. It equals the back-EMF for each rad/s."""
    gear_ratio: float = Field(1.0, ge=0.1, le=1000)
    """DC: turns of the motor in one turn of the arm."""
    gear_efficiency: float = Field(1.0, ge=0.1, le=1)
    """DC: the share of the motor's torque that reaches the arm."""
    dead_band_v: float = Field(0.0, ge=0, le=30)
    """DC: this much of any voltage has no effect."""
    backlash_rad: float = Field(0.0, ge=0, le=0.2)
    """DC: the whole play of the gears, at the arm."""
    max_torque_nm: float | None = Field(None, gt=0, le=50)
    """Brushless: the largest torque that the arm gets."""

    arm_inertia_kg_m2: float | None = Field(None, ge=1e-7, le=1)
    """DC and brushless: of the arm and the rotor about the arm's axis, without the pendulum."""
    arm_viscous_friction_nm_s: float = Field(0.0, ge=0, le=1)
    """DC and brushless: of the arm and the motor, without the back-EMF."""
    arm_dry_friction_nm: float = Field(0.0, ge=0, le=5)
    """DC and brushless: of the arm and the motor."""
    arm_spring_nm_rad: float = Field(0.0, ge=0, le=1)
    """DC and brushless: a cable pulls the arm back towards its centre."""
    arm_counts_per_rev: int = Field(2048, ge=100, le=2**24)
    """DC and brushless: the counts of the arm's encoder in one turn of the arm."""
    servo_hz: int = Field(1000, ge=500, le=1000, multiple_of=500)
    """DC and brushless: the rate of the servo, which makes the arm follow its commands."""

    @model_validator(mode="after")
    def _check_motor(self) -> Self:
        for key in sorted(set().union(*_OWN_KEYS.values()) - _OWN_KEYS[self.motor]):
            if getattr(self, key) != MotorKeys.model_fields[key].default:
                kinds = " or ".join(kind for kind, keys in _OWN_KEYS.items() if key in keys)
                raise ValueError(f"{key} is for a {kinds} motor, but motor is {self.motor}")
        if getattr(self, key := self.needed_keys[0]) is None:
            raise ValueError(f"motor is {self.motor}, so {key} must be given")
        if self.dead_band_share >= 1:
            raise ValueError("dead_band_v must be less than supply_v")
        return self

    def replace(self, **changes: Any) -> Self:
        """A checked copy. With another kind of motor, the keys of the old kind are dropped."""
        old_keys = _OWN_KEYS[self.motor] - _OWN_KEYS.get(changes.get("motor", self.motor), set())
        return self.parse(self.model_dump(exclude_unset=True, exclude=old_keys) | changes)

    @property
    def has_stepper(self) -> bool:
        """False for a motor that needs a servo, and whose arm has an encoder."""
        return self.motor == "stepper"

    @property
    def needed_keys(self) -> tuple[str, ...]:
        """The keys that a twin needs. A real rig needs only the first."""
        return _NEEDED_KEYS[self.motor]

    @property
    def missing_constants(self) -> list[str]:
        """Those of the `needed_keys` that are not given."""
        return [key for key in self.needed_keys if getattr(self, key) is None]

    @property
    def arm_counts_key(self) -> str:
        """The key that gives `arm_counts`."""
        return "steps_per_rev" if self.has_stepper else "arm_counts_per_rev"

    @property
    def arm_counts(self) -> int:
        """The steps, or the encoder's counts, in one turn of the arm."""
        return self.steps_per_rev if self.has_stepper else self.arm_counts_per_rev

    @property
    def dead_band_share(self) -> float:
        """The dead band as a share of the supply."""
        return self.dead_band_v / (self.supply_v or 1)

    @property
    def stall_torque_nm(self) -> float:
        """The torque on an arm that stands still, at full command and with no dead band."""
        if self.motor != "dc":
            return self.max_torque_nm or self.motor_torque_nm
        if not (self.supply_v and self.motor_resistance_ohm and self.motor_kt_nm_a):
            return 1.0  # Such a rig can be drawn, and `require_twin` keeps it from more.
        current_a = self.supply_v / self.motor_resistance_ohm
        return self.gear_efficiency * self.gear_ratio * self.motor_kt_nm_a * current_a

    @property
    def back_emf_share_s(self) -> float:
        """The share of the supply that the turning motor cancels, for each rad/s of the arm."""
        return self.gear_ratio * (self.motor_kt_nm_a or 0) / (self.supply_v or 1)

    @property
    def arm_drag_nm_s(self) -> float:
        """The back-EMF and the viscous friction together, for each rad/s of the arm."""
        return self.stall_torque_nm * self.back_emf_share_s + self.arm_viscous_friction_nm_s
