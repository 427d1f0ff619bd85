"""Models of the arm and the pendulum, each kept beside a recording by a Kalman filter.

Left to itself, a model of an upright pendulum falls within a second, however good it is. And a
plain regression on a controlled run is biased, since the controller answers the noise. So a model
is judged by how well it predicts each sample from all those before.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_smoothing_spline

from furuta_ros.analysis.identification.windows import SUBSTEPS, Windows
from furuta_ros.contract import Array
from furuta_ros.model.dynamics import Swing
from furuta_ros.model.ramp import Ramp
from furuta_ros.sim.model import TIMESTEP_S

_START_SPEED_VARIANCE = 1e5  # In units of the sensor's variance, a second squared: unknown.
# A magnet that is off centre or tilted gives errors that repeat once and twice a turn.
HARMONICS = ("once_cos", "once_sin", "twice_cos", "twice_sin")
TILTS = ("tilt_forward", "tilt_left")


Values = Mapping[str, Array]
"""P versions of each parameter, (P, 1)."""


class Track(NamedTuple):
    """How P versions of a model followed W windows of T samples."""

    errors: Array
    """Each sample after the first, less its prediction, in rad, (T - 1, P, W)."""
    variances: Array
    """What the filter expected of each squared error, in units of the sensor's variance."""
    path: Array
    """The model after each substep, ((T - 1)·SUBSTEPS, P, W). Each model says of what."""


class Tracker:
    """The uncertainty of an angle and its speed, in units of the sensor's variance."""

    def __init__(self, log_process_noise: Array) -> None:
        """`log_process_noise` is log₁₀ of the variance that unknown forces add to the speed."""
        self._process_noise = 10.0**log_process_noise
        one = np.ones_like(log_process_noise)
        self._covariance = one, 0 * one, _START_SPEED_VARIANCE * one

    def advance(self, tick_s: Array, stiffness: Array | float) -> Array:
        """Let a tick pass, in which angle'' = stiffness · angle. Returns the error's variance."""
        angle, both, speed = self._covariance
        keep, pull = 1 + stiffness * tick_s**2 / 2, stiffness * tick_s
        process_noise = self._process_noise * tick_s
        row = keep * angle + tick_s * both, keep * both + tick_s * speed
        self._covariance = (
            keep * row[0] + tick_s * row[1] + process_noise * tick_s**2 / 3,
            pull * row[0] + keep * row[1] + process_noise * tick_s / 2,
            pull**2 * angle + 2 * pull * keep * both + keep**2 * speed + process_noise,
        )
        variance: Array = self._covariance[0] + 1
        return variance

    def correct(self, error: Array, seen: Array) -> tuple[Array, Array]:
        """What to add to the angle and to the speed. It is nothing where not `seen`."""
        angle, both, speed = self._covariance
        angle_gain, speed_gain = seen * angle / (angle + 1), seen * both / (angle + 1)
        kept = 1 - angle_gain
        self._covariance = angle * kept, both * kept, speed - speed_gain * both
        return angle_gain * error, speed_gain * error


def track_arm(windows: Windows, values: Values) -> Track:
    """The arm as the twin's stepper moves it, following the recorded commands.

    Its path is the change of speed in each substep, in rad/s, without the filter's corrections.
    `values` are `response_s` (delay plus lag), `lag_s`, `accel_gain`, `accel_cap`, `skip_rad`,
    `log_process_noise`, and `speed_cap_<i>` for each run.
    """
    time_s, measured, _, measured_speed, _ = windows.samples
    lag_s, gain = values["lag_s"], values["accel_gain"]
    # The twin makes each change of speed at the start of its millisecond, so half of one early.
    delay_s = values["response_s"] - lag_s - TIMESTEP_S / 2
    cap = np.hstack([values[f"speed_cap_{source}"] for source in windows.source])
    commands = windows.timeline.mean_commands(windows.substep_times()[:, None] - delay_s)
    tracker = Tracker(values["log_process_noise"] + 0 * cap)
    speed = lagged_speed = measured_speed[0].clip(-cap, cap)
    angle = measured[0] + 0 * cap
    errors, variances, path = [], [], []
    for row, tick_s in enumerate(np.diff(time_s, axis=0), 1):
        step_s = tick_s / SUBSTEPS
        scale, lag_gain = gain * step_s**2, step_s / (lag_s + step_s)
        ramp = Ramp(values["accel_cap"] * scale, cap * step_s, values["skip_rad"])
        for index in range((row - 1) * SUBSTEPS, row * SUBSTEPS):
            gaps = commands[1:, index] - (angle + lag_s * lagged_speed)
            speed = ramp.next_speed(speed * step_s, commands[0, index] * scale, gaps) / step_s
            change = lag_gain * (speed - lagged_speed)
            angle = angle + step_s * (lagged_speed + change / 2)
            lagged_speed = lagged_speed + change
            path.append(change)
        variances.append(tracker.advance(tick_s, 0.0))
        errors.append(measured[row] - angle)
        nudge, speed_nudge = tracker.correct(errors[-1], windows.seen[row])
        angle, speed, lagged_speed = angle + nudge, speed + speed_nudge, lagged_speed + speed_nudge
    return Track(np.array(errors), np.array(variances), np.array(path))


def arm_speeds(windows: Windows, changes: Array, log_process_noise: float) -> Array:
    """The best estimate of the arm's speed at `windows.substep_times()`, in rad/s.

    `changes` is one version's path. A smoothing spline, which is the Kalman smoother of a joint
    that drifts freely, adds what the samples show and the model lacks.
    """
    times_s = windows.substep_times()
    speeds = np.pad(np.cumsum(changes, axis=0), ((1, 0), (0, 0)))
    travel = np.diff(times_s, axis=0) * (speeds[1:] + speeds[:-1]) / 2
    angles = np.pad(np.cumsum(travel, axis=0), ((1, 0), (0, 0)))
    rest = windows.samples.motor_pos - angles[::SUBSTEPS]
    for column, seen in enumerate(windows.seen.T):
        time_s = windows.samples.time_s[seen, column]
        spline = make_smoothing_spline(time_s, rest[seen, column], lam=10.0**-log_process_noise)
        speeds[:, column] += spline(times_s[:, column].clip(max=time_s[-1]), nu=1)
    return speeds


def track_pendulum(windows: Windows, arm_speeds: Array, values: Values) -> Track:
    """The pendulum as its equation of motion moves it, on an arm whose motion is known.

    `arm_speeds` are at `windows.substep_times()`. The path is the encoder's reading in rad.
    `values` are `frequency`, `coupling`, `viscous`, `dry`, `cable`, `log_process_noise`, `trail_s`
    (by which the true arm trails the measured one), the `TILTS`, the `HARMONICS`, and each run's
    `bias_<i>`. With `arm_scale`, the true arm turns so many times as far as the measured one.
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
    swing.spring = values["cable"]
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
