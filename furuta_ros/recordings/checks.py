"""Whether a recording is what it claims to be. Bags, CSV files and logs all pass through here.

What has only one reading is mended, with a notice if it changes the scores. The rest is refused.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.errors import UserError, warn
from furuta_ros.recordings.pendulum_zero import with_our_zero
from furuta_ros.recordings.recording import Recording, Table, Trajectory, with_speeds

SHORTEST_TICK_S, LONGEST_TICK_S = 1e-4, 0.5
FASTEST_RAD_S = {"arm": 50.0, "pendulum": 120.0}
_TURN = 2 * math.pi
_MOST_MISSING_SHARE, _LONGEST_MISSING_SHARE, _SPARSEST_TICK_S = 0.25, 0.05, 0.045
_JUMP_RAD, _STEADY_SHARE = 1.0, 0.7
_ENOUGH_ROWS = 20  # Fewer say nothing of their units.
_APART = 10  # Fewer than one in so many of a quantity's values share a row with a sample.
_LEAP_RAD, _MOST_STRAY_SHARE = 0.3, 0.015


def whole_rows(time_s: Array, is_whole: Array, first_missing: str) -> Array:
    """`is_whole`, after a notice of the rows that it leaves out. Refuses too great a loss."""
    missing, kept = int((~is_whole).sum()), np.flatnonzero(is_whole)
    if not missing or len(kept) < 2:
        return is_whole
    loss = (
        f"{missing:,} of {is_whole.size:,} rows, which lack the time or an angle (they are empty "
        f"or NaN); the first is {first_missing}"
    )
    # Rows at the end with no time were only set aside by the logger.
    used = np.flatnonzero(np.isfinite(time_s))[-1] + 1
    longest = np.diff(kept, prepend=-1, append=used).max() - 1
    ticks_s = np.diff(time_s[kept])
    is_sparse = np.minimum(np.abs(ticks_s), LONGEST_TICK_S).mean() > _SPARSEST_TICK_S
    is_patchy = is_sparse or longest > _LONGEST_MISSING_SHARE * used
    if 1 - len(kept) / used > _MOST_MISSING_SHARE and is_patchy and used >= _ENOUGH_ROWS:
        raise UserError(f"too little is left without {loss}")
    warn(f"leaving out {loss}")
    return is_whole


def without_wraps(times: Array, unit_s: float) -> Array:
    """Times in s from a board's clock of 16 or 32 bits, which starts again when it is full."""
    known, result = np.flatnonzero(np.isfinite(times)), times.copy()
    ticks = np.diff(times[known])
    for span_s in (2**16 * unit_s, 2**32 * unit_s):
        wraps = (
            (ticks < 0) & (ticks + span_s > 0) & (ticks + span_s < min(LONGEST_TICK_S, span_s / 4))
        )
        result[known[1:]] += span_s * np.cumsum(wraps)
    return result


def one_row_a_sample(table: Table) -> Table:
    """The table with its rows joined, if it has a row for each message and not for each sample.

    A sample then has the pendulum's time, and of each other quantity the next value that follows.
    """
    time_s, has = table["time"], {name: np.isfinite(column) for name, column in table.items()}
    is_sample = has["pendulum"] & has["time"]
    apart = [n for n in table if 0 < has[n].sum() > _APART * (has[n] & is_sample).sum()]
    if not apart or is_sample.sum() < 2 or (np.diff(time_s[has["time"]]) < 0).any():
        return table
    joined, times_s = {name: column[is_sample] for name, column in table.items()}, time_s[is_sample]
    ends_s = np.append(times_s[1:], 2 * times_s[-1] - times_s[-2])
    for name in apart:
        known_s, values = (each[has[name] & has["time"]] for each in (time_s, table[name]))
        if name in ("arm", "arm_speed"):
            joined[name] = np.interp(times_s, known_s, values)
        else:
            after = known_s.searchsorted(times_s)
            is_in_time = np.append(known_s, np.inf)[after] < ends_s
            joined[name] = np.where(is_in_time, np.append(values, np.nan)[after], np.nan)
    return joined


