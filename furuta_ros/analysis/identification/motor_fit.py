"""Fitting a DC motor, its arm and the pendulum together, to a recording of voltages.

The pendulum pushes such an arm about, so neither can be fitted alone. Divided by the inertia J that
the motor turns, and with c the coupling and r = (m·L·d)² / (J·I) the pendulum's reaction:

    (1 + r/c² sin²φ) α'' + r/c cos φ φ'' = gain · V - drag · α' - spring · α - friction · sign α'
                                           + r/c sin φ φ'² - 2 r/c² sin φ cos φ α' φ'

The pendulum's own equation is that of `model/dynamics.py`.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from furuta_ros.analysis.identification import fitting
from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.estimates import LOG_PROCESS_NOISE, pendulum_values
from furuta_ros.analysis.identification.fitting import Estimate, Parameter
from furuta_ros.analysis.identification.tracks import Track, Tracker, Values
from furuta_ros.analysis.identification.windows import Windows
from furuta_ros.contract import Array, RigParams
from furuta_ros.model.dynamics import CREEP_RAD_S, clip
from furuta_ros.model.regression import fit_motion

_LONGEST_STEP_S = 0.0041
_GAINS = np.geomspace(0.5, 500, 19)


def motor_values(rig: RigParams, runs: int) -> dict[str, float]:
    """A rig as `track_motor` takes it, but for the process noise."""
    inertia, stall_nm = rig.turning_inertia_kg_m2, rig.stall_torque_nm
    return pendulum_values(rig, runs) | {
        "response_s": rig.delay_s + rig.motor_lag_s,
        "reaction": rig.coupling**2 * rig.pivot_inertia_kg_m2 / inertia,
        "motor_gain": stall_nm / (rig.supply_v or 1) / inertia,
        "drag": rig.arm_drag_nm_s / inertia,
        "spring": rig.arm_spring_nm_rad / inertia,
        "arm_dry": rig.arm_dry_friction_nm / inertia,
        "dead_band_v": rig.dead_band_v,
    }


def fit_motor(
    windows: Windows, ahead: tuple[Windows, Array], runs: Sequence[Run], rig: RigParams
) -> dict[str, Estimate]:
    """The rig's parameters.

    A first fit predicts each sample of `windows` from the one before, and finds its way from any
    start. The second predicts further, through the samples that `ahead` masks in its windows.
    """
    motion = fit_motion([each.samples for run in runs for each in run.recording.episodes])
    frequency, coupling = np.nan_to_num(motion[:2], nan=0) + np.isnan(motion[:2]) * [
        rig.swing_freq_rad_s,
        rig.coupling,
    ]
    if coupling < 0:
        return {"coupling": Estimate(coupling, 0.0)}
    unknown = {
        "frequency": Parameter(frequency, 3.0, 30.0, 0.01, 10.0),
        "coupling": Parameter(coupling, 0.05, 8.0, 0.002, 1.0),
        "viscous": Parameter(0.3, 0.0, 20.0, 0.01, 2.0),
        "dry": Parameter(0.0, 0.0, 50.0, 0.03, 5.0),
        "reaction": Parameter(0.4, 0.001, 0.95, 0.002, 0.5),
        "motor_gain": Parameter(20.0, -1000.0, 1000.0, 0.05, 300.0),
        "drag": Parameter(3.0, 0.0, 300.0, 0.02, 100.0),
        "spring": Parameter(0.0, 0.0, 200.0, 0.05, 20.0),
        "arm_dry": Parameter(0.0, 0.0, 200.0, 0.05, 30.0),
        "dead_band_v": Parameter(0.0, 0.0, 0.5 * (rig.supply_v or 1), 0.005, 2.0),
        "response_s": Parameter(0.008, 0.0, 0.1, 3e-4, 0.05),
        "log_process_noise": LOG_PROCESS_NOISE,
    }
    for source in np.unique(windows.source):
        unknown[f"bias_{source}"] = Parameter(0.0, -0.5, 0.5, 0.001, 0.2)
    model, seen = partial(track_motor, windows), np.tile(windows.seen, 2)
    for name, trials in (
        ("motor_gain", np.append(_GAINS, -_GAINS)),
        ("response_s", np.arange(0, 0.05, 0.004)),
    ):
        starts = {key: each.start for key, each in unknown.items()}
        errors = fitting.typical_error(model(fitting.versions(starts, **{name: trials})), seen)
        unknown[name] = unknown[name]._replace(start=trials[errors.argmin()])
    first = fitting.fit(model, seen, unknown, {})
    unknown = {name: each._replace(start=first[name].value) for name, each in unknown.items()}
    fixed = {"log_process_noise": unknown.pop("log_process_noise").start}
    return fitting.fit(partial(track_motor, ahead[0]), np.tile(ahead[1], 2), unknown, fixed)


def track_motor(windows: Windows, values: Values) -> Track:
    """Both joints, as the recorded voltages move them. It has no path.

    Its errors are those of the arm in all W windows, and then those of the pendulum: (T-1, P, 2W).
    """
    time_s, arm, pendulum, *speeds = windows.samples
    bias = np.hstack([values[f"bias_{source}"] for source in windows.source])
    substeps = math.ceil(np.median(np.diff(time_s, axis=0)[windows.seen[1:]]) / _LONGEST_STEP_S)
    times_s = windows.substep_times(substeps)[:, None] - values["response_s"]
    volts, dead_band_v = windows.timeline.mean_commands(times_s)[0], values["dead_band_v"]
    pushes = values["motor_gain"] * (volts - clip(volts, -dead_band_v, dead_band_v))
    trackers = [Tracker(values["log_process_noise"] + 0 * bias) for _ in range(2)]
    state = np.array(
        [each + 0 * bias for each in (arm[0], pendulum[0] - bias, speeds[0][0], speeds[1][0])]
    )
    errors, variances = [], []
    for row, tick_s in enumerate(np.diff(time_s, axis=0), 1):
        step_s = np.minimum(tick_s / substeps, 2 * _LONGEST_STEP_S)
        for push in pushes[(row - 1) * substeps : row * substeps]:  # By the midpoint rule.
            state = state + step_s * _rates(
                state + step_s / 2 * _rates(state, push, values), push, values
            )
            state[2:] = clip(state[2:], -200, 200)  # A wild guess must not overflow.
        stiffnesses = 0.0, -(values["frequency"] ** 2) * np.cos(state[1])
        misses = arm[row] - state[0], pendulum[row] - bias - state[1]
        variances.append(
            np.hstack([t.advance(tick_s, k) for t, k in zip(trackers, stiffnesses, strict=True)])
        )
        errors.append(np.hstack(misses))
        for joint, tracker in enumerate(trackers):
            state[joint::2] += tracker.correct(misses[joint], windows.seen[row])
    return Track(np.array(errors), np.array(variances), np.zeros(0))


def _rates(state: Array, push: Array, values: Values) -> Array:
    """How fast α, φ and their speeds change, under a motor that gives this acceleration."""
    arm, angle, arm_speed, speed = state
    sin, cos, coupling = np.sin(angle), np.cos(angle), values["coupling"]
    shared = values["reaction"] / coupling
    level = shared / coupling * sin
    arm_sign, sign = clip(state[2:] / (4 * CREEP_RAD_S), -1, 1)
    on_arm = (
        push - values["drag"] * arm_speed - values["spring"] * arm - values["arm_dry"] * arm_sign
    )
    on_arm += speed * (shared * sin * speed - 2 * level * cos * arm_speed)
    on_pendulum = sin * (arm_speed**2 * cos - values["frequency"] ** 2)
    on_pendulum -= values["viscous"] * speed + values["dry"] * sign
    accel = (on_arm - shared * cos * on_pendulum) / (1 + level * sin - values["reaction"] * cos**2)
    return np.array((arm_speed, speed, accel, on_pendulum - coupling * cos * accel))
