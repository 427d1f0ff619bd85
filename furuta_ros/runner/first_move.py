"""The first move of every start, which checks the wiring before the arm swings.

With fewer steps or counts in a turn than the rig file says, the arm would pass its limits unseen.
The pendulum shows it: it swings as on an arm that is longer by the same factor.
"""

import math
from collections.abc import Mapping

import numpy as np

from furuta_ros.contract import Fault, RigFault, RigParams, Sample
from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.contract.motor_keys import MAX_STEPS_PER_REV, MIN_STEPS_PER_REV
from furuta_ros.contract.rig_file import COUNT_KEYS, reversal_cure
from furuta_ros.drivers.interface import Rig
from furuta_ros.model.motor_probe import PROBE_S
from furuta_ros.model.regression import Motion, fit_small_move
from furuta_ros.runner.manoeuvres import Manoeuvre

# The first step, and the most while the pendulum has not answered, are safe at 32 times the scale.
_FIRST_RAD, _BLIND_RAD, _MOST_RAD = 0.02, 0.05, 0.2
_ANSWER_RAD, _LEAST_SWING_RAD, _WANTED_SWING_RAD = 0.008, 0.02, 0.13
_MOST_GROWTH = 4.0
_JOLT_S, _STILL_S, _STAGE_S, _STAGES = 0.025, 0.1, 0.11, 3
_EARLIEST_RETURN_S, _LATEST_RETURN_S, _AFTER_RETURN_S = 0.55, 1.4, 0.35
_LONGEST_S = 1.95
_LEAD_S = 0.045  # From a sample to the middle of the step that answers it.
_MOST_ZERO_ERROR_RAD, _MOST_MISFIT = math.radians(20), 0.24
_WILD_COUPLING = 5.0  # A swing of so many times the step is a wrong scale, whatever the fit says.
# What an arm may seem to be without a rig file that says so. Published ones are 45 to 200 mm long.
_SHORTEST_ARM_M, _LONGEST_ARM_M = 0.036, 0.24
_SURE_RATIO = 1.25
# An arm that seems this long may be a short one that turns four times, or twice, too far.
_LIMITS_RAD = {0.172: math.radians(29), 0.082: math.radians(61)}