def checked(recording: Recording, pendulum_zero: str | None = None) -> Recording:
    """The recording as it must have been meant. Raises `UserError`."""
    _require_seconds(recording.ticks_s())
    _require_one_source(recording.episodes)
    _require_radians(recording.episodes)
    if not recording.is_ours:
        recording = _near_centre(recording.transformed(_unwrapped))
    recording = _without_supply(recording)
    recording = replace(recording, episodes=_with_true_speeds(_split(recording.episodes)))
    if recording.is_ours and not pendulum_zero:
        return recording
    return with_our_zero(recording, pendulum_zero)


def _require_one_source(episodes: list[Trajectory]) -> None:
    """Refuse angles that often leap away for one sample, and then go on where they were."""
    angles = np.hstack([each.samples[1:3] for each in episodes])
    leaps, across = (
        np.abs(np.angle(np.exp(1j * (angles[:, n:] - angles[:, :-n])))) for n in (1, 2)
    )
    if across.shape[1] < _ENOUGH_ROWS:
        return
    least = _LEAP_RAD + 20 * np.median(across, axis=1, keepdims=True)
    is_stray = (np.minimum(leaps[:, 1:], leaps[:, :-1]) > least + across).any(axis=0)
    if is_stray.sum() >= _ENOUGH_ROWS / 2 and is_stray.mean() > _MOST_STRAY_SHARE:
        raise UserError(
            f"{is_stray.mean():.0%} of its samples do not belong to the motion around them. "
            "Probably two publishers send on one topic, such as joint_states: stop the other node "
            "and record again. Otherwise an encoder gives wild readings"
        )


def _near_centre(recording: Recording) -> Recording:
    """Without the whole turns that the arm had made before the log began."""
    arm_rad = np.concatenate([each.samples.motor_pos for each in recording.episodes])
    turns_rad = _TURN * round(float(np.median(arm_rad)) / _TURN)

    def shifted(each: Trajectory) -> Trajectory:
        samples = each.samples._replace(motor_pos=each.samples.motor_pos - turns_rad)
        return each._replace(samples=samples, arm_target_rad=each.arm_target_rad - turns_rad)

    return recording.transformed(shifted)


def _without_supply(recording: Recording) -> Recording:
    """Without a column of voltages that is the supply's, which hardly changes, and no motor's."""
    volts = np.concatenate([each.voltage_v for each in recording.episodes])
    volts = volts[np.isfinite(volts)]
    if not len(volts) or volts.min() <= _STEADY_SHARE * volts.max() or volts.max() <= 0:
        return recording
    warn("the voltage hardly changes, so it is taken for the supply's and left out")
    return recording.transformed(lambda each: each._replace(voltage_v=np.nan * each.voltage_v))


def _require_seconds(ticks_s: Array) -> None:
    tick_s = float(np.median(ticks_s))
    if len(ticks_s) >= _ENOUGH_ROWS and not SHORTEST_TICK_S <= tick_s <= LONGEST_TICK_S:
        factor = 1000.0 ** round(math.log(0.02 / tick_s, 1000))
        guess = f"{factor:,.0f} times larger" if factor > 1 else f"{1 / factor:,.0f} times smaller"
        raise UserError(
            f"its samples are {tick_s:.3g} s apart, which no rig's are, so its time is in another "
            f"unit than it says{f', probably one {guess}' if factor != 1 else ''}. Convert the "
            "times, or correct the unit in a CSV file's header"
        )


def _require_radians(episodes: list[Trajectory]) -> None:
    for column, (joint, fastest) in enumerate(FASTEST_RAD_S.items(), 1):
        angles = np.concatenate([each.samples[column] for each in episodes])
        speeds = np.concatenate([_speeds(each, column) for each in episodes])
        speed = np.percentile(np.abs(speeds), 98, method="lower")
        if len(speeds) >= _ENOUGH_ROWS and speed > fastest:
            unit = "encoder counts or steps" if (angles % 1 == 0).all() else "degrees"
            raise UserError(
                f"its {joint} would turn at {speed:,.0f} rad/s, which none can, so that angle is "
                f"not in radians but probably in {unit}. Convert it, or correct the unit in a CSV "
                "file's header"
            )


