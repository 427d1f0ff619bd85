"""How a run went and why, in a sentence or two. The report, the launch and the page all ask here.

A cause is named before a symptom: reversed wiring also never swings up, and a late loop also falls.
"""

import enum
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from furuta_ros.analysis.identification.commands import commands_of, known_contract
from furuta_ros.analysis.pushes import pushes_over
from furuta_ros.contract import Contract, Fault, RigParams
from furuta_ros.contract.frame import is_upright
from furuta_ros.contract.scores import FINAL_WINDOW_S, STREAK_S, EpisodeStats
from furuta_ros.drivers.address import Address
from furuta_ros.model.regression import Motion, fit_delay
from furuta_ros.policy.choice import Kind, kind_of
from furuta_ros.policy.open_loop import OPEN_LOOP
from furuta_ros.policy.setup import Setup
from furuta_ros.recordings.history import History
from furuta_ros.recordings.recording import Ending, Recording, Trajectory
from furuta_ros.resources import as_typed
from furuta_ros.sim.envelope import Envelope
from furuta_ros.storage import free_name

# A policy copes a little beyond what it has met, and the quick fits are a little off.
_SWING_MARGIN, _COUPLING_MARGIN, _DELAY_MARGIN_S = 1.05, 1.25, 0.004
_BUSY_SHARE = 0.15
_SPINNING_TURNS_PER_S = 0.75
_MOST_ROWS = 3000  # Of an episode, for finding the delay.
_MOST_ZERO_ERROR_RAD = math.radians(5)
_END_S, _HANGING_RAD = 8.0, math.radians(160)
_NEAR_RAD = math.radians(10)  # To the soft limit.


class Code(enum.StrEnum):
    """The verdicts. These names are stable, so scripts may rely on them."""

    BALANCED = "balanced"
    NEVER_SWUNG_UP = "never_swung_up"
    SPINNING = "spinning"
    FELL = "fell"
    SHAKING = "shaking"
    ARM_AT_LIMIT = "arm_at_limit"
    REVERSED_WIRING = "reversed_wiring"
    UNLIKE_RIG = "unlike_rig"
    DELAY = "delay"
    BUSY_COMPUTER = "busy_computer"
    FAULT = "fault"
    TOO_SHORT = "too_short"
    MOTOR_OFF = "motor_off"
    OPEN_LOOP = "open_loop"


MEANINGS = {
    Code.BALANCED: "Every episode ended with the pendulum standing steadily, and it never fell.",
    Code.NEVER_SWUNG_UP: "The pendulum never stood for a second.",
    Code.SPINNING: "It went round and round, three turns or more in the last 4 s.",
    Code.FELL: "It stood, and then fell. The text says so if it was pushed, and has come back up.",
    Code.SHAKING: "It stood, but was too fast to count as balanced for over a tenth of that time.",
    Code.ARM_AT_LIMIT: "The arm hit a hard stop, or came near its limit while the pendulum stood.",
    Code.REVERSED_WIRING: "The pendulum answers the arm the wrong way round.",
    Code.UNLIKE_RIG: "The run failed, on a rig outside the range that the policy was made for.",
    Code.DELAY: "The run failed, with more delay than the policy was made for.",
    Code.BUSY_COMPUTER: "The run failed, and over 15% of the ticks or actions came late.",
    Code.FAULT: "A fault turned the motor off. The text names it.",
    Code.TOO_SHORT: "The run ended before it could show success.",
    Code.MOTOR_OFF: "The motor was off throughout, so there are no scores.",
    Code.OPEN_LOOP: "The input was `step` or `chirp`, which are for identifying a rig.",
}


class Verdict(NamedTuple):
    """What happened, its likely cause, and what to type next, if anything."""

    code: Code
    text: str
    next_command: str = ""

    def __str__(self) -> str:
        return f"{self.text} Next: {self.next_command}" if self.next_command else self.text

    def figures(self) -> dict[str, str | None]:
        """The keys that a report's JSON has for it."""
        next_command = self.next_command or None
        return {"verdict": self.code, "verdict_text": self.text, "next_command": next_command}