class FirstMove(Manoeuvre):
    """Turn the arm in steps that grow while the pendulum's answer is small, and then back.

    It returns after one whole swing, which cancels that swing. It takes 1.75 s at the most. A
    DC or brushless motor is measured first, and the whole then takes 2 s at the most. An answer
    that is too faint to judge gets a second move.
    """

    def __init__(self, rig: RigParams) -> None:
        self.motion = Motion()
        """What the pendulum's answer shows."""
        self._rig = rig
        self._rows: list[Sample] = []
        self._reads_radians = False
        self._goal_rad = self._swing_rad = 0.0
        # A motor that comes on jumps to its nearest step, by up to 3.6°. It swings this much.
        self._jolt_rad, self._stages = 0.0, 0
        self._has_crossed, self._return_s = False, _LATEST_RETURN_S
        # What follows the probe of a DC or brushless motor, or a faint answer, starts this late.
        self._late_s = 0.0 if rig.has_stepper else PROBE_S - _STILL_S / 2
        self._return_s = min(self._return_s, _LONGEST_S - self._late_s - _AFTER_RETURN_S)

    def drive(self, rig: Rig, sample: Sample) -> bool:
        self._reads_radians = reads_radians(rig.parts)
        if self._late_s and not self._rows:
            rig.measure_motor()
        self._rows.append(sample)
        first = self._rows[0]
        time_s = float(sample.time_s[0] - first.time_s[0]) - self._late_s
        angle = sample.pendulum_pos.item()
        self._swing_rad = max(self._swing_rad, abs(angle - first.pendulum_pos.item()))
        if self._stages < _STAGES and time_s >= _STILL_S + self._stages * _STAGE_S:
            (self._step_after_probe if self._late_s else self._grow)()
        elif time_s >= _EARLIEST_RETURN_S and time_s < self._return_s:
            self._time_the_return(time_s, angle, sample.pendulum_vel.item())
        rig.move_to(first.motor_pos.item() + (self._goal_rad if time_s < self._return_s else 0.0))
        return time_s < self._return_s + _AFTER_RETURN_S or self._repeats(time_s)

    def judge(self, fixed_steps_per_rev: int | None) -> float | None:
        """Once it is over: the narrower limit that the arm needs, if any. Raises `RigFault`."""
        self.motion = motion = self._fit()
        rig = self._rig
        if self._swing_rad < _LEAST_SWING_RAD:
            cure = f"{Fault.MOTOR_STALLED.cure}, and that {rig.arm_counts_key} is not far too low"
            raise RigFault(Fault.MOTOR_STALLED, cure=cure)
        if abs(motion.zero_rad) > _MOST_ZERO_ERROR_RAD and motion.misfit < _MOST_MISFIT:
            raise RigFault(Fault.BAD_ZERO, describe_zero(motion.zero_rad))
        if math.isnan(motion.coupling) or motion.misfit > _MOST_MISFIT:
            if (coupling := self._swing_rad / self._goal_rad) < _WILD_COUPLING:
                cause = "the pendulum did not answer the first move as it would a free arm"
                raise RigFault(Fault.ARM_BLOCKED, cause, "see that nothing touches either of them")
            self.motion = motion = Motion(rig.swing_freq_rad_s, coupling, 0.0)
        seeming_m = motion.arm_length_m
        is_plausible = _SHORTEST_ARM_M < seeming_m < _LONGEST_ARM_M
        if not (is_plausible or fits_rig_file(seeming_m, rig)):
            raise _wrong_scale(seeming_m, rig, fixed_steps_per_rev, self._reads_radians)
        if motion.coupling < 0:
            mend = {"reverse_motor": not rig.reverse_motor}  # Plugs get swapped more than magnets.
            raise RigFault(Fault.REVERSED_WIRING, cure=reversal_cure(rig), mend=mend)
        if fits_rig_file(seeming_m, rig) or not rig.arm_limit_deg:
            return None
        limit_rad = limit_for(seeming_m)
        return limit_rad and limit_rad * min(rig.soft_limit_rad / SOFT_LIMIT_RAD, 1)

    def describe_limit(self, limit_rad: float, fixed_steps_per_rev: int | None) -> str:
        """Why the arm is kept within narrower limits, and how to get the usual ones."""
        seeming_m, half = (
            self.motion.arm_length_m,
            (fixed_steps_per_rev or self._rig.arm_counts) // 2,
        )
        unit, cure = "steps", f"the driver takes {half} steps a turn: check its mode pins"
        if self._reads_radians:
            unit, cure = "counts", "have read() double the arm's angle"
        elif not self._rig.has_stepper:
            unit, cure = "counts", f"put `arm_counts_per_rev: {half}` there"
        return (
            f"The arm is kept within {math.degrees(limit_rad):.0f}°, since a long arm and coarse "
            f"{unit} look alike. Measure from the motor's axis to the pendulum. If that is about "
            f"{1000 * seeming_m:.0f} mm, put `arm_length_m: {seeming_m:.3f}` in your rig file. If "
            f"it is half of that, {cure}"
        )

    def _repeats(self, time_s: float) -> bool:
        """Start a larger step, if the pendulum swung freely but too faintly to show the scale."""
        is_faint = _LEAST_SWING_RAD < self._swing_rad < _WANTED_SWING_RAD / 2
        if not is_faint or self._goal_rad > _BLIND_RAD:
            return False
        motion = self._fit()
        if not math.isnan(motion.coupling) or motion.misfit > _MOST_MISFIT:
            return False
        self._goal_rad = 2 * _BLIND_RAD
        self._late_s, self._return_s, self._has_crossed = (
            self._late_s + time_s,
            _LATEST_RETURN_S,
            False,
        )
        return True

    def _step_after_probe(self) -> None:
        """The pendulum's answer to the probe shows how large a step may be."""
        arm, angle = np.hstack(self._rows)[1:3]
        goal_rad = _WANTED_SWING_RAD * np.ptp(arm) / max(np.ptp(angle), _ANSWER_RAD)
        has_answered = self._swing_rad > _LEAST_SWING_RAD
        self._goal_rad = min(goal_rad, _MOST_RAD if has_answered else _BLIND_RAD)
        self._stages = _STAGES

    def _grow(self) -> None:
        if not self._stages:
            self._jolt_rad = self._swing_rad
            goal_rad = max(_FIRST_RAD, math.tau / self._rig.arm_counts)
        elif self._swing_rad < _ANSWER_RAD + 2 * self._jolt_rad:  # That may be mere noise.
            goal_rad = _BLIND_RAD
        else:
            answer_rad = max(self._swing_rad - 3 * self._jolt_rad, self._swing_rad / 3)
            growth = min(_WANTED_SWING_RAD / answer_rad, _MOST_GROWTH)
            goal_rad = min(growth * self._goal_rad, _MOST_RAD)
        self._stages += 1
        if goal_rad > 1.5 * self._goal_rad:
            self._goal_rad = goal_rad

    def _time_the_return(self, time_s: float, angle: float, speed: float) -> None:
        """Just before the pendulum is back where the steps threw it, so that the swing cancels."""
        if self._swing_rad < _LEAST_SWING_RAD:  # No answer is coming.
            self._return_s = time_s
        elif math.isnan(self.motion.coupling):
            self.motion = self._fit()
        elif angle * self.motion.coupling > 0:
            self._has_crossed = True
        elif self._has_crossed and speed / (angle or 1) < _LEAD_S * self.motion.swing_freq_rad_s**2:
            self._return_s = time_s

    def _fit(self) -> Motion:
        table = np.hstack(self._rows)
        return fit_small_move(Sample(*table[:, table[0] > table[0, 0] + _JOLT_S]))


