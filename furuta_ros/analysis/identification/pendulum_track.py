"""The pendulum as its equation of motion moves it, on an arm whose motion is known."""

import numpy as np

from furuta_ros.analysis.identification.fitting import Values
from furuta_ros.analysis.identification.tracking import Track, Tracker
from furuta_ros.analysis.identification.windows import SUBSTEPS, Windows
from furuta_ros.contract import Array
from furuta_ros.model.dynamics import Swing

# A magnet that is off centre or tilted gives errors that repeat once and twice a turn.
HARMONICS = ("once_cos", "once_sin", "twice_cos", "twice_sin")
TILTS = ("tilt_forward", "tilt_left")


def track_pendulum(windows: Windows, arm_speeds: Array, values: Values) -> Track:
    """`arm_speeds` are at `windows.substep_times()`. The path is the encoder's reading in rad.

    `values` are `frequency`, `coupling`, `viscous`, `dry`, `trail_s` (by which the true arm trails
    the measured one), `log_process_noise`, the `TILTS`, the `HARMONICS`, and each run's `bias_<i>`.
    With `arm_scale`, the true arm turns so many times as far as the measured one.
    """
    time_s, arm_rad, measured, _, measured_speed = windows.samples
    bias = np.hstack([values[f"bias_{source}"] for source in windows.source])
    arm = _at_midpoints(windows.substep_times(), arm_speeds, values["trail_s"])
    scale = values.get("arm_scale", 1.0)
    arm, coupling = arm * scale, values["coupling"] / scale

    def sensor_error(angle: Array) -> Array:
        """It equals the bias at upright, where it matters most."""
        sin, cos = np.sin(angle), np.cos(angle)
        shapes = 1 + cos, sin, 2 * sin * sin, 2 * sin * cos
        error: Array = bias + sum(values[n] * s for n, s in zip(HARMONICS, shapes, strict=True))
        return error

    tracker = Tracker(values["log_process_noise"] + 0 * bias)
    angle = measured[0] - sensor_error(measured[0] - bias)
    constants = values["frequency"], coupling, values["viscous"], values["dry"]
    swing = Swing(angle, measured_speed[0], arm[0], *constants)
    errors, variances, path = [], [], []
    for row, tick_s in enumerate(np.diff(time_s, axis=0), 1):
        place = (arm_rad[row - 1] + arm_rad[row]) / 2
        slope = values["tilt_left"] * np.cos(place) - values["tilt_forward"] * np.sin(place)
        for arm_speed in arm[(row - 1) * SUBSTEPS : row * SUBSTEPS]:
            swing.advance(tick_s / SUBSTEPS, arm_speed, slope)
            path.append(swing.angle)
        variances.append(tracker.advance(tick_s, -(values["frequency"] ** 2) * swing.cos))
        errors.append(measured[row] - swing.angle - sensor_error(swing.angle))
        nudge, speed_nudge = tracker.correct(errors[-1], windows.seen[row])
        swing.angle, swing.momentum = swing.angle + nudge, swing.momentum + speed_nudge
    angles = np.array(path)
    return Track(np.array(errors), np.array(variances), angles + sensor_error(angles))


def _at_midpoints(times_s: Array, speeds: Array, trail_s: Array) -> Array:
    """The speeds in the middle of each substep, `trail_s` (P, 1) earlier, as (n, P, W)."""
    middles_s = (times_s[1:] + times_s[:-1]) / 2
    columns = zip(middles_s.T, times_s.T, speeds.T, strict=True)
    return np.stack([np.interp(at[:, None] - trail_s.T, *known) for at, *known in columns], axis=2)
