"""Fitting the arm's model and then the pendulum's to windows of a recording."""

import math
from functools import partial

import numpy as np

from furuta_ros.analysis.identification import fitting
from furuta_ros.analysis.identification.fitting import Estimate, Parameter
from furuta_ros.analysis.identification.tracks import (
    HARMONICS,
    TILTS,
    arm_speeds,
    track_arm,
    track_pendulum,
)
from furuta_ros.analysis.identification.windows import SUBSTEPS, Windows
from furuta_ros.contract import Array, RigParams
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.contract.velocity import FIRMWARE_WINDOW_MS

LOG_PROCESS_NOISE = Parameter(5.0, -1.0, 9.0, 0.1, 10.0)
LOG_PROCESS_NOISES = np.arange(LOG_PROCESS_NOISE.low, LOG_PROCESS_NOISE.high, 0.5)
# Commands explain the arm if they take its errors below this share of those without them.
_EXPLAINED_SHARE = 0.85
_LEAST_CABLE_SHARE = 0.004  # Of gravity's pull. Less leans an upright pendulum by under 1°.
_SURE = ("frequency", "coupling", "log_process_noise")  # A second fit starts from the first's.
_CAP_EVIDENCE = 15.0  # Raising a cap that was really reached loses this much log-likelihood.


def arm_values(rig: RigParams, speed_caps: list[float], accel_cap: float) -> dict[str, float]:
    """A rig as `track_arm` takes it, but for the process noise."""
    return {f"speed_cap_{source}": cap for source, cap in enumerate(speed_caps)} | {
        "response_s": rig.delay_s + rig.motor_lag_s,
        "lag_s": rig.motor_lag_s,
        "accel_gain": 1.0,
        "accel_cap": accel_cap,
        "skip_rad": rig.ramp_skip_steps * 2 * math.pi / rig.steps_per_rev,
    }


def pendulum_values(rig: RigParams, runs: int) -> dict[str, float]:
    """A rig as `track_pendulum` takes it, but for the process noise."""
    once_cos = rig.magnet_bend_rad * math.sin(rig.magnet_phase_rad)
    return {f"bias_{source}": rig.sensor_bias_rad - 2 * once_cos for source in range(runs)} | {
        "frequency": rig.swing_freq_rad_s,
        "coupling": rig.coupling,
        "viscous": rig.viscous_friction_nm_s / rig.pivot_inertia_kg_m2,
        "dry": rig.dry_friction_nm / rig.pivot_inertia_kg_m2,
        "cable": rig.cable_spring_nm_rad / rig.pivot_inertia_kg_m2,
        "tilt_forward": rig.tilt_forward_rad,
        "tilt_left": rig.tilt_left_rad,
        **dict.fromkeys(("trail_s", *HARMONICS), 0.0),
        "once_cos": once_cos,
        "once_sin": rig.magnet_bend_rad * math.cos(rig.magnet_phase_rad),
    }


def unexplained_arm(windows: Windows) -> tuple[Array, float]:
    """The arm's speeds from its samples alone, and the typical error of predicting it so."""
    # With no gain and no cap, the model coasts whatever it is told.
    coasting = {f"speed_cap_{source}": 1e3 for source in windows.source}
    coasting |= {"response_s": 0, "lag_s": 0, "accel_gain": 0, "accel_cap": 0, "skip_rad": 0}
    track = track_arm(windows, fitting.versions(coasting, log_process_noise=LOG_PROCESS_NOISES))
    errors = fitting.typical_error(track, windows.seen)
    return arm_speeds(windows, track.path[:, 0], LOG_PROCESS_NOISES[errors.argmin()]), errors.min()


def fit_arm(windows: Windows, accel_limit: float) -> tuple[dict[str, Estimate], Array]:
    """The arm's parameters and its speeds. There are none if the commands do not explain it.

    A cap that the arm never reached has an infinite σ.
    """
    speeds, unexplained = unexplained_arm(windows)
    if not windows.timeline.has_commands:
        return {}, speeds
    unknown = {
        "response_s": Parameter(0.017, -0.005, 0.14, 5e-4, 0.1),
        "lag_s": Parameter(0.003, 0.0, 0.05, 5e-4, 0.005),
        "accel_gain": Parameter(1.0, 0.25, 4.0, 0.01, 0.5),
        "accel_cap": Parameter(0.9 * accel_limit, 10, 1200, 0.02 * accel_limit, accel_limit),
        "skip_rad": Parameter(2e-4, 0.0, 0.02, 1e-4, 0.003),
        "log_process_noise": LOG_PROCESS_NOISE,
    }
    sample_speeds = np.abs(speeds[::SUBSTEPS]) * windows.seen
    for source in np.unique(windows.source):
        fastest = np.sort(sample_speeds[:, windows.source == source], axis=None)[-5]
        unknown[f"speed_cap_{source}"] = Parameter(max(0.95 * fastest, 0.5), 0.1, 20, 0.02, 10)

    model = partial(track_arm, windows)
    starts = {name: parameter.start for name, parameter in unknown.items()}
    responses_s = np.arange(0, 0.125, 0.004)
    tracks = model(fitting.versions(starts, response_s=responses_s))
    errors = fitting.typical_error(tracks, windows.seen)
    unknown["response_s"] = unknown["response_s"]._replace(start=responses_s[errors.argmin()])
    estimates = fitting.fit(model, windows.seen, unknown, {})

    best = {name: estimate.value for name, estimate in estimates.items()}
    caps = [name for name in best if "_cap" in name]
    raised = {cap: best[cap] * (1 + np.eye(len(caps) + 1)[i + 1] / 2) for i, cap in enumerate(caps)}
    track = model(fitting.versions(best, **raised))
    error, *errors_if_raised = fitting.typical_error(track, windows.seen)
    if error > _EXPLAINED_SHARE * unexplained:
        return {}, speeds
    for cap, worse in zip(caps, errors_if_raised, strict=True):
        if windows.seen.sum() * math.log(worse / error) < _CAP_EVIDENCE:
            estimates[cap] = Estimate(best[cap], math.inf)
    return estimates, arm_speeds(windows, track.path[:, 0], best["log_process_noise"])