def fits_rig_file(seeming_m: float, rig: RigParams) -> bool:
    """Whether the arm that the pendulum shows is the rig file's, which proves the scale."""
    return 1 / _SURE_RATIO < seeming_m / rig.arm_length_m < _SURE_RATIO


def limit_for(seeming_m: float) -> float | None:
    """The limit that is safe whether an arm is this long, or turns too far. None: the usual one."""
    return next((limit for length_m, limit in _LIMITS_RAD.items() if seeming_m >= length_m), None)


def likely_steps(steps_per_rev: int, scale: float, is_stepper: bool = True) -> int:
    """The true count if the arm turns `scale` times too far. Most slips are factors of 2."""
    steps = round(steps_per_rev / 2 ** round(math.log2(scale)))
    return min(max(steps, MIN_STEPS_PER_REV), MAX_STEPS_PER_REV) if is_stepper else max(steps, 100)


def reads_radians(parts: Mapping[str, object]) -> bool:
    """Whether these are a driver class's parts. It scales its angles, so no count mends them."""
    return bool(parts) and not COUNT_KEYS & parts.keys()


def describe_zero(zero_rad: float) -> str:
    """Where the pendulum was when it was zeroed, if it reads `zero_rad` hanging."""
    is_upright = abs(zero_rad) > 0.8 * math.pi
    place = "upright" if is_upright else f"{math.degrees(abs(zero_rad)):.0f}° aside"
    return f"the pendulum was {place} when it was zeroed"


def _wrong_scale(
    seeming_m: float, rig: RigParams, fixed_steps: int | None, in_radians: bool
) -> RigFault:
    if in_radians or not rig.has_stepper:
        cause = f"the pendulum swings as on an arm of {1000 * seeming_m:.0f} mm"
        scale = "the arm's scale in read()" if in_radians else "`arm_counts_per_rev`"
        cure = (
            f"put `arm_length_m` in your rig file, and check {scale}: a quadrature "
            "encoder gives four counts a line, times the ratio of any gears behind it"
        )
        return RigFault(Fault.WRONG_SCALE, cause, cure)
    told = fixed_steps or rig.steps_per_rev
    steps = likely_steps(told, seeming_m / rig.arm_length_m)
    cause = (
        f"the pendulum swings as on an arm of {1000 * seeming_m:.0f} mm, so the driver probably "
        f"takes {steps} steps a turn, and not {told}"
    )
    cure = f"check its mode pins, or put `steps_per_rev: {steps}` in your rig file"
    if fixed_steps:
        cure = f"set its mode pins for this sketch's {told}"
    cure += ". If the arm really is that long, give it as arm_length_m"
    # A wrong rise would put the limits beyond the stops, so that is left to a person.
    mend = {"steps_per_rev": steps} if steps < told and not fixed_steps else {}
    return RigFault(Fault.WRONG_SCALE, cause, cure, mend)
