"""Checks of a rig, each with what to do if it fails."""

import math
import statistics
import sys
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from furuta_ros.analysis.doctor.by_hand import turns_by_hand
from furuta_ros.analysis.doctor.check import Bystander, Check, to_set
from furuta_ros.analysis.doctor.motor import check_motor, check_stopping
from furuta_ros.contract import Contract, Fault, RigFault, RigParams
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.drivers.board import Board
from furuta_ros.drivers.detect import detect_board
from furuta_ros.drivers.firmware.board import RAD_PER_COUNT, FirmwareBoard
from furuta_ros.drivers.port import Connection
from furuta_ros.drivers.real_rig import RealRig, wait_for_rest
from furuta_ros.drivers.rest import REST_COUNTS, rest_span_rad
from furuta_ros.model.regression import Motion
from furuta_ros.runner.first_move import (
    FirstMove,
    describe_zero,
    fits_rig_file,
    likely_steps,
    reads_radians,
)
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan

READINGS = 80
_LOOP_TICK_S = 0.02
MAX_ROUND_TRIP_MS = 8.0
MAX_SPIKES = 6  # Of the 800 readings that our firmware checks.
_MAX_LOWLEVEL_SPIKES = 1  # Of the 160 that show in LowLevelServer's replies.
MAGNET_ADVICE = {
    "too weak": "it works, but with less noise if you move it closer to the chip",
    "too strong": "it works, but more evenly if you move it further away",
    "not detected": "many AS5600 clones say so and work well. If the magnet is really "
    "missing, `furuta doctor --move` finds that the pendulum does not swing",
}
_LATENCY_CURES = {
    "linux": "write 1 to /sys/bus/usb-serial/devices/*/latency_timer",
    "win32": "set Latency Timer to 1 in Device Manager, under the port's advanced settings",
}
SLOW_I2C_KHZ = 100
_FLIP_READINGS = 200
COUNTDOWN_S = 3
TICK_S = 0.01
_LOOKED_INTO = Fault.REVERSED_WIRING, Fault.WRONG_SCALE, Fault.BAD_ZERO
_MOST_ARM_NOISE_RAD = 0.03
_MOST_MISFIT = 0.14  # A sound rig has under 0.1.
MAX_ZERO_ERROR_RAD = math.radians(5)  # A stiff bearing can hold a pendulum a few degrees aside.


def examine(
    port: Connection,
    rig: RigParams,
    move: bool,
    person: Bystander | None = None,
    is_centred: bool = False,
) -> Iterator[Check]:
    """Run the checks in turn. The motor is engaged only if `move` and all else has passed."""
    contract = Contract.parse({"control_freq_hz": 1 / TICK_S, "max_velocity_rad_s": 2.0})
    yield Check("port", f"{port.name} is open")
    try:
        with closing(detect_board(port, contract, rig)) as board:
            yield Check("firmware", board.health()["firmware"])
            if board.parts:
                yield _parts(board, rig)
            rig, person = rig.replace(**board.parts), person or Bystander()
            try:
                checks = _at_rest(port, board, rig)
            except RigFault as fault:
                if not (cause := fault.is_final and _encoder_trouble(port, board, contract, rig)):
                    raise
                checks = [cause]
            yield from checks
            if board.parts and not any(check.advice for check in checks):
                yield from (checks := turns_by_hand(port, board, rig, person))
            if move and not any(check.advice for check in checks):
                zeroed, plan = RealRig(port, board, contract, rig), RunPlan(is_centred=is_centred)
                with closing(Runner(zeroed, contract, rig, plan)) as runner:
                    checks = _moved(runner, board, person)
                yield from checks
    except RigFault as fault:
        yield Check(fault.fault.label, fault.cause, fault.cure, mend=tuple(fault.mend.items()))


def _parts(board: Board, rig: RigParams) -> Check:
    finding = ", ".join(f"{key} {value}" for key, value in board.parts.items())
    news = tuple(pair for pair in board.parts.items() if pair[1] != getattr(rig, pair[0]))
    return Check("parts", finding, mend=news)


