"""The arm as the twin's stepper moves it, following recorded commands."""

import numpy as np
from scipy.interpolate import make_smoothing_spline

from furuta_ros.analysis.identification.fitting import Values
from furuta_ros.analysis.identification.tracking import Track, Tracker
from furuta_ros.analysis.identification.windows import SUBSTEPS, Windows
from furuta_ros.contract import Array
from furuta_ros.sim.model import TIMESTEP_S
from furuta_ros.sim.stepper import Ramp


def track_arm(windows: Windows, values: Values) -> Track:
    """Its path is the change of speed in each substep, in rad/s, without the filter's corrections.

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
