"""`furuta report`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from furuta_ros import api
from furuta_ros.analysis.recordings.recording import Recording
from furuta_ros.api.recordings import contract_of
from furuta_ros.cli.options import PATH, json_option, policy_option, recording_options
from furuta_ros.cli.score_table import print_scores
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.policy.choice import choose_rig
from furuta_ros.storage import require_vacant, write_atomically

if TYPE_CHECKING:
    from furuta_ros.analysis.identification.prediction import Prediction


@click.command("report")
@click.argument("recording", type=PATH)
@click.option("--out", type=PATH, metavar="DIR", help="Write report.png and report.json here.")
@click.option("--video", type=PATH, metavar="FILE", help="Render the run as a .gif or an .mp4.")
@click.option("--rig", type=PATH, metavar="FILE", help="Compare with this rig's twin.")
@policy_option
@recording_options
@json_option
def command(
    recording: Path,
    out: Path | None,
    video: Path | None,
    rig: Path | None,
    policy: Path | None,
    as_json: bool = False,
    **layout: Any,
) -> None:
    """Scores, timing and plots of a recorded run.

    RECORDING is a rosbag2 (its folder or one of its files), a CSV file or an .npz log.

    \b
    Example:
      furuta report bags/first --out reports/first --video first.gif
    """
    if video and video.suffix.lower() not in (".gif", ".mp4"):
        raise UserError(f"--video is {video}, but it must end in .gif or .mp4")
    chosen_rig = choose_rig(rig, policy)
    predicts = bool(chosen_rig.source)
    if policy and not predicts:
        raise UserError("--policy serves the twin's prediction, so it needs --rig")
    names = ["report.png", "report.json", *(["prediction.png"] if predicts else [])]
    paths = [*([out / name for name in names] if out else []), *([video] if video else [])]
    for path in paths:
        require_vacant(path)
    params, run = chosen_rig.params, api.load_recording(recording, **layout)
    scores, timing = run.scores(), run.timing()
    prediction = _predict(run, params, policy) if predicts else None
    figures = scores._asdict() | timing | (prediction.errors() if prediction else {})

    if predicts or video:
        click.echo(chosen_rig, err=True)
    if video:
        from furuta_ros.analysis.plots.video import render_video

        write_atomically(video, render_video(run, params, video.suffix.lower()))
    if out:
        _write_plots(out, run, prediction)
        write_atomically(out / "report.json", (json.dumps(figures, indent=2) + "\n").encode())
    if as_json:
        click.echo(json.dumps(figures))
        return
    print_scores({run.name: scores})
    click.echo(_timing_text(timing))
    if prediction:
        click.echo(f" The twin: {prediction.summary()}")
    for path in paths:
        click.echo(f"Wrote {path}")


def _predict(recording: Recording, rig: RigParams, policy: Path | None) -> "Prediction":
    from furuta_ros.analysis.identification.commands import with_contract
    from furuta_ros.analysis.identification.prediction import predict
    from furuta_ros.analysis.identification.windows import Timeline

    runs = [with_contract(recording, contract_of(policy))]
    return predict(runs, Timeline(runs), rig)


def _write_plots(out: Path, recording: Recording, prediction: "Prediction | None") -> None:
    from furuta_ros.analysis.plots.run import plot_prediction, plot_run

    overlay = (prediction.time_s, prediction.predicted) if prediction else None
    write_atomically(out / "report.png", plot_run(recording, overlay))
    if prediction:
        write_atomically(out / "prediction.png", plot_prediction(prediction, recording.name))


def _timing_text(timing: dict[str, float | None]) -> str:
    count, duration_s, rate_hz = (timing[key] for key in ("samples", "duration_s", "rate_hz"))
    lines = ["", f" {count} samples over {duration_s:.1f} s, at {rate_hz:.1f} Hz"]
    if timing["missed_ticks"] is not None:
        lines[-1] += f"; missed ticks: {timing['missed_ticks']}"
    for name in ("tick", "latency"):
        if timing[f"{name}_median_ms"] is not None:
            keys = ("min", "median", "p99", "max", "std")
            cells = (f"{key} {timing[f'{name}_{key}_ms']:6.2f}" for key in keys)
            lines.append(f" {name + ' (ms)':13} {'  '.join(cells)}")
    return "\n".join(lines)
