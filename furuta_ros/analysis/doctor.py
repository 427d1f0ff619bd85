"""Checks of a rig, each with what to do if it fails."""

import math
import statistics
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Contract, Fault, RigFault, RigParams, Sample
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.contract.rig_file import MAX_STEPS_PER_REV, MIN_STEPS_PER_REV
from furuta_ros.drivers.board import Board
from furuta_ros.drivers.detect import detect_board
from furuta_ros.drivers.firmware.board import RAD_PER_COUNT, FirmwareBoard
from furuta_ros.drivers.lowlevel.board import LowLevelBoard
from furuta_ros.drivers.port import Port
from furuta_ros.drivers.rest import REST_COUNTS
from furuta_ros.drivers.serial_rig import SerialRig, wait_for_rest
from furuta_ros.model.regression import Motion, fit_motion
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.manoeuvres import SmallMove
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
_SMALL_MOVE = RunPlan(checks_wiring=False)
SLOW_I2C_KHZ = 100
_FLIP_READINGS = 200
COUNTDOWN_S = 3
TICK_S = 0.01
MAX_MISFIT = 0.25  # A sound rig has about 0.1.
_LEAST_SWING_RAD = 0.03
_SURE_RATIO = 1.2  # The arm's length shows to within about a tenth.
MAX_ZERO_ERROR_RAD = math.radians(5)  # A stiff bearing can hold a pendulum a few degrees aside.


class Check(NamedTuple):
    """The result of one check."""

    name: str
    finding: str
    advice: str = ""
    """Empty if the check passed."""
    warning: str = ""
    """What could be better, in a check that passed."""
    mend: tuple[tuple[str, float], ...] = ()
    """The keys of the rig file that cure what it found, with their values."""

    def __str__(self) -> str:
        verdict = "FAIL" if self.advice else "warn" if self.warning else "ok"
        more = self.advice or self.warning
        return f"{verdict:<5}{self.name}: {self.finding}" + (f"\n     {more}" if more else "")


class Bystander:
    """The person at the rig. This one hears nothing and has no answers."""

    def tell(self, words: str) -> None:
        """Say what is about to happen."""

    def saw_counter_clockwise(self) -> bool | None:
        """Whether the arm first turned that way, seen from above."""
        return None

    def measures_arm_m(self) -> float | None:
        """The distance from the motor's axis to the pendulum."""
        return None


def examine(
    port: Port, rig: RigParams, move: bool, person: Bystander | None = None
) -> Iterator[Check]:
    """Run the checks in turn. The motor is engaged only if `move` and all else has passed."""
    contract = Contract.parse({"control_freq_hz": 1 / TICK_S, "max_velocity_rad_s": 2.0})
    yield Check("port", f"{port.name} is open")
    try:
        board = detect_board(port, contract, rig)
        yield Check("firmware", board.health()["firmware"])
        try:
            checks = _at_rest(port, board, rig)
        except RigFault as fault:
            if not (cause := fault.is_final and _encoder_trouble(port, board, contract, rig)):
                raise
            checks = [cause]
        yield from checks
        if move and not any(check.advice for check in checks):
            fixed = board.steps_per_rev if isinstance(board, LowLevelBoard) else None
            runner = Runner(SerialRig(port, board, contract, rig), contract, rig, _SMALL_MOVE)
            yield from _moved(port, runner, person or Bystander(), fixed)
    except RigFault as fault:
        yield Check(fault.fault.label, fault.cause, fault.cure)


def _at_rest(port: Port, board: Board, rig: RigParams, may_wait: bool = True) -> list[Check]:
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
    trip = Check("round trip", finding, advice)
    magnet = Check("magnet", "not reported by this firmware")
    if "magnet" in after:
        finding = f"{after['magnet']}, gain {after['magnet_gain']} (mid-range is best)"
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
    return [trip, magnet, noise]


def _encoder_trouble(port: Port, board: Board, contract: Contract, rig: RigParams) -> Check | None:
    """The cause of an encoder's fault, if it is one that can be told from here."""
    if not isinstance(board, FirmwareBoard):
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
    return _to_set("encoder", finding, "i2c_khz", SLOW_I2C_KHZ)


