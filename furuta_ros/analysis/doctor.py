"""Checks of a rig, each with what to do if it fails."""

import math
import statistics
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Contract, Fault, RigFault, RigParams
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.drivers.board import Board
from furuta_ros.drivers.detect import detect_board
from furuta_ros.drivers.firmware.board import RAD_PER_COUNT, FirmwareBoard
from furuta_ros.drivers.port import Port
from furuta_ros.drivers.rest import REST_COUNTS
from furuta_ros.drivers.serial_rig import SerialRig, wait_for_rest
from furuta_ros.model.regression import Motion
from furuta_ros.runner.first_move import FirstMove, describe_zero, fits_rig_file, likely_steps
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
_MOST_MISFIT = 0.14  # A sound rig has under 0.1.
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
    port: Port,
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
            try:
                checks = _at_rest(port, board, rig)
            except RigFault as fault:
                if not (cause := fault.is_final and _encoder_trouble(port, board, contract, rig)):
                    raise
                checks = [cause]
            yield from checks
            if move and not any(check.advice for check in checks):
                zeroed, plan = SerialRig(port, board, contract, rig), RunPlan(is_centred=is_centred)
                with closing(Runner(zeroed, contract, rig, plan)) as runner:
                    checks = _moved(runner, person or Bystander())
                yield from checks
    except RigFault as fault:
        yield Check(fault.fault.label, fault.cause, fault.cure, mend=tuple(fault.mend.items()))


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


def _moved(runner: Runner, person: Bystander) -> list[Check]:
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
    if runner.fault and runner.fault.fault not in _LOOKED_INTO:
        raise runner.fault
    if must_end.is_set():
        raise KeyboardInterrupt
    motion, rig = move.motion, runner.params
    if _is_aside(motion):
        return [Check("zero", describe_zero(motion.zero_rad), Fault.BAD_ZERO.cure)]
    if motion.misfit > _MOST_MISFIT:
        advice = "centre the arm, see that nothing is in its way, and raise the driver's current"
        return [Check("motion", "the pendulum shows that the arm did not follow its steps", advice)]
    directions = _directions(motion, rig, person)
    return [directions, _scale(motion.arm_length_m, rig, person, runner.rig.fixed_steps_per_rev)]


def _is_aside(motion: Motion) -> bool:
    return abs(motion.zero_rad) > MAX_ZERO_ERROR_RAD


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
    if fits_rig_file(seeming_m, rig):
        return Check("scale", f"{finding}, which fits {steps} steps a turn")
    finding += f", and the rig file has {1000 * listed_m:.0f} mm"
    measured_m = person.measures_arm_m()
    real = likely_steps(steps, seeming_m / (measured_m or listed_m))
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