class NextSteps(NamedTuple):
    """The commands that fit where a run came from. A step that does not apply is empty."""

    check: str = ""
    """Checks the rig, its link and the computer."""
    adapt: str = ""
    """Leads to a policy for this very rig."""

    @classmethod
    def for_recording(cls, *arguments: str) -> "NextSteps":
        """`arguments` name the recording, and say how to read it."""
        return cls("furuta doctor", _command("identify", *arguments, *_out("my_rig", ".yaml")))

    @classmethod
    def for_setup(cls, setup: Setup, address: Address | None = None) -> "NextSteps":
        """After a run on a real rig, or on the twin."""
        _, source, is_policys_own = setup.chosen_rig
        flags = ["--rig", source] if source and not (is_policys_own and setup.drives_motor) else []
        if not setup.drives_motor:
            return cls(adapt=_command("train", *flags, *_out("my_policy")))
        flags = [*address.flags, *flags] if address else flags
        return cls(_command("doctor", *flags), _command("tune", *flags, *_out("my_rig")))


def judge(recording: Recording, steps: NextSteps | None = None) -> Verdict:
    """The verdict on a run. It is `balanced` only if no episode failed."""
    steps, motion = steps or NextSteps(), recording.motion()
    faults = [each for each in recording.faults if each.fault is not Fault.NO_BALANCE]  # A symptom.
    if not (recording.was_driven or faults):
        return Verdict(
            Code.MOTOR_OFF, "The motor was off throughout, so there is nothing to judge."
        )
    if recording.policy.lower() in OPEN_LOOP and not faults:
        return Verdict(Code.OPEN_LOOP, "The input did not try to balance.")
    if motion.coupling < 0 or any(each.fault is Fault.REVERSED_WIRING for each in faults):
        return _reversed(steps)
    rig, episodes = recording.rig, zip(recording.episodes, recording.episode_stats(), strict=True)
    outcomes = [_outcome(*each, rig.soft_limit_rad - _NEAR_RAD) for each in episodes]
    failures = [code for code in outcomes if code is not Code.BALANCED]
    if not (failures or faults):
        return Verdict(Code.BALANCED, _success_text(recording, len(outcomes)))
    if busy := _lateness(recording, faults):
        text = f"{busy} Close other programs, or lower the control rate."
        return Verdict(Code.BUSY_COMPUTER, text, steps.check)
    if faults:
        count = f" It was the first of {len(faults)} faults." if faults[1:] else ""
        return Verdict(
            Code.FAULT, f"{_fault_text(faults[0])}{count}", _check_after(faults[0], steps)
        )
    failed = [e for e, code in zip(recording.episodes, outcomes, strict=True) if code in failures]
    if words := _push_text(
        [e for e, code in zip(failed, failures, strict=True) if code is not Code.TOO_SHORT], motion
    ):
        return Verdict(Code.FELL, words)
    code = max(failures, key=lambda each: (each is not Code.TOO_SHORT, failures.count(each)))
    what = _SYMPTOMS[code][0]
    what += f" in {failures.count(code)} of {len(outcomes)} episodes" if outcomes[1:] else ""
    if code is Code.TOO_SHORT and Code.BALANCED in outcomes:
        return Verdict(code, f"{what}. The others ended balanced.")
    if not (recording.is_ours or recording.made_for or code is Code.TOO_SHORT):
        return Verdict(code, f"{what}. {_UNKNOWN_CONTROLLER}")
    ends = [e.rows(e.samples.time_s > e.samples.time_s[-1] - _END_S) for e in failed]
    cause = _explain(code, recording, replace(recording, episodes=ends), motion)
    is_helped = cause.code is not Code.TOO_SHORT and _is_trained(recording)
    return Verdict(cause.code, f"{what}. {cause.text}".strip(), steps.adapt if is_helped else "")


def _explain(symptom: Code, whole: Recording, ends: Recording, motion: Motion) -> Verdict:
    """The likely cause. A rig may change as it runs, so the `ends` of the failures count first."""
    rig, is_trained = whole.rig, _is_trained(whole)
    for each in (ends.motion(), motion):
        if cause := _unlike(each, whole.made_for, rig):
            return Verdict(Code.UNLIKE_RIG, cause if is_trained else f"{cause} {_TELL_IT}")
    if cause := _delay(ends) or _delay(whole):
        return Verdict(Code.DELAY, cause)
    if abs(motion.zero_rad) > _MOST_ZERO_ERROR_RAD:
        zero = f"{math.degrees(motion.zero_rad):+.0f}°"
        return Verdict(
            symptom, f"The sensor's zero is off, or the base is tilted: hanging, it reads {zero}."
        )
    _, if_trained, if_written = _SYMPTOMS[symptom]
    likely = if_trained if is_trained else if_written or if_trained
    return Verdict(symptom, likely.format(motor="losing steps" if rig.has_stepper else "too weak"))