def _at_rest(port: Connection, board: Board, rig: RigParams, may_wait: bool = True) -> list[Check]:
    before = board.health()
    trips_ms, counts, arms_rad = [], [], []
    first_s = port.now()
    for tick in range(READINGS):
        # On a fixed schedule, as in the loop. A pause after each reply would fall into step with
        # an adapter's latency timer, and hide it.
        port.sleep(first_s + tick * _LOOP_TICK_S - port.now())
        start_s = port.now()
        counts.append(round((reading := board.read()).pendulum_rad / RAD_PER_COUNT))
        arms_rad.append(reading.arm_rad)
        trips_ms.append(1000 * (port.now() - start_s))
    after, spread = board.health(), max(counts) - min(counts)
    # A swing is smooth, and noise is not.
    if may_wait and spread > REST_COUNTS and np.std(np.diff(counts, 2)) < np.std(counts):
        wait_for_rest(port, board, rig)
        return _at_rest(port, board, rig, may_wait=False)

    def rise(key: str) -> int:
        return (int(after.get(key, 0)) - int(before.get(key, 0))) % 2**16

    median_ms, damaged = statistics.median(trips_ms), rise("damaged_replies")
    slow_ms = statistics.quantiles(trips_ms, n=10)[-1]
    damaged += rise("damaged_requests")
    slow = f"avoid USB hubs; for an FTDI adapter, {_LATENCY_CURES.get(sys.platform, 'try another')}"
    finding = f"median {median_ms:.1f} ms, a tenth over {slow_ms:.1f} ms, "
    finding += f"longest {max(trips_ms):.1f} ms, {damaged} damaged"
    advice = slow if slow_ms > MAX_ROUND_TRIP_MS else "try a shorter USB cable" if damaged else ""
    finding += f"; the servo runs at {after['servo_hz']} Hz" if "servo_hz" in after else ""
    trip = Check("round trip", finding, advice)
    magnet = Check("magnet", "not reported by this firmware")
    if "magnet" in after:
        finding = f"{after['magnet']}, gain {after['magnet_gain']} (best is 128, or 64 at 3.3 V)"
        magnet = Check("magnet", finding, warning=MAGNET_ADVICE.get(after["magnet"], ""))
    spikes = rise("rejected_readings")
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
    if not board.parts:
        return [trip, magnet, noise]
    spread_rad = spread * RAD_PER_COUNT, max(arms_rad) - min(arms_rad)
    is_noisy = spread_rad[0] > rest_span_rad(rig) or spread_rad[1] > _MOST_ARM_NOISE_RAD
    finding = "the pendulum spans {:.2f}°, and the arm {:.2f}°".format(*np.degrees(spread_rad))
    noisy = "let both stand still; if they did, keep the encoders' wires away from the motor's"
    return [
        trip,
        Check("noise at rest", finding, noisy if is_noisy or spikes > most_spikes else ""),
    ]


def _encoder_trouble(
    port: Connection, board: Board, contract: Contract, rig: RigParams
) -> Check | None:
    """The cause of an encoder's fault, if it is one that can be told from here."""
    if board.parts or not isinstance(board, FirmwareBoard):
        return None
    angles = []
    for _ in range(_FLIP_READINGS):
        angles.append(math.remainder(board.raw_angle(), ENCODER_COUNTS))
        port.sleep(TICK_S)
    sizes = list(map(abs, angles))
    if max(angles) - min(angles) > 2 * REST_COUNTS >= max(sizes) - min(sizes):
        advice = "the AS5600's DIR pin is floating: connect it to GND"
        return Check("encoder", "its angle flips between a value and its mirror image", advice)
    if rig.i2c_khz == SLOW_I2C_KHZ:
        return None
    try:
        _at_rest(port, detect_board(port, contract, rig.replace(i2c_khz=SLOW_I2C_KHZ)), rig)
    except RigFault:
        return None
    finding = f"it fails at {rig.i2c_khz} kHz, but works at {SLOW_I2C_KHZ}, as some clones do"
    return to_set("encoder", finding, "i2c_khz", SLOW_I2C_KHZ)


