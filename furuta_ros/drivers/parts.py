"""What a board or a driver class says that its rig is made of."""

from typing import Any, NamedTuple

from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError

_LIMIT_KEYS = {"dc": "supply_v", "brushless": "max_torque_nm", "stepper": "max_velocity_rad_s"}


class Parts(NamedTuple):
    """A motor and two encoders. A value of 0 is one that the board does not give."""

    motor: str
    limit: float
    """The largest command: a voltage, a torque, or for a stepper a speed."""
    arm_counts: int = 0
    pendulum_counts: int = 0

    def keys_for(self, rig: RigParams) -> dict[str, Any]:
        """These parts as keys of a rig file. Where `rig` names counts or a lower limit, it wins."""
        named = rig.model_fields_set
        if rig.motor != self.motor and named & {"motor", "steps_per_rev"}:
            raise UserError(
                f"the rig file is for a {rig.motor} motor, but this rig has a {self.motor} one; "
                "give its own rig file, which `furuta doctor --move` writes"
            )
        arm_key = "steps_per_rev" if self.motor == "stepper" else "arm_counts_per_rev"
        counts = {arm_key: self.arm_counts, "pendulum_counts_per_rev": self.pendulum_counts}
        keys: dict[str, Any] = {"motor": self.motor}
        keys |= {key: getattr(rig, key) if key in named else n for key, n in counts.items() if n}
        if limit := self.limit:
            key = _LIMIT_KEYS[self.motor]
            keys[key] = min(limit, getattr(rig, key) or limit)
        try:
            rig.replace(**keys)
        except UserError as error:
            raise UserError(f"the sketch or driver gives a value out of range: {error}") from None
        return keys