def _speeds(trajectory: Trajectory, column: int) -> Array:
    """From each sample to the next. Stamps that come in bunches count as a usual tick apart."""
    angles, ticks_s = trajectory.samples[column], np.diff(trajectory.samples.time_s)
    steps = np.diff(np.unwrap(angles) if np.ptp(angles) <= _TURN + 1e-3 else angles)
    return np.asarray(steps / np.maximum(ticks_s, np.median(ticks_s)))


def _unwrapped(trajectory: Trajectory) -> Trajectory:
    """With the arm on both sides of its zero, if its angle was kept within 0 and 2π."""
    arm = trajectory.samples.motor_pos
    if arm.min() < 0 or not math.pi < arm.max() <= _TURN + 1e-3:
        return trajectory
    arm = np.unwrap(arm) - _TURN * round(arm[0] / _TURN)
    return trajectory._replace(samples=trajectory.samples._replace(motor_pos=arm))


def _split(episodes: list[Trajectory]) -> list[Trajectory]:
    """A new episode after each hole or jump, since nothing is known of what lay between."""
    parts, causes = list[Trajectory](), list[str]()
    for episode in episodes:
        breaks = dict(_breaks(episode))
        causes += breaks.values()
        rows = np.split(np.arange(len(episode.actions)), sorted(breaks))
        parts += [episode.rows(each) for each in rows if len(each) > 1]
    if causes:
        more = f", and {len(causes) - 1:,} more like it" if causes[1:] else ""
        warn(f"{causes[0]}{more}; what follows counts as a new episode")
    return parts or episodes


def _breaks(episode: Trajectory) -> Iterator[tuple[int, str]]:
    """The rows that do not follow from the row before, each with the reason."""
    time_s, ticks_s = episode.samples.time_s, np.diff(episode.samples.time_s)
    steps = np.abs(np.diff(np.unwrap(episode.samples[1:3]))).max(axis=0)
    # One bad reading is two large steps, and a fast pendulum makes many.
    around = np.pad(steps, 1, constant_values=np.inf)
    jumps = (steps > _JUMP_RAD) & (steps > 4 * np.maximum(around[:-2], around[2:]))
    jumps &= (ticks_s < 3 * np.median(ticks_s)) & (np.median(steps) > 0)
    for row in np.flatnonzero(jumps).tolist():
        yield row + 1, f"the angles jump at {time_s[row]:.1f} s, as if logs were joined end to end"
    for row in np.flatnonzero(ticks_s > max(LONGEST_TICK_S, 10 * np.median(ticks_s))).tolist():
        yield row + 1, f"there is a hole of {ticks_s[row]:,.1f} s at {time_s[row]:.1f} s"


def _with_true_speeds(episodes: list[Trajectory]) -> list[Trajectory]:
    """With speeds from the angles, if the recorded ones are in another unit or reversed."""
    tables = ({k: v for k, v in each.table().items() if "speed" not in k} for each in episodes)
    derived = [with_speeds(Trajectory.of(table)) for table in tables]
    given, found = (np.hstack([e.samples for e in each])[3:] for each in (episodes, derived))
    for joint, recorded, true in zip(FASTEST_RAD_S, given, found, strict=True):
        fast = (np.abs(true) > 1) & (recorded != 0)
        ratio = np.median(recorded[fast] / true[fast]) if fast.sum() >= _ENOUGH_ROWS else 1.0
        if abs(ratio) > 5 or ratio < -0.5:
            warn(
                f"the {joint}'s recorded speed is {ratio:.3g} times that of its angle, so the "
                "speeds are taken from the angles"
            )
            return derived
    return episodes
