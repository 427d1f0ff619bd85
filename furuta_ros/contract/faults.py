"""The faults: each thing that switches the motor off, with its cure and how the run goes on."""

import enum


class Recovery(enum.Enum):
    """Whether a run can go on after a fault. Each value says how, for the manual."""

    NEXT_EPISODE = "The next episode starts after a reset."
    ENGAGE = "The motor stays off until `rig/engage`, or Start on the page."
    RELAUNCH = "The angles cannot be trusted. Centre the arm by hand, and start again."


_NEXT, _ENGAGE, _RELAUNCH = Recovery
_BUSY = "close other programs, or lower the control rate"
_CABLE = "check the USB cable and the board's power"
_NOISE = "centre the magnet, keep the encoder's wires from the motor's, and tie its DIR pin to GND"
_MOTOR = "check the motor's power, its four wires and the driver's current limit"
_CONTROLLER = "see that the controller runs and is quick enough, and close other programs"
_MAGNET = "fix it on the shaft, centred and 1 to 2 mm from the chip"
_ENCODER = "check its four wires, or set i2c_khz: 100 in the rig file"
_SCALE = "clear its way, and check steps_per_rev with `furuta doctor --move`"
_POLICY = "the adaptive policy suits most rigs. If that ran, run `furuta doctor --move`"


class Fault(enum.Enum):
    """A kind of fault. Its `code` is stable, so scripts may rely on it."""

    HARD_STOP = _NEXT, "the arm hit a hard stop", "check the controller and the arm's centre"
    STALE_ACTION = _NEXT, "none has come for 0.1 s", _CONTROLLER
    LATE_TICKS = _NEXT, "3 ticks in a row were badly late, so this computer is too busy", _BUSY
    GAVE_UP = _NEXT, "the pendulum has spun round 12 times without being balanced", _POLICY
    BAD_ACTION = _ENGAGE, "an action was NaN or infinite", "mend the controller"
    SECOND_RIG = _ENGAGE, "a second rig node uses these topics", "give each rig a namespace"
    COMMAND_TIMEOUT = _ENGAGE, "no action reached the board for 120 ms", _CONTROLLER
    NO_ANSWER = _ENGAGE, "the board has gone silent", _CABLE
    REFUSED = _ENGAGE, "the board did not obey", "centre the arm, and press its reset button"
    NO_REST = _ENGAGE, "the pendulum does not hang still", "steady it, and let it hang freely"
    REVERSED_WIRING = _RELAUNCH, "the motor or the encoder is reversed", "set `reverse_motor`"
    MOTOR_STALLED = _RELAUNCH, "the pendulum does not answer the arm, or is held fast", _MOTOR
    ARM_BLOCKED = _RELAUNCH, "the arm stopped while its steps went on", _SCALE
    ARM_LIMIT = _RELAUNCH, "the step count passed 125 degrees", "run `furuta flash`"
    ENCODER_LOST = _RELAUNCH, "the AS5600 does not answer", _ENCODER
    ENCODER_NOISY = _RELAUNCH, "its readings jump", _NOISE
    ENCODER_FROZEN = _RELAUNCH, "the angle stays while the arm moves", "check its wires"
    MAGNET_LOST = _RELAUNCH, "the AS5600 sees no magnet, or too little of it", _MAGNET
    BOARD_RESET = _RELAUNCH, "it has restarted", _CABLE
    WATCHDOG_RESET = _RELAUNCH, "the firmware hung and restarted", "check the power supply"
    PORT_LOST = _RELAUNCH, "it was closed or unplugged", _CABLE
    BROKEN_BYTE_STREAM = _RELAUNCH, "the board is silent, garbled or has reset", _CABLE

    def __init__(self, recovery: Recovery, cause: str, cure: str) -> None:
        self.recovery, self.cause, self.cure = recovery, cause, cure
        self.code = self.name.lower()
        self.label = self.code.replace("_", " ")

    @classmethod
    def of_reason(cls, reason: str) -> "Fault | None":
        """The fault behind a status's `reason`, which has its label before the first colon."""
        return cls.__members__.get(reason.partition(":")[0].upper().replace(" ", "_"))


class RigFault(RuntimeError):  # noqa: N818
    """A fault has switched the motor off.

    Args:
        fault: Its kind.
        cause: What happened, if more is known than the kind says.
        cure: What to do, likewise.
    """

    def __init__(self, fault: Fault, cause: str = "", cure: str = "") -> None:
        super().__init__(fault, cause, cure)
        self.fault, self.cause, self.cure = fault, cause or fault.cause, cure or fault.cure
        self.is_final = fault.recovery is Recovery.RELAUNCH
        """The motor must stay off until a person has centred the arm."""

    def __str__(self) -> str:
        then = ". Then centre the arm by hand and start again" if self.is_final else ""
        return f"{self.fault.label}: {self.cause}; {self.cure}{then}"
