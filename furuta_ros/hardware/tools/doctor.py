"""Checks of a rig, each with what to do if it fails."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from furuta_ros.contract import Contract, RigFault, RigParams
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.hardware.board import Board, ZeroLost
from furuta_ros.hardware.detect import detect_board
from furuta_ros.hardware.firmware.board import RAD_PER_COUNT, FirmwareBoard
from furuta_ros.hardware.port import Port
from furuta_ros.hardware.rest import REST_COUNTS
from furuta_ros.hardware.serial_rig import SerialRig

READINGS = 80
TICK_S = 0.01
_LOOP_TICK_S = 0.02
MAX_ROUND_TRIP_MS = 8.0
MAX_SPIKES = 6  # Of the 800 readings that our firmware checks.
_MAX_LOWLEVEL_SPIKES = 1  # Of the 160 that show in LowLevelServer's replies.
MOVE_RAD, MOVE_TICKS, SWING_RAD = 0.2, 50, 0.03
MAGNET_ADVICE = {
    "too weak": "it works, but with less noise if you move it closer to the chip",
    "too strong": "it works, but more evenly if you move it further away",
    "not detected": "many AS5600 clones say so and work well. If the magnet is really "
    "missing, `furuta doctor --move` finds that the pendulum does not swing",
}
SLOW_I2C_KHZ = 100
_FLIP_READINGS = 200


class Check(NamedTuple):
    """The result of one check."""

    name: str
    finding: str
    advice: str = ""
    """Empty if the check passed."""
    warning: str = ""
    """What could be better, in a check that passed."""


def examine(port: Port, rig: RigParams, move: bool) -> Iterator[Check]:
    """Run the checks in turn. The motor is engaged only if `move` and all else has passed."""
    contract = Contract.parse({"control_freq_hz": 1 / TICK_S, "max_velocity_rad_s": 2.0})
    yield Check("port", f"{port.name} is open")
    try:
        board = detect_board(port, contract, rig)
        yield Check("firmware", board.health()["firmware"])
        try:
            checks = _at_rest(port, board)
        except ZeroLost:
            if not (cause := _encoder_trouble(port, board, contract, rig)):
                raise
            checks = [cause]
        yield from checks
        if move and not any(check.advice for check in checks):
            yield _directions(port, SerialRig(port, board, contract, rig), rig)
    except RigFault as fault:
        name, _, detail = str(fault).partition(": ")
        finding, _, advice = (detail or name).partition("; ")
        yield Check(name if detail else "board", finding, advice or "check the cable and the power")


def _at_rest(port: Port, board: Board) -> list[Check]:
    before = board.health()
    trips_ms, counts = [], []
    first_s = port.now()
    for tick in range(READINGS):
        # On a fixed schedule, as in the loop. A pause after each reply would fall into step with
        # an adapter's latency timer, and hide it.
        port.sleep(first_s + tick * _LOOP_TICK_S - port.now())
        start_s = port.now()
        counts.append(round(board.read().pendulum_rad / RAD_PER_COUNT))
        trips_ms.append(1000 * (port.now() - start_s))
    after = board.health()

    def rise(key: str) -> int:
        return (int(after.get(key, 0)) - int(before.get(key, 0))) % 2**16

    median_ms, damaged = statistics.median(trips_ms), rise("damaged_replies")
    slow_ms = statistics.quantiles(trips_ms, n=10)[-1]
    damaged += rise("damaged_requests")
    slow = "avoid USB hubs; for an FTDI, write 1 to /sys/bus/usb-serial/devices/*/latency_timer"
    trip = Check(
        "round trip",
        f"median {median_ms:.1f} ms, a tenth over {slow_ms:.1f} ms, "
        f"longest {max(trips_ms):.1f} ms, {damaged} damaged",
        slow if slow_ms > MAX_ROUND_TRIP_MS else "try a shorter USB cable" if damaged else "",
    )
    magnet = Check("magnet", "not reported by this firmware")
    if "magnet" in after:
        finding = f"{after['magnet']}, gain {after['magnet_gain']} (mid-range is best)"
        magnet = Check("magnet", finding, warning=MAGNET_ADVICE.get(after["magnet"], ""))
    spread, spikes = max(counts) - min(counts), rise("rejected_readings")
    most_spikes = MAX_SPIKES if isinstance(board, FirmwareBoard) else _MAX_LOWLEVEL_SPIKES
    noisy = (
        "let the pendulum hang still; if it did, centre the magnet, keep the encoder's wires away "
        "from the motor's, or set i2c_khz: 100 in the rig file"
    )
    noise = Check(
        "noise at rest",
        f"{spread} counts from lowest to highest, {spikes} readings rejected",
        noisy if spread > REST_COUNTS or spikes > most_spikes else "",
        "a few bad readings do no harm, since they are left out" if spikes else "",
    )
    return [trip, magnet, noise]


def _encoder_trouble(port: Port, board: Board, contract: Contract, rig: RigParams) -> Check | None:
    """The cause of an encoder's fault, if it is one that can be told from here."""
    if not isinstance(board, FirmwareBoard):
        return None
    angles = []
    for _ in range(_FLIP_READINGS):
        angles.append(
            (board.raw_angle() + ENCODER_COUNTS // 2) % ENCODER_COUNTS - ENCODER_COUNTS // 2
        )
        port.sleep(TICK_S)
    sizes = list(map(abs, angles))
    if max(angles) - min(angles) > 2 * REST_COUNTS >= max(sizes) - min(sizes):
        advice = "the AS5600's DIR pin is floating: connect it to GND"
        return Check("encoder", "its angle flips between a value and its mirror image", advice)
    if rig.i2c_khz == SLOW_I2C_KHZ:
        return None
    try:
        _at_rest(port, detect_board(port, contract, rig.replace(i2c_khz=SLOW_I2C_KHZ)))
    except ZeroLost:
        return None
    finding = f"it fails at {rig.i2c_khz} kHz, but works at {SLOW_I2C_KHZ}, as some clones do"
    return Check("encoder", finding, f"set i2c_khz: {SLOW_I2C_KHZ} in the rig file")


def _directions(port: Port, serial_rig: SerialRig, rig: RigParams) -> Check:
    """Turn the arm out and back. A hanging pendulum must first lag, to negative angles."""
    swing_rad = 0.0
    try:
        serial_rig.engage()
        for target_rad in [MOVE_RAD] * MOVE_TICKS + [0.0] * MOVE_TICKS:
            serial_rig.move_to(target_rad)
            port.sleep(TICK_S)
            angle_rad = float(serial_rig.sample().pendulum_pos[0])
            if not swing_rad and abs(angle_rad) > SWING_RAD:
                swing_rad = angle_rad
    finally:
        serial_rig.disengage()
    if not swing_rad:
        advice = "check the motor's power, its four wires and the driver's current limit"
        return Check("directions", "the pendulum did not swing when the arm was told to", advice)
    motor, encoder = (str(not key).lower() for key in (rig.reverse_motor, rig.reverse_encoder))
    if swing_rad > 0:
        return Check(
            "directions",
            "the motor and the encoder disagree",
            f"if the arm first turned counter-clockwise seen from above, set reverse_encoder: "
            f"{encoder} in the rig file; if clockwise, set reverse_motor: {motor}",
        )
    return Check(
        "directions",
        "the motor and the encoder agree; the arm should have turned 11 degrees "
        "counter-clockwise, seen from above, and back",
    )