def fit_pendulum(
    windows: Windows, speeds: Array, rig: RigParams, doubts_scale: bool
) -> dict[str, Estimate]:
    """The pendulum's parameters, starting from `rig`'s, and the `vibration` in its readings.

    `doubts_scale` adds `arm_scale`. A turning arm flings the pendulum outwards by the square of its
    true speed, whatever its length, and that tells a wrong step size from a longer arm.
    """
    start = pendulum_values(rig, windows.source.max() + 1)
    unknown = {
        "frequency": Parameter(start["frequency"], 3.0, 30.0, 0.01, 10.0),
        "coupling": Parameter(start["coupling"], -5.0, 5.0, 0.002, 1.0),
        "viscous": Parameter(start["viscous"], 0.0, 20.0, 0.01, 2.0),
        "dry": Parameter(start["dry"], 0.0, 50.0, 0.03, 5.0),
        "trail_s": Parameter(0.0, -0.01, 0.05, 3e-4, 0.01),
        "log_process_noise": LOG_PROCESS_NOISE,
    }
    if doubts_scale:
        unknown["arm_scale"] = Parameter(1.0, 0.05, 10.0, 0.02, 3.0)
    unknown |= dict.fromkeys(HARMONICS, Parameter(0.0, -0.1, 0.1, 0.001, 0.01))
    for source in np.unique(windows.source):
        unknown[f"bias_{source}"] = Parameter(rig.sensor_bias_rad, -0.5, 0.5, 0.001, 0.2)
    model = partial(track_pendulum, windows, speeds)
    extras = {name: Parameter(start[name], -0.2, 0.2, 0.001, 0.05) for name in TILTS}
    extras["cable"] = Parameter(start["cable"], -20.0, 20.0, 0.02, 3.0)
    estimates = fitting.fit(model, windows.seen, unknown | extras, {})
    # A tilt to the left, or a cable, looks much like a sensor's bias. One in doubt is left out.
    is_real = {n: abs(estimates[n].value - start[n]) >= 3 * estimates[n].sigma for n in extras}
    is_real["cable"] &= (
        estimates["cable"].value > _LEAST_CABLE_SHARE * estimates["frequency"].value ** 2
    )
    doubtful = {name: start[name] for name in extras if not is_real[name]}
    if doubtful:
        kept = ((n, each) for n, each in (unknown | extras).items() if n not in doubtful)
        unknown = {
            n: each._replace(start=estimates[n].value) if n in _SURE else each for n, each in kept
        }
        estimates = fitting.fit(model, windows.seen, unknown, doubtful)
    best = doubtful | {name: each.value for name, each in estimates.items()}
    path = model(fitting.versions(best)).path[:, 0]
    return estimates | {"vibration": _vibration(windows, path)}


def _vibration(windows: Windows, path: Array) -> Estimate:
    """The noise on the pendulum's angle that would explain the noise on its reported speed."""
    window_s = FIRMWARE_WINDOW_MS / 1000
    ticks_s = np.diff(windows.samples.time_s, axis=0)
    by_tick = path.reshape(len(ticks_s), SUBSTEPS, -1)
    # The model's mean speed over the firmware's window, or over as much of it as the tick holds.
    back = np.rint(SUBSTEPS * window_s / ticks_s).clip(1, SUBSTEPS - 1).astype(int)
    earlier = np.take_along_axis(by_tick, SUBSTEPS - 1 - back[:, None], axis=1)[:, 0]
    mean_speed = (by_tick[:, -1] - earlier) / (back * ticks_s / SUBSTEPS)
    excess = windows.samples.pendulum_vel[1:] - mean_speed
    # The frame shakes the pivot sideways, which turns the pendulum only where it is near vertical.
    usable = windows.seen[1:] & (np.abs(np.cos(windows.samples.pendulum_pos[1:])) > 0.7)
    # Differences from tick to tick are free of the model's own slow errors.
    changes = np.diff(excess, axis=0)[3:][(usable[1:] & usable[:-1])[3:]]
    if len(changes) < 30:
        return Estimate(0.0, math.inf)
    noise_rad = math.sqrt(math.pi / 2) * np.abs(changes).mean() * window_s / 2
    rounding_rad = 2 * math.pi / ENCODER_COUNTS / math.sqrt(12)
    vibration_rad = math.sqrt(max(noise_rad**2 - rounding_rad**2, 0))
    return Estimate(vibration_rad, noise_rad / math.sqrt(len(changes)))
