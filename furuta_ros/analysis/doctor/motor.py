"""Checking the motor: how strong it is, and that it stops."""

import math

import numpy as np

from furuta_ros.analysis.doctor.check import Check
from furuta_ros.contract import Fault, RigParams, Sample
from furuta_ros.contract.rig_file import require_twin
from furuta_ros.drivers.board import Board
from furuta_ros.drivers.interface import Rig
from furuta_ros.errors import UserError
from furuta_ros.model.motor_probe import MotorModel
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.manoeuvres import Hold, Manoeuvre

_PATIENCE_S, _WATCHED_S = 0.3, 0.3
_MOST_CREEP_RAD = 0.12  # A pendulum that still swings a little moves a free arm too.


class _Silence(Manoeuvre):
    """Send no command at all, so that the watchdog must act."""

    def __init__(self) -> None:
        self.silent_s, self._start_s = 0.0, math.inf

    def drive(self, rig: Rig, sample: Sample) -> bool:
        self._start_s = min(self._start_s, sample.time_s.item())
        self.silent_s = sample.time_s.item() - self._start_s
        return bool(self.silent_s < _PATIENCE_S)


def check_stopping(run: LocalRun, board: Board) -> Check:
    """Switch the motor on and fall silent. Raises any `RigFault` but the one that should come."""
    runner, silence = run.runner, _Silence()
    for _ in range(round(_WATCHED_S * runner.contract.control_freq_hz)):
        run.tick()  # The motor goes off first.
    runner.begin(silence)
    while runner.manoeuvre is silence:
        run.tick()
    runner.stop("")
    if not runner.fault:
        return Check("stopping", "the motor stays on when commands cease", "use our firmware")
    if runner.fault.fault is not Fault.COMMAND_TIMEOUT:
        raise runner.fault
    runner.fault = None
    ticks = [run.tick() for _ in range(round(_WATCHED_S * runner.contract.control_freq_hz))]
    angles = [tick.sample.motor_pos.item() for tick in ticks if tick.sample]
    if max(angles, default=0) - min(angles, default=0) > _MOST_CREEP_RAD:
        advice = "the motor must get no power at all when it is switched off"
        return Check("stopping", "the arm goes on turning after commands cease", advice)
    if board.ignores_stop():
        advice = "stop() must switch the motor off, whatever was written before"
        return Check("stopping", "the arm goes on turning after the driver's stop()", advice)
    if not runner.params.has_stepper:  # A free arm may have drifted meanwhile.
        runner.begin(Hold())
        run.park("")
    return Check(
        "stopping", f"the motor is off {silence.silent_s + 0.02:.2f} s after commands cease"
    )


def check_motor(motor: MotorModel, rig: RigParams) -> Check:
    """What the servo has measured. It fills in the constants that a twin of `rig` lacks."""
    gain, drag, dead_band, _ = np.abs(motor).ravel()
    finding = f"{gain:.0f} rad/s² at full power, drag {drag:.1f}/s, dead band {dead_band:.0%}"
    keys = motor.constants(rig)
    try:
        require_twin(rig.replace(**keys))
    except UserError:
        return Check("motor", finding, warning="it may be too weak to swing this pendulum up")
    return Check("motor", finding, mend=tuple(keys.items()) if rig.missing_constants else ())
