"""Where somebody else's pendulum hangs, and which way it counts."""

import math

import numpy as np

from furuta_ros.contract import Sample
from furuta_ros.errors import UserError, warn
from furuta_ros.recordings.recording import Recording, Trajectory

ZEROS = {"hanging": 0.0, "upright": math.pi}
_NEAR_RAD = math.radians(10)  # A zero that is off by less is a sensor's error, and stays as it is.
_WIDE_RAD = 1.0
_STEP_S, _LONGEST_S, _BAND_RAD_S = 0.01, 120.0, (1.5, 25.0)
_FREQUENCIES_RAD_S, _DAMPINGS = np.geomspace(3, 25, 60)[:, None], (0.01, 0.05, 0.15)
_LEAST_EXPLAINED, _LEAST_LEAD = 0.45, 0.2


def with_our_zero(recording: Recording, zero: str | None) -> Recording:
    """With 0 at hanging, and our sign. `zero` is what the user says. Raises `UserError`."""
    hanging_rad = ZEROS[zero] if zero else _find_hanging(recording)
    if not zero and hanging_rad:
        place = "upright" if hanging_rad == math.pi else f"{math.degrees(-hanging_rad):+.0f}°"
        warn(f"the pendulum's motion shows that its zero is at {place}, so that is put right")
    recording = recording.transformed(lambda each: _changed(each, 1, -hanging_rad))
    motion = recording.motion()
    if zero and abs(motion.zero_rad) > 3 * _NEAR_RAD and _swings_widely(recording):
        off_deg = math.degrees(abs(motion.zero_rad))
        raise UserError(
            f"its pendulum hangs {off_deg:.0f}° from where --pendulum-zero {zero} puts it"
        )
    if motion.coupling < 0:
        warn("the pendulum's angle counts the other way round, so its sign is turned")
        return recording.transformed(lambda each: _changed(each, -1, 0.0))
    return recording


def _find_hanging(recording: Recording) -> float:
    """What the pendulum reads when it hangs."""
    found = recording.motion().zero_rad
    if not _swings_widely(recording):
        longest = max(recording.episodes, key=lambda each: len(each.actions)).samples
        mean_rad = float(np.unwrap(longest.pendulum_pos).mean())
        upright, hanging = _shares_explained(longest)
        if max(upright, hanging) > _LEAST_EXPLAINED and abs(upright - hanging) > _LEAST_LEAD:
            found = mean_rad + math.pi * (upright > hanging)
        elif math.cos(found) < 0 < math.cos(found - mean_rad):
            found = math.nan  # A hand that wobbles it about upright would look the same.
    if math.isnan(found):
        raise UserError(
            "its motion does not show where the pendulum's angle is zero; give --pendulum-zero "
            "hanging or --pendulum-zero upright"
        )
    near = (rad for rad in ZEROS.values() if abs(math.remainder(found - rad, math.tau)) < _NEAR_RAD)
    return next(near, math.remainder(found, math.tau))


def _swings_widely(recording: Recording) -> bool:
    return any(np.ptp(np.unwrap(e.samples.pendulum_pos)) > _WIDE_RAD for e in recording.episodes)


def _shares_explained(samples: Sample) -> tuple[float, float]:
    """How much of a small motion the arm explains, if the pendulum stands and if it hangs.

    At the frequency Ω, a pendulum of the swing frequency ω moves by coupling · Ω² / (Ω² ± ω²) times
    the arm's angle. With the minus it hangs, and resonates. The coupling may have either sign.
    """
    time_s = np.arange(samples.time_s[0], samples.time_s[-1], _STEP_S)[
        : round(_LONGEST_S / _STEP_S)
    ]
    angles = np.array([np.interp(time_s, samples.time_s, np.unwrap(x)) for x in samples[1:3]])
    if len(time_s) < 100:
        return 0.0, 0.0
    omega = math.tau * np.fft.rfftfreq(len(time_s) - 2, _STEP_S)
    is_used = (omega > _BAND_RAD_S[0]) & (omega < _BAND_RAD_S[1])
    # The arm's acceleration is taken, since a slow drift would leak into all frequencies.
    signals = np.diff(angles[0], 2), angles[1, 1:-1] - angles[1].mean()
    accel, angle = np.fft.rfft(signals * np.hanning(len(time_s) - 2))[:, is_used]
    omega, square = omega[is_used], _FREQUENCIES_RAD_S**2

    def explained(denominators: list[np.ndarray]) -> float:
        predicted = accel / np.vstack(denominators)
        sizes = np.sum(np.abs(predicted) ** 2, axis=1) * np.sum(np.abs(angle) ** 2)
        return float(np.max((predicted.conj() @ angle).real ** 2 / np.maximum(sizes, 1e-300)))

    losses = (2j * damping * _FREQUENCIES_RAD_S * omega for damping in _DAMPINGS)
    return explained([omega**2 + square]), explained([omega**2 - square - x for x in losses])


def _changed(trajectory: Trajectory, sign: int, shift_rad: float) -> Trajectory:
    samples = trajectory.samples
    angle, speed = sign * samples.pendulum_pos + shift_rad, sign * samples.pendulum_vel
    return trajectory._replace(samples=samples._replace(pendulum_pos=angle, pendulum_vel=speed))
