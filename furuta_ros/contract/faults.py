"""The faults: each thing that switches the motor off, with its cure and how the run goes on."""

import enum
from collections.abc import Mapping


class Recovery(enum.Enum):
    """Whether a run can go on after a fault. Each value says how, for the manual."""

    NEXT_EPISODE = "The next episode starts after a reset."
    ENGAGE = "The motor stays off until `rig/engage`, or Start on the page."
    CENTRE = "The motor stays off until you have centred the arm by hand, and confirmed it."
    RELAUNCH = "The command ends with status 2. Mend the wiring or the rig file, and start again."


_NEXT, _ENGAGE, _CENTRE, _RELAUNCH = Recovery
_BUSY = "close other programs, or lower the control rate"
_CABLE = "check the USB cable and the board's power"
_NOISE = "centre the magnet, keep the encoder's wires from the motor's, and tie its DIR pin to GND"
_MOTOR = "check the motor's power, its wires and the driver's current limit"
_CONTROLLER = "see that the controller runs and is quick enough, and close other programs"
_MAGNET = "fix it on the shaft, centred and 1 to 2 mm from the chip"
_ENCODER = "check its wires. An AS5600 may need i2c_khz: 100 in the rig file"
_SCALE = "clear its way, and check the scale with `furuta doctor --move`"
_POLICY = "the verdict on the run gives the likely cause"
_CONFIRM = (
    "centre it by hand. Then start again, and confirm that with Enter, `centred:=true` or "
    "`--centred`. A graph that is running takes `rig/centred`, and a page has a button"
)
_THEN_CENTRE = ". Then centre the arm by hand and start again"
_HANG = "let it hang freely whenever a command starts, since that is when it is zeroed"


class Fault(enum.Enum):
    """A kind of fault. Its `code` is stable, so scripts may rely on it."""

    HARD_STOP = _NEXT, "the arm hit a hard stop", "check the controller and the arm's centre"
    STALE_ACTION = _NEXT, "none has come for 0.1 s", _CONTROLLER
    LATE_TICKS = _NEXT, "3 ticks in a row were badly late, so this computer is too busy", _BUSY
    GAVE_UP = _NEXT, "the pendulum has spun round 12 times without being balanced", _POLICY
    FELL = _NEXT, "the pendulum has fallen, and this start has no swing-up after that", _POLICY
    NO_BALANCE = _ENGAGE, "the pendulum has not stood for a second in 30 s", _POLICY
    BAD_ACTION = _ENGAGE, "an action was NaN or infinite", "mend the controller"
    SECOND_RIG = _ENGAGE, "a second rig node uses these topics", "give each rig a namespace"
    COMMAND_TIMEOUT = _ENGAGE, "no action reached the board for 120 ms", _CONTROLLER
    NO_ANSWER = _ENGAGE, "the board has gone silent", _CABLE
    REFUSED = _ENGAGE, "the board did not obey", "centre the arm, and press its reset button"
    NO_REST = _ENGAGE, "the pendulum does not hang still", "steady it, and let it hang freely"
    REVERSED_WIRING = _RELAUNCH, "the motor or the encoder is reversed", "set `reverse_motor`"
    WRONG_SCALE = _RELAUNCH, "the arm does not turn as far as it is told", "set its steps or counts"
    STEPS_OPPOSED = _RELAUNCH, "the board counts against its commands", "set `lowlevel_negates`"
    NOT_PARKED = _CENTRE, "the last run did not leave the arm at its centre", _CONFIRM
    ZERO_DOUBTFUL = _CENTRE, "the pendulum swung with the motor off, which drags the arm", _CONFIRM
    BAD_ZERO = _CENTRE, "the pendulum was not hanging when it was zeroed", _HANG
    MOTOR_STALLED = _CENTRE, "the pendulum does not answer the arm, or is held fast", _MOTOR
    ARM_BLOCKED = _CENTRE, "the arm stopped although it was driven", _SCALE
    ARM_LIMIT = _CENTRE, "the arm went far past its limit", "run `furuta doctor --move`"
    ENCODER_LOST = _CENTRE, "the pendulum's encoder does not answer", _ENCODER
    ARM_ENCODER_LOST = _CENTRE, "the arm's encoder gives nothing, or jumps", "check its wires"
    ENCODER_NOISY = _CENTRE, "its readings jump", _NOISE
    ENCODER_FROZEN = _CENTRE, "the angle stays while the arm moves", "check its wires"
    MAGNET_LOST = _CENTRE, "the AS5600 sees no magnet, or too little of it", _MAGNET
    BOARD_RESET = _CENTRE, "it has restarted", _CABLE
    WATCHDOG_RESET = _CENTRE, "the firmware hung and restarted", "check the power supply"
    PORT_LOST = _CENTRE, "it was closed or unplugged", _CABLE
    BROKEN_BYTE_STREAM = _CENTRE, "the board is silent, garbled or has reset", _CABLE
    SLOW_LOOP = _CENTRE, "the sketch's loop takes over 1 ms", "take delays and slow calls out of it"
    DRIVER_FAILED = _CENTRE, "your driver class has failed", "mend it, or check the rig's cables"
    GUARD_LOST = _CENTRE, "the process that guards this board has died or frozen", _BUSY

    def __init__(self, recovery: Recovery, cause: str, cure: str) -> None:
        self.recovery, self.cause, self.cure = recovery, cause, cure
        self.code = self.name.lower()
        self.label = self.code.replace("_", " ")

    @property
    def leaves_rig_sound(self) -> bool:
        """Only the controller has failed, so the motor may still hold the arm or park it."""
        return self in (
            Fault.STALE_ACTION,
            Fault.GAVE_UP,
            Fault.FELL,
            Fault.NO_BALANCE,
            Fault.BAD_ACTION,
            Fault.LATE_TICKS,
        )

    @property
    def asks_for_centring(self) -> bool:
        """Nothing is wrong but that a person must centre the arm."""
        return self in (Fault.NOT_PARKED, Fault.ZERO_DOUBTFUL)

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
        mend: The keys of the rig file that are sure to be a safe cure, with their values.
    """

    def __init__(
        self, fault: Fault, cause: str = "", cure: str = "", mend: Mapping[str, float] | None = None
    ) -> None:
        super().__init__(fault, cause, cure, mend)
        self.fault, self.cause, self.cure = fault, cause or fault.cause, cure or fault.cure
        self.mend = dict(mend or {})
        self.is_final = fault.recovery in (Recovery.CENTRE, Recovery.RELAUNCH)
        """The motor must stay off until a person has been to the rig."""

    def __str__(self) -> str:
        needs_centre = self.fault.recovery is Recovery.CENTRE and not self.fault.asks_for_centring
        return (
            f"{self.fault.label}: {self.cause}; {self.cure}{_THEN_CENTRE if needs_centre else ''}"
        )


def without_centring_advice(reason: str) -> str:
    """A fault's words, for a page that has its own way to confirm the arm's centre."""
    return reason.removesuffix(_THEN_CENTRE).removesuffix(f"; {_CONFIRM}")


def not_restarted() -> RigFault:
    """The fault of a board whose arm is not at 0 when it is opened."""
    cause = "the board still counts from an earlier centre, since it did not restart"
    return RigFault(Fault.NOT_PARKED, cause, Fault.REFUSED.cure)