def judge_history(history: History, steps: NextSteps) -> Verdict | None:
    """The verdict on a live rig. None if it has run no episode, and has had no fault."""
    if not (recording := history.recording()).episodes:
        if not (faults := [each for each in history.endings if each.kind == "fault"]):
            return None
        if faults[-1].fault is Fault.REVERSED_WIRING:
            return _reversed(steps)
        return Verdict(Code.FAULT, _fault_text(faults[-1]), _check_after(faults[-1], steps))
    verdict = judge(recording, steps)
    if not history.has_forgotten:
        return verdict
    return verdict._replace(text=f"In the last minute, {verdict.text[0].lower()}{verdict.text[1:]}")


def _is_trained(recording: Recording) -> bool:
    """False for a controller that somebody wrote. Recordings of early releases name no policy."""
    name = recording.policy
    return not name or kind_of(name) not in (Kind.CODE, Kind.CLASSICAL, Kind.EXTERNAL)


def _check_after(fault: Ending, steps: NextSteps) -> str:
    """The doctor knows nothing of a controller, nor of an arm that only needs centring."""
    kind = fault.fault
    return "" if kind and (kind.leaves_rig_sound or kind.asks_for_centring) else steps.check


def _push_text(failed: list[Trajectory], motion: Motion) -> str:
    """In words, if these episodes failed only because something knocked the pendulum over."""
    pushes = [pushes_over(each.samples, motion) for each in failed]
    if not (pushes and all(pushes)):
        return ""
    down_s = max(each for episode in pushes for each in episode)
    if math.isinf(down_s):
        return "The pendulum has just been pushed over."
    return f"The pendulum was pushed over, and came back up within {down_s:.1f} s."


def _reversed(steps: NextSteps) -> Verdict:
    return Verdict(
        Code.REVERSED_WIRING,
        "The pendulum answers the arm the wrong way round, so either the motor or the encoder is "
        "reversed. One key in the rig file mends that.",
        steps.check and f"{steps.check} --move",
    )


def _fault_text(fault: Ending) -> str:
    return f"A fault turned the motor off: {fault.reason.rstrip('.')}."


_UNKNOWN_CONTROLLER = "The log does not say what controlled it, so no cause is given."
_TELL_IT = "Describe the rig in a rig file, so that the controller can allow for it."
# What happened, and its likely cause: for a trained policy, and if it differs for a written one.
_SYMPTOMS = {
    Code.NEVER_SWUNG_UP: (
        "The pendulum never came to stand upright",
        "The policy may need more training on this rig, or the motor may be {motor}.",
        "Check the controller's gains and its swing-up, and that the motor is not {motor}.",
    ),
    Code.SPINNING: (
        "The pendulum spun round instead of stopping at the top",
        "The policy gives it more energy than this rig needs.",
        "The controller gives it too much energy, or cannot catch it: check its gains.",
    ),
    Code.FELL: (
        "The pendulum stood upright and then fell",
        "The policy has too little margin on this rig.",
        "Check the controller's gains for balancing.",
    ),
    Code.SHAKING: (
        "The pendulum stayed upright, but shook too fast to count as balanced",
        "That comes of delay, or of a loose or noisy sensor.",
        "That comes of gains that are too high, of delay, or of a loose or noisy sensor.",
    ),
    Code.ARM_AT_LIMIT: (
        "The arm drifted to its limit",
        "The policy is holding the pendulum off true upright: the base may be tilted, or the "
        "sensor's zero may be off.",
        "Check the controller's gains on the arm, the base's tilt and the sensor's zero.",
    ),
    Code.TOO_SHORT: (
        "There was too little time to tell",
        f"Success means balancing through the last {FINAL_WINDOW_S:g} s, so run for longer.",
        "",
    ),
}


