"""What the gentle move shows of the wiring: which way the arm turns, and how far."""

import math
from dataclasses import replace

from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.rig_fit import true_steps
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.model.regression import fit_motion
from furuta_ros.recordings.recording import Trajectory

_FOUND = ("reverse_motor", "steps_per_rev", "lowlevel_negates")  # By the first move before it.
_MOST_MISFIT = 0.25  # A sound rig has about 0.1.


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
    rig = rig.replace(**{key: move.recording.wiring.get(key, getattr(rig, key)) for key in _FOUND})
    motion = fit_motion([rewired(move, rig).recording.episodes[0].samples])
    if motion.misfit > _MOST_MISFIT or math.isnan(motion.arm_length_m):
        raise UserError(
            "the pendulum shows that the arm did not follow its steps; centre the arm, see that "
            "nothing is in its way, and raise the driver's current"
        )
    if motion.coupling < 0:  # A release without the first move recorded it so.
        rig = rig.replace(reverse_motor=not rig.reverse_motor)
    if not rig.has_stepper:
        return rig
    return rig.replace(steps_per_rev=true_steps([rewired(move, rig)], rig, motion.arm_length_m))