def _moved(
    port: Port, runner: Runner, person: Bystander, fixed_steps: int | None
) -> Iterator[Check]:
    person.tell("Watch the arm: it should turn 11° counter-clockwise, seen from above, and back.")
    for seconds in range(COUNTDOWN_S, 0, -1):
        person.tell(f"{seconds}...")
        port.sleep(1.0)
    run = LocalRun(runner)
    with run.stopping_on_errors():
        runner.begin(SmallMove())
        run.complete_manoeuvre()
    samples = run.history.recording().pauses[0].samples
    if trouble := trouble_in(samples, motion := fit_motion([samples])):
        yield trouble
    else:
        yield _directions(motion, runner.params, person)
        yield _scale(motion.arm_length_m, runner.params, person, fixed_steps)


def trouble_in(samples: Sample, motion: Motion) -> Check | None:
    """The failure that the pendulum's answer to a move shows, if it is one that no key cures."""
    if np.abs(samples.pendulum_pos).max() <= _LEAST_SWING_RAD:
        advice = f"{Fault.MOTOR_STALLED.cure}, and that nothing holds the pendulum"
        return Check("directions", "the pendulum did not swing when the arm was told to", advice)
    if (error_rad := abs(motion.zero_rad)) > MAX_ZERO_ERROR_RAD:
        place = "upright" if error_rad > 0.8 * math.pi else f"{math.degrees(error_rad):.0f}° aside"
        advice = "let it hang freely whenever a command starts, since that is when it is zeroed"
        return Check("zero", f"the pendulum was {place} when it was zeroed", advice)
    if motion.misfit > MAX_MISFIT or math.isnan(motion.arm_length_m):
        advice = "centre the arm, see that nothing is in its way, and raise the driver's current"
        return Check("motion", "the pendulum shows that the arm did not follow its steps", advice)
    return None


def _directions(motion: Motion, rig: RigParams, person: Bystander) -> Check:
    if motion.coupling > 0:
        return Check("directions", "the motor and the encoder agree")
    was_right = person.saw_counter_clockwise()
    key = "reverse_motor" if was_right is False else "reverse_encoder"
    check = _to_set("directions", "the motor and the encoder disagree", key, not getattr(rig, key))
    if was_right is None:  # Either key makes the rig work. The wrong one mirrors its pictures.
        other = f"reverse_motor: {str(not rig.reverse_motor).lower()}"
        return check._replace(advice=f"{check.advice}, or {other} if the arm first went clockwise")
    return check


def _scale(seeming_m: float, rig: RigParams, person: Bystander, fixed_steps: int | None) -> Check:
    """An arm that turns twice too far swings the pendulum as one of twice the length would."""
    steps, listed_m = fixed_steps or rig.steps_per_rev, rig.arm_length_m
    finding = f"the pendulum swings as on an arm of {1000 * seeming_m:.0f} mm"
    if 1 / _SURE_RATIO < seeming_m / listed_m < _SURE_RATIO:
        return Check("scale", f"{finding}, which fits {steps} steps a turn")
    finding += f", and the rig file has {1000 * listed_m:.0f} mm"
    measured_m = person.measures_arm_m()
    # A driver's settings differ by factors of two.
    real = round(steps / 2 ** round(math.log2(seeming_m / (measured_m or listed_m))))
    real = min(max(real, MIN_STEPS_PER_REV), MAX_STEPS_PER_REV)
    measure = "measure from the motor's axis to the pendulum"
    if real == steps and measured_m:
        check = _to_set("scale", finding, "arm_length_m", measured_m)
        return check._replace(advice="", warning=f"{steps} steps a turn is right; {check.advice}")
    if real == steps:
        return Check("scale", finding, warning=f"{measure}, and set arm_length_m in the rig file")

    check = _to_set("scale", finding, "steps_per_rev", real)
    if fixed_steps:
        advice = f"set the driver's jumpers from {real} steps a turn to this sketch's {steps}"
        check = Check("scale", finding, advice)
    elif real > steps:  # A wrong rise would put the limits beyond the stops, so none is written.
        advice = f"if the arm was free and the driver's jumpers agree, {check.advice}"
        check = Check("scale", finding, advice)
    if measured_m:
        return check._replace(mend=check.mend and (*check.mend, ("arm_length_m", measured_m)))
    longer = _to_set("scale", finding, "arm_length_m", round(seeming_m, 3)).advice
    advice = f"{measure}. If that is about {1000 * seeming_m:.0f} mm, {longer}; if not, "
    return Check("scale", finding, advice + check.advice)


def _to_set(name: str, finding: str, key: str, value: float) -> Check:
    advice = f"set {key}: {str(value).lower()} in the rig file"
    return Check(name, finding, advice, mend=((key, value),))