def _outcome(episode: Trajectory, stats: EpisodeStats, near_limit_rad: float) -> Code:
    time_s, arm, pendulum, *_ = episode.samples
    if stats.ends_balanced:
        return Code.BALANCED
    upright, has_stood = is_upright(episode.samples.theta), stats.longest_upright_s >= STREAK_S / 2
    # It has been upright for the last third of a second, which a passing swing is not.
    last_down_s = np.maximum.accumulate(np.where(upright, time_s[0], time_s))
    is_standing = time_s - last_down_s > STREAK_S / 3
    if stats.hard_stop or (has_stood and (np.abs(arm[is_standing]) > near_limit_rad).any()):
        return Code.ARM_AT_LIMIT
    if stats.falls or stats.was_dropped:
        return Code.FELL
    turned = np.unwrap(pendulum)[time_s >= time_s[-1] - FINAL_WINDOW_S]
    if np.ptp(turned) / (2 * math.pi) > _SPINNING_TURNS_PER_S * FINAL_WINDOW_S:
        return Code.SPINNING
    if stats.duration_s < FINAL_WINDOW_S - 0.1:
        return Code.TOO_SHORT
    if stats.held and time_s[-1] - last_down_s[-1] > FINAL_WINDOW_S + STREAK_S / 2:
        return Code.SHAKING
    has_come_up = math.isfinite(stats.time_to_upright_s)
    is_early = last_down_s[-1] - time_s[0] < FINAL_WINDOW_S
    if is_standing[-1] and stats.recovery_time_s is None and (has_come_up or is_early):
        return Code.TOO_SHORT
    return Code.FELL if has_come_up else Code.NEVER_SWUNG_UP


def _success_text(recording: Recording, episodes: int) -> str:
    scores = recording.scores()
    count = f", in all {episodes} episodes" if episodes > 1 else ""
    # Unless each episode was seen from its start, the time to upright is only a part of it.
    if all(abs(each.samples.theta[0]) > _HANGING_RAD for each in recording.episodes):
        when = f" in {scores.time_to_upright_s:.1f} s" if scores.time_to_upright_s else ""
        text = f"The pendulum came upright{when} and stayed balanced{count}."
    else:
        text = f"The pendulum stayed balanced{count}."
    if scores.held_rate > scores.success_rate:
        text += " It trembled a little, which `success_rate` counts against it."
    return text


def _lateness(recording: Recording, faults: list[Ending]) -> str:
    """In words, if the computer did not keep the control loop's pace."""
    if busy := [each for each in faults if each.fault is Fault.LATE_TICKS]:
        return _fault_text(busy[0])
    if not recording.contract:
        return ""
    late = np.mean(recording.ticks_s() * recording.contract.control_freq_hz > 1.5)
    # A tick with no latency went unanswered. A controller that has died answers no later tick.
    answered = [np.isfinite(each.latency_s) for each in recording.episodes]
    unanswered = np.concatenate([~np.trim_zeros(each, "b") for each in answered])
    share = max(late, unanswered.sum() / max(len(unanswered), 10))
    if share <= _BUSY_SHARE:
        return ""
    return f"The computer did not keep up: {share:.0%} of the ticks or their actions came late."


def _unlike(motion: Motion, made_for: Envelope | None, rig: RigParams) -> str:
    if not made_for:
        return ""
    slowest, fastest, least, most, _ = made_for
    swing, start = motion.swing_freq_rad_s, "This rig is unlike those that the policy was made for"
    if swing < slowest / _SWING_MARGIN or swing > fastest * _SWING_MARGIN:
        return (
            f"{start}: its pendulum is {'longer' if swing < slowest else 'shorter'}, and swings "
            f"at {swing:.1f} rad/s rather than {slowest:.1f} to {fastest:.1f}."
        )
    if motion.coupling < least / _COUPLING_MARGIN or motion.coupling > most * _COUPLING_MARGIN:
        scale = "motor's steps" if rig.has_stepper else "encoder's counts"
        return (
            f"{start}: its arm moves the pendulum {2 * motion.coupling / (least + most):.1f} times "
            f"as strongly, so the arm's length or the {scale} per turn differ."
        )
    return ""


def _delay(recording: Recording) -> str:
    longest_s = (recording.made_for or Envelope.of_rigs(RigParams.parse({}))).longest_delay_s
    contract = known_contract(recording, None)
    if contract and contract.action_mode == "voltage":  # The quick fit needs accelerations.
        return ""
    known = [e for e in recording.episodes if contract or np.isfinite(e.accel_rad_s2).any()]
    known = [each.rows(slice(_MOST_ROWS)) for each in known]
    commands = [
        commands_of(each, contract or Contract.parse({}), recording.rig)[0] for each in known
    ]
    delay_s = fit_delay([each.samples for each in known], commands)
    if delay_s > longest_s + _DELAY_MARGIN_S:
        return (
            f"There is too much delay: the arm follows each command after {delay_s * 1e3:.0f} ms, "
            f"and the policy expects {longest_s * 1e3:.0f} ms at most."
        )
    return ""


def _command(*words: str) -> str:
    return as_typed(["furuta", *words])


def _out(stem: str, suffix: str = "") -> list[str]:
    return ["--out", str(free_name(stem, suffix))]
