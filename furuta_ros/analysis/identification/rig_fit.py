"""Recordings in, a rig out, and whether that rig can be trusted."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from furuta_ros.analysis.identification.calibration import Calibration
from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.measurement import MAX_WINDOWS, measure
from furuta_ros.analysis.identification.prediction import MAX_ERROR_RAD, Prediction, predict
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.runner.first_move import fits_rig_file, likely_steps, limit_for
from furuta_ros.storage import write_together

_GAIN_TOLERANCE, _SURE_SHARE = 0.3, 0.15

_FEW_WINDOWS = 12


class RigFit(NamedTuple):
    """A fitted rig, and its prediction of samples that the fit did not see."""

    calibration: Calibration
    prediction: Prediction
    predicted_name: str
    """The recording that those samples are from."""
    doubt: str
    """Empty if it predicts well. Otherwise how badly, and the likely cause."""

    def save(self, path: Path) -> None:
        """Write the rig file, and beside it a plot of the prediction."""
        from furuta_ros.analysis.plots.run import plot_prediction  # The learner draws nothing.

        title = f"{self.predicted_name}: samples left out of the fit\n"
        title += "The twin does not fit." if self.doubt else "The twin fits."
        plot, text = plot_prediction(self.prediction, title), self.calibration.to_yaml()
        write_together({path.with_suffix(".png"): plot, path: text.encode()})

    @property
    def summary(self) -> str:
        """The figures that matter most, in words."""
        rig = self.calibration.rig
        return (
            f"swing frequency {rig.swing_freq_rad_s:.1f} rad/s, coupling {rig.coupling:.2f}, "
            f"delay plus lag {(rig.delay_s + rig.motor_lag_s) * 1e3:.0f} ms"
        )


def fit_rig(runs: Sequence[Run], base: RigParams, is_tuning: bool = False) -> RigFit:
    """`base` with all that the runs show. Raises `UserError` if they determine nothing.

    If it `is_tuning`, the step size and the caps stay those that the driver was given. The rig then
    waits for the fit, which uses so little of long runs that it never takes longer.
    """
    if with_voltages := [run for run in runs if run.has_voltages]:  # The others show no motor.
        runs, supply_v = (
            with_voltages,
            max(run.recording.rig.supply_v or 1 for run in with_voltages),
        )
        if base.motor == "brushless":
            raise UserError(
                f"{runs[0].recording.name} has voltages, but the rig is driven by torque"
            )
        base = base.replace(motor="dc", supply_v=base.supply_v or supply_v)
    estimates, timeline, held_out = measure(
        runs, base, windows=_FEW_WINDOWS if is_tuning else MAX_WINDOWS
    )
    calibration = Calibration(estimates, runs, base)
    if not (calibration.knows("swing frequency") or calibration.knows("delay plus lag")):
        raise UserError(
            "the recording determines nothing, since the pendulum does not swing in it as a "
            "pendulum would. Record a run in which it swings; if it did, check the encoder with "
            "`furuta doctor`"
        )
    if not with_voltages and any(run.recording.wiring for run in runs):  # Its scale was told.
        _require_true_scale(runs, base, calibration.rig)
    if is_tuning:
        calibration.rig = calibration.rig.replace(**base.wiring)
    prediction = predict(runs, timeline, calibration.rig, held_out)
    doubt = ""
    arm_rad, pendulum_rad = (error or 0.0 for error in prediction.errors().values())
    gain = estimates["accel_gain"].value if "accel_gain" in estimates else 0.0
    ignores_commands = (
        timeline.has_commands and not with_voltages and abs(gain - 1) > _GAIN_TOLERANCE
    )
    # A log may name the wrong contract. Tuning has made its own recordings.
    if max(arm_rad, pendulum_rad) > MAX_ERROR_RAD or (ignores_commands and not is_tuning):
        cause = _likely_cause(runs, ignores_commands or arm_rad > MAX_ERROR_RAD)
        doubt = f"the fitted rig predicts badly ({prediction.summary()}). {cause}"
    name = runs[timeline.source[held_out[0]]].recording.name
    return RigFit(calibration, prediction, name, doubt)


def true_steps(runs: Sequence[Run], rig: RigParams, seeming_m: float) -> int:
    """The arm's counts a turn, if it seems this long. Raises `UserError` if that is open."""
    told, key = rig.arm_counts, rig.arm_counts_key
    if fits_rig_file(seeming_m, rig):
        return told
    scale, sigma = measure(runs, rig, doubts_scale=True).estimates["arm_scale"]
    steps = likely_steps(told, scale, rig.has_stepper)
    if sigma > _SURE_SHARE * max(scale, 1):
        if seeming_m < rig.arm_length_m or not limit_for(seeming_m):  # The limits are then safe.
            return told
        raise UserError(
            f"either the arm is {1000 * seeming_m:.0f} mm long, or {key} is less than {told}. "
            "Measure from the motor's axis to the pendulum, and give that as arm_length_m in a "
            f"--rig file, with {key} if you know it"
        )
    if steps > told:  # A wrong rise would put the limits beyond the stops.
        raise UserError(
            f"the arm turns only {scale:.2f} times as far as it is told to. If it was free and the "
            f"driver's jumpers or the encoder agree, give `{key}: {steps}` in a --rig file"
        )
    return steps


def _require_true_scale(runs: Sequence[Run], base: RigParams, fitted: RigParams) -> None:
    """The first move trusts a rig file's long arm, so none is written that coarse steps explain."""
    if fitted.arm_length_m > base.arm_length_m and limit_for(fitted.arm_length_m):
        base = base.replace(steps_per_rev=fitted.steps_per_rev)
        if (steps := true_steps(runs, base, fitted.arm_length_m)) < base.arm_counts:
            raise UserError(
                "the arm turns further than it is told to: check the driver's mode pins, or put "
                f"`{base.arm_counts_key}: {steps}` in your rig file, and record again"
            )


def _likely_cause(runs: Sequence[Run], is_the_arm: bool) -> str:
    if runs[0].has_voltages:
        return (
            "Check that the voltages are those that the motor got, each in the row that it "
            "answers, and that nothing touched the rig"
        )
    if is_the_arm:
        return (
            "The arm does not follow the recorded commands: check that --policy is the policy "
            "that ran, and that the recordings are all of one rig"
        )
    return (
        "The arm follows its commands, but the pendulum does not follow the arm. Probably "
        "something touched it, the arm slipped, or the magnet is loose on its shaft"
    )
