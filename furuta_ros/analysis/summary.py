"""All that a report says of a recording, as the keys of `report.json`."""

from typing import Any

from furuta_ros.analysis.tracking import tracking
from furuta_ros.analysis.verdict import Verdict
from furuta_ros.recordings.recording import Recording


def summary(recording: Recording, verdict: Verdict) -> dict[str, Any]:
    """The policy, the scores, the timing, the verdict, each episode and each fault."""
    if not recording.was_driven:  # Then nothing was tried, so nothing has failed.
        return verdict.figures() | (recording.timing() if recording.episodes else {})
    faults = [
        {"time_s": round(e.time_s, 3), "code": e.fault and e.fault.code, "reason": e.reason}
        for e in recording.faults
    ]
    figures = recording.scores()._asdict() | recording.timing() | verdict.figures()
    figures |= {"policy": recording.policy or None, "each_episode": episode_rows(recording)}
    followed = tracking(recording.episodes)
    return figures | {"faults": faults} | (followed._asdict() if followed else {})


def episode_rows(recording: Recording) -> list[dict[str, Any]]:
    """Each episode's start, length and outcome. `ended` is empty unless something cut it short."""
    starts_s = [float(each.samples.time_s[0]) for each in recording.episodes]
    spans = zip(starts_s, [*starts_s[1:], float("inf")], recording.episode_stats(), strict=True)
    return [
        {
            "start_s": round(start_s, 3),
            "duration_s": round(stats.duration_s, 3),
            "success": stats.success,
            "upright_fraction": stats.upright / stats.samples,
            "ended": _ending(recording, start_s, min(next_s, start_s + stats.duration_s + 1)),
        }
        for start_s, next_s, stats in spans
    ]


def _ending(recording: Recording, start_s: float, end_s: float) -> str:
    return next((each.kind for each in recording.endings if start_s < each.time_s <= end_s), "")