def _moved(runner: Runner, board: Board, person: Bystander) -> list[Check]:
    """Make the first move of every start, and go further into what it shows."""
    run, move = LocalRun(runner), FirstMove(runner.params)
    with run.parking_on_signals() as must_end:
        run.await_rest(must_end)
        person.tell("Watch the arm: it should turn a little counter-clockwise, seen from above.")
        for seconds in range(COUNTDOWN_S, 0, -1):
            person.tell(f"{seconds}...")
            for _ in range(round(1 / TICK_S)):
                run.tick()
                if must_end.is_set():
                    raise KeyboardInterrupt
        runner.begin(move)
        # After a wide swing the arm is held, until the pendulum hangs where it was zeroed.
        while runner.manoeuvre is move or (runner.manoeuvre and not _is_aside(move.motion)):
            run.tick()
        runner.stop("")
        fault, is_sound = (
            runner.fault,
            runner.is_checked and not (runner.fault or must_end.is_set()),
        )
        stopping = [check_stopping(run, board)] if is_sound and not _is_aside(move.motion) else []
    if fault and fault.fault not in _LOOKED_INTO:
        raise fault
    if must_end.is_set():
        raise KeyboardInterrupt
    motion, rig = move.motion, runner.params
    if _is_aside(motion):
        return [Check("zero", describe_zero(motion.zero_rad), Fault.BAD_ZERO.cure)]
    if motion.misfit > _MOST_MISFIT:
        advice = "centre the arm, see that nothing is in its way, and raise the driver's current"
        return [Check("motion", "the pendulum shows that the arm did not follow its steps", advice)]
    directions = _directions(motion, rig, person)
    scale = _scale(motion.arm_length_m, rig, person, board)
    if not board.motor or scale.advice:  # At a wrong scale, the motor's gain is wrong too.
        return [*stopping, directions, scale]
    return [*stopping, check_motor(board.motor, rig.replace(**dict(scale.mend))), directions, scale]


def _is_aside(motion: Motion) -> bool:
    return abs(motion.zero_rad) > MAX_ZERO_ERROR_RAD


def _directions(motion: Motion, rig: RigParams, person: Bystander) -> Check:
    if motion.coupling > 0:
        return Check("directions", "the motor and the encoder agree")
    was_right = person.saw_counter_clockwise()
    key = "reverse_motor" if was_right is False else "reverse_encoder"
    check = to_set("directions", "the motor and the encoder disagree", key, not getattr(rig, key))
    if was_right is None:  # Either key makes the rig work. The wrong one mirrors its pictures.
        other = f"reverse_motor: {str(not rig.reverse_motor).lower()}"
        return check._replace(advice=f"{check.advice}, or {other} if the arm first went clockwise")
    return check


def _scale(seeming_m: float, rig: RigParams, person: Bystander, board: Board) -> Check:
    """An arm that turns twice too far swings the pendulum as one of twice the length would."""
    fixed_steps = board.fixed_steps_per_rev
    steps, listed_m = fixed_steps or rig.arm_counts, rig.arm_length_m
    unit = "steps" if rig.has_stepper else "counts"
    finding = f"the pendulum swings as on an arm of {1000 * seeming_m:.0f} mm"
    if fits_rig_file(seeming_m, rig):
        return Check(
            "scale",
            f"{finding}, as the rig file has it"
            if board.parts
            else f"{finding}, which fits {steps} {unit} a turn",
        )
    finding += f", and the rig file has {1000 * listed_m:.0f} mm"
    measured_m = person.measures_arm_m()
    real = likely_steps(steps, seeming_m / (measured_m or listed_m), rig.has_stepper)
    measure = "measure from the motor's axis to the pendulum"
    if real == steps and measured_m:
        check = to_set("scale", finding, "arm_length_m", measured_m)
        return check._replace(advice="", warning=f"{steps} {unit} a turn is right; {check.advice}")
    if real == steps:
        return Check("scale", finding, warning=f"{measure}, and set arm_length_m in the rig file")

    check = to_set("scale", finding, rig.arm_counts_key, real)
    if reads_radians(board.parts):
        check = Check("scale", finding, f"have read() multiply the arm's angle by {steps / real:g}")
    elif fixed_steps:
        advice = f"set the driver's jumpers from {real} steps a turn to this sketch's {steps}"
        check = Check("scale", finding, advice)
    elif real > steps:  # A wrong rise would put the limits beyond the stops, so none is written.
        witness = "the driver's jumpers agree" if rig.has_stepper else "its encoder's data agree"
        advice = f"if the arm was free and {witness}, {check.advice}"
        check = Check("scale", finding, advice)
    if measured_m:
        return check._replace(mend=check.mend and (*check.mend, ("arm_length_m", measured_m)))
    longer = to_set("scale", finding, "arm_length_m", round(seeming_m, 3)).advice
    advice = f"{measure}. If that is about {1000 * seeming_m:.0f} mm, {longer}; if not, "
    return Check("scale", finding, advice + check.advice)
