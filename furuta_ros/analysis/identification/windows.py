"""Recordings cut into windows of equal length, so that a model can follow them all at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from furuta_ros.analysis.identification.commands import Run, commands_of
from furuta_ros.contract import Array, Contract, RigParams, Sample, speed_cap

SUBSTEPS = 10  # In each tick.
MIN_SAMPLES = 8
MAX_GAP_S = 0.1
# No pendulum of this kind accelerates so hard. A reading that implies it is a spike.
_SPIKE_RAD_S2, _SPIKE_MARGIN_RAD = 1000.0, 0.1
_BRAKING_SHARE, _BRAKING_RAD = 0.1, 0.35


class Timeline:
    """All episodes and free swings of some runs, one after another, with a gap between them."""

    def __init__(self, runs: Sequence[Run]) -> None:
        columns, commands, start_s = [], [], 0.0
        for source, run in enumerate(runs):
            episodes, rig = run.recording.episodes, run.recording.rig
            for index, episode in enumerate(episodes + run.recording.free_swings):
                own_s, arm, pendulum, *speeds = episode.samples
                # Some drivers wrap the angle. A cable is taken to be untwisted at the start.
                pendulum = np.unwrap(pendulum) - math.tau * round(pendulum[0] / math.tau)
                time_s = own_s - own_s[0] + start_s
                command = np.vstack((time_s, commands_of(episode, run.contract, rig)))
                # Until the first command has waited out its delay, the arm stays where it is.
                resting = [start_s - 1, 0, *command[2:, 0]]
                if command[2, 0] == command[3, 0]:
                    resting[2:] = arm[0], arm[0]
                commands.append(np.column_stack((resting, command)))
                labels = source + 0 * arm, (index >= len(episodes)) + 0 * arm
                values = np.array([time_s, arm, pendulum, *speeds, own_s, *labels])
                is_kept = ~_spikes(time_s, pendulum)
                if run.contract.action_mode == "voltage" and np.isnan(episode.voltage_v).all():
                    is_kept &= ~_near_limits(episode.samples, run.contract, rig)
                columns.append(values[:, is_kept])
                start_s = time_s[-1] + 2
        *state, own_s, sources, is_free = np.hstack(columns)
        self.samples = Sample(*state)
        self.own_time_s: Array = own_s
        """Each sample's time in its own recording."""
        self.source: Array = sources.astype(int)
        """The index of each sample's run."""
        self.is_free: Array = is_free.astype(bool)
        """Which samples are of a free swing, in which the arm stands still."""
        self._command_s, *channels = np.hstack(commands)
        self.largest_accel_rad_s2 = float(np.abs(channels[0]).max())
        self.has_commands = bool(self.largest_accel_rad_s2 or np.ptp(channels[1]))
        areas = np.array(channels)[:, :-1] * np.diff(self._command_s)
        self._integrals = np.pad(np.cumsum(areas, axis=1), ((0, 0), (1, 0)))

    def trajectories(self, free: bool = False) -> list[Array]:
        """The rows of each series of samples with no gap in it: of episodes, or of free swings."""
        breaks = np.flatnonzero(np.diff(self.samples.time_s) > MAX_GAP_S) + 1
        series = np.split(np.arange(len(self.source)), breaks)
        return [r for r in series if len(r) >= MIN_SAMPLES and self.is_free[r[0]] == free]

    def mean_commands(self, time_s: Array) -> Array:
        """The mean command (3, n, ...) between successive times (n + 1, ...)."""
        totals = [np.interp(time_s, self._command_s, integral) for integral in self._integrals]
        means: Array = np.diff(totals, axis=1) / np.diff(time_s, axis=0)
        return means


class Windows(NamedTuple):
    """W windows of T samples. Arrays are (T, W). Short windows are padded at their ends."""

    timeline: Timeline
    samples: Sample
    seen: Array
    """The samples that a model may look at. It must predict the others."""
    source: Array
    """The index of each window's run, (W,)."""

    @classmethod
    def of(cls, timeline: Timeline, rows: Sequence[Array]) -> "Windows":
        """Windows of the timeline's samples in each of `rows`."""
        step, lengths = np.arange(max(map(len, rows)))[:, None], np.array([len(r) for r in rows])
        index = np.transpose([np.pad(each, (0, len(step) - len(each)), "edge") for each in rows])
        time_s, arm, pendulum, *speeds = (column[index] for column in timeline.samples)
        time_s = time_s + 0.01 * np.maximum(step - lengths + 1, 0)
        # A spike that was left out may have been taken for a turn.
        samples = Sample(time_s, arm, np.unwrap(pendulum, axis=0), *speeds)
        return cls(timeline, samples, step < lengths, timeline.source[index[0]])

    @classmethod
    def ahead(
        cls, timeline: Timeline, pieces: Sequence[tuple[Array, Array]]
    ) -> tuple["Windows", Array]:
        """Windows that see only the first rows of each piece, and the mask of its other rows."""
        whole = cls.of(timeline, [np.concatenate(piece) for piece in pieces])
        lead_in = np.arange(len(whole.seen))[:, None] < [len(before) for before, _ in pieces]
        return whole._replace(seen=lead_in), whole.seen & ~lead_in

    def substep_times(self, count: int = SUBSTEPS) -> Array:
        """The time at the start of the window and after each substep, ((T - 1)·count + 1, W)."""
        time_s = self.samples.time_s
        shares = np.arange(count)[:, None] / count
        starts = time_s[:-1, None] + shares * np.diff(time_s, axis=0)[:, None]
        return np.vstack((*starts, time_s[-1]))


def _near_limits(samples: Sample, contract: Contract, rig: RigParams) -> Array:
    """True around each sample at which the servo may have braked, whatever the action was."""
    time_s, arm, _, speed, _ = samples
    # The motor's strength is not known yet, but the arm's hardest acceleration is about that.
    braking = _BRAKING_SHARE * np.percentile(np.abs(np.gradient(speed, time_s)), 95) + 1
    heads_out = (
        np.abs(arm + speed * np.abs(speed) / (2 * braking)) > rig.soft_limit_rad - _BRAKING_RAD
    )
    braked_s = time_s[heads_out | (np.abs(speed) > speed_cap(contract, rig))]
    before, after = (np.searchsorted(braked_s, time_s + side * MAX_GAP_S / 2) for side in (-1, 1))
    return np.asarray(after > before)


def _spikes(time_s: Array, angle: Array) -> Array:
    """True for each sample that stands far off the line between its neighbours."""
    before, after = np.diff(time_s)[:-1], np.diff(time_s)[1:]
    rise = np.diff(np.unwrap(angle))
    off = np.abs(rise[:-1] * after - rise[1:] * before) / (before + after)
    return np.pad(off > _SPIKE_MARGIN_RAD + _SPIKE_RAD_S2 * before * after / 2, 1)[: len(angle)]
