"""The messages of our firmware. Mirrors `firmware/core/protocol.h`; see docs/firmware.md."""

import enum
import math
import struct
from typing import NamedTuple

from furuta_ros.contract import Contract, Fault, RigFault, RigParams, accel_cap, speed_cap
from furuta_ros.drivers.parts import Parts
from furuta_ros.errors import UserError
from furuta_ros.model.servo import SERVO_FAULTS

BAUD = 500_000
PROTOCOL_VERSION = 1
MAX_STEPS_S = 12_000
MIN_STEPS_S2, MAX_STEPS_S2 = 100, 2_000_000
MAX_STOP_MS = 60
SERVO_STEPS = 8192  # In a turn of an arm that has an encoder, whatever that counts.
FULL_SHARE, TRACE_FULL_SHARE = 2**16, 2**14
MOTORS = ("stepper", "dc", "brushless")

HELLO, CONFIGURE, ZERO, POLL, ENGAGE, STOP = b"H", b"C", b"Z", b"P", b"E", b"S"
ACCELERATE, MOVE_TO, LIMIT = b"A", b"M", b"L"
SET_UP, MEASURE, MODEL, DRIVE = b"U", b"N", b"O", b"V"
IDENTITY, STATE, TRACE = b"i", b"s", b"q"

VALUE = struct.Struct("<i")
CONFIG_LAYOUT = struct.Struct("<HHIIHB")
IDENTITY_LAYOUT = struct.Struct("<6sBB")
STATE_LAYOUT = struct.Struct("<IhihhBBBBBBHHH")
PARTS_LAYOUT, MODEL_LAYOUT = struct.Struct("<BfII"), struct.Struct("<4f")
TRACE_LAYOUT = struct.Struct("<H10h")

CONFIGURED, ZEROED, REFUSED, UNPARKED = 1, 2, 4, 8
MAGNET_TOO_STRONG, MAGNET_TOO_WEAK, MAGNET_DETECTED = 0x08, 0x10, 0x20


class Mode(enum.IntEnum):
    OFF = 0
    RUNNING = 1
    STOPPING = 2


# By the number that the firmware gives each.
FAULTS = {1: Fault.COMMAND_TIMEOUT, 2: Fault.ENCODER_LOST, 3: Fault.MAGNET_LOST}
FAULTS |= {4: Fault.ENCODER_NOISY, 5: Fault.ARM_LIMIT, 6: Fault.WATCHDOG_RESET}
FAULTS |= {7: Fault.ARM_ENCODER_LOST, 8: Fault.ENCODER_FROZEN, 9: Fault.ARM_BLOCKED}
FAULTS |= {10: Fault.MOTOR_STALLED, 11: Fault.SLOW_LOOP}


class RawSample(NamedTuple):
    """The sensors in steps and counts, with their changes over the last 8 ms."""

    time_us: int
    arm_steps: int
    pendulum_counts: int
    arm_change: int
    pendulum_change: int


class BoardState(NamedTuple):
    """The board's answer to every request but HELLO and the motion commands."""

    time_us: int
    arm_steps: int
    pendulum_counts: int
    arm_change: int
    pendulum_change: int
    mode: int
    fault: int
    flags: int
    encoder_fault: int
    magnet_status: int
    magnet_gain: int
    rejected_readings: int
    damaged_frames: int
    missed_frames: int


def fault_of(number: int) -> RigFault:
    """The fault that the firmware reports by this number."""
    if number in FAULTS:
        return RigFault(FAULTS[number], *SERVO_FAULTS.get(FAULTS[number], ()))
    return RigFault(Fault.REFUSED, f"the board stopped with the unknown fault {number}")


def pack_value(value: float) -> bytes:
    """The payload of a motion command, in steps or steps/s². Saturates."""
    return VALUE.pack(round(max(-(2**31), min(value, 2**31 - 1))))


def unpack_parts(payload: bytes) -> Parts | None:
    """What follows the identity of a board that runs the Arduino library."""
    if len(payload) < PARTS_LAYOUT.size:
        return None
    motor, limit, *counts = PARTS_LAYOUT.unpack_from(payload)
    return Parts(MOTORS[motor], float(f"{limit:.7g}"), *counts)


def steps_per_turn(rig: RigParams) -> int:
    """The unit of the arm's angle in all messages."""
    return rig.steps_per_rev if rig.has_stepper else SERVO_STEPS


def pack_config(contract: Contract, rig: RigParams) -> bytes:
    """The payload of CONFIGURE. Refuses, by name, what the firmware would refuse."""
    steps_per_rad = steps_per_turn(rig) / math.tau
    speed_rad_s = speed_cap(contract, rig)
    speed = max(1, round(speed_rad_s * steps_per_rad))
    accel = round(accel_cap(contract, rig) * steps_per_rad)
    stop_accel = min(round(rig.max_accel_rad_s2 * steps_per_rad), MAX_STEPS_S2)
    if not rig.has_stepper:  # It loses no steps, so it may be asked to stop as hard as it takes.
        stop_accel = max(stop_accel, math.ceil(speed * 1000 / MAX_STOP_MS))
    elif speed > MAX_STEPS_S:
        raise UserError(
            f"max_velocity_rad_s {speed_rad_s:g} at steps_per_rev {rig.steps_per_rev} is {speed} "
            f"steps a second, but the board makes at most {MAX_STEPS_S}; lower one of them"
        )
    if accel < MIN_STEPS_S2:
        raise UserError(
            f"max_accel_rad_s2 is {accel_cap(contract, rig):g}, but the board needs at least "
            f"{MIN_STEPS_S2 / steps_per_rad:.2g}"
        )
    if speed * 1000 > stop_accel * MAX_STOP_MS:
        raise UserError(
            f"with max_accel_rad_s2 {rig.max_accel_rad_s2:g} the arm cannot stop from "
            f"{speed_rad_s:g} rad/s within {MAX_STOP_MS} ms; set max_velocity_rad_s in the rig "
            f"file below {rig.max_accel_rad_s2 * MAX_STOP_MS / 1000:g}"
        )
    reverse = rig.reverse_motor | rig.reverse_encoder << 1
    accel = min(accel, stop_accel)
    return CONFIG_LAYOUT.pack(steps_per_turn(rig), speed, accel, stop_accel, rig.i2c_khz, reverse)
