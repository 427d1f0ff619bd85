"""What the gentle move shows of the wiring: which way the arm turns, and how far."""

import math
from dataclasses import replace

from furuta_ros.analysis.doctor import trouble_in
from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.measurement import measure
from furuta_ros.contract import RigParams
from furuta_ros.contract.rig_file import MIN_STEPS_PER_REV
from furuta_ros.errors import UserError
from furuta_ros.model.regression import fit_motion
from furuta_ros.recordings.recording import Trajectory

_DOUBTFUL_RATIO = 1.35
_SURE_SHARE = 0.15


def rewired(run: Run, rig: RigParams) -> Run:
    """The run as it would have been recorded with this rig's directions and step size."""
    then = rig.replace(**run.recording.wiring)
    arm = then.steps_per_rev / rig.steps_per_rev
    arm *= 1 if then.reverse_motor == rig.reverse_motor else -1
    pendulum = 1 if then.reverse_encoder == rig.reverse_encoder else -1

    def scaled(each: Trajectory) -> Trajectory:
        factors = dict.fromkeys(("arm", "arm_speed", "action", "accel"), arm)
        factors |= dict.fromkeys(("pendulum", "pendulum_speed"), pendulum)
        return Trajectory.of({name: v * factors.get(name, 1) for name, v in each.table().items()})

    return run._replace(recording=replace(run.recording.transformed(scaled), wiring=rig.wiring))


def find_wiring(move: Run, rig: RigParams) -> RigParams:
    """`rig` with the direction and step size that a gentle move shows. Raises `UserError`."""
    samples = rewired(move, rig).recording.episodes[0].samples
    if trouble := trouble_in(samples, motion := fit_motion([samples])):
        raise UserError(f"{trouble.finding}; {trouble.advice}")
    if motion.coupling < 0:  # The encoder's key would do as well, but plugs get swapped.
        rig = rig.replace(reverse_motor=not rig.reverse_motor)
    seeming_m = motion.arm_length_m
    if 1 / _DOUBTFUL_RATIO < seeming_m / rig.arm_length_m < _DOUBTFUL_RATIO:
        return rig

    scale, sigma = measure([rewired(move, rig)], rig, doubts_scale=True).estimates["arm_scale"]
    steps = max(round(rig.steps_per_rev / 2 ** round(math.log2(scale))), MIN_STEPS_PER_REV)
    if sigma > _SURE_SHARE * max(scale, 1):
        if seeming_m < rig.arm_length_m:  # At worst, the arm's limits are narrower than need be.
            return rig
        raise UserError(
            f"either the arm is {1000 * seeming_m:.0f} mm long, or the driver takes fewer than "
            f"{rig.steps_per_rev} steps a turn. Measure from the motor's axis to the pendulum, "
            "and give that as arm_length_m in a --rig file, with steps_per_rev if you know it"
        )
    if steps > rig.steps_per_rev:  # A wrong rise would put the limits beyond the stops.
        raise UserError(
            f"the arm turns only {scale:.2f} times as far as it is told to. If it was free and the "
            f"driver's jumpers agree, give `steps_per_rev: {steps}` in a --rig file"
        )
    return rig.replace(steps_per_rev=steps)
