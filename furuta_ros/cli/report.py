"""`furuta report`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from furuta_ros import api
from furuta_ros.analysis.summary import summary
from furuta_ros.analysis.verdict import NextSteps, Verdict, judge
from furuta_ros.api.recordings import contract_of
from furuta_ros.cli.options import PATH, json_option, policy_option, recording_options
from furuta_ros.cli.score_table import print_scores
from furuta_ros.cli.terms import SCORES, Explained
from furuta_ros.contract import RigParams
from furuta_ros.contract.scores import window_caveat
from furuta_ros.errors import UserError
from furuta_ros.policy.choice import choose_rig
from furuta_ros.recordings.recording import Recording
from furuta_ros.sim.envelope import Envelope
from furuta_ros.storage import require_vacant, write_together

if TYPE_CHECKING:
    from furuta_ros.analysis.identification.prediction import Prediction

_MOST_LINES = 20


@click.command("report", cls=Explained, tables={"Scores": SCORES})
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
    as_json: bool,
    **layout: Any,
) -> None:
    """Say how a recorded run went, and why.

    RECORDING is a rosbag2 (its folder or one of its files), a CSV file or an .npz log.

    \b
    Example:
      furuta report bags/first --out reports/first --video first.gif
    """
    if video and video.suffix.lower() not in (".gif", ".mp4"):
        raise UserError(f"--video is {video}, but it must end in .gif or .mp4")
    chosen_rig = choose_rig(rig, policy)
    predicts = bool(chosen_rig.source)
    names = ["report.png", *(["prediction.png"] if predicts else []), "report.json"]
    paths = [*([out / name for name in names] if out else []), *([video] if video else [])]
    if paths:
        require_vacant(*paths)
    params, run = chosen_rig.params, api.load_recording(recording, **layout)
    if policy:
        made_for = Envelope.of_policy(policy, params)
        run = replace(run, made_for=made_for, contract=run.contract or contract_of(policy))
    verdict = judge(
        run, NextSteps.for_recording(str(recording), *_flags(layout | {"policy": policy}))
    )
    figures, prediction, fit = summary(run, verdict), None, ""
    if predicts:
        prediction, flaw = _predict(run, params, policy)
        figures |= prediction.errors() | {"twin_fits": not flaw}
        fit = f"The twin does not fit: {flaw}." if flaw else "The twin fits."

    if predicts or video:
        click.echo(chosen_rig, err=True)
    contents = []
    if out:
        contents += _plots(run, verdict, prediction, fit)
        contents.append((json.dumps(figures, indent=2) + "\n").encode())
    if video:
        from furuta_ros.analysis.plots.video import render_video

        contents.append(render_video(run, params, video.suffix.lower()))
    write_together(dict(zip(paths, contents, strict=True)))
    if as_json:
        click.echo(json.dumps(figures))
        return
    print_scores({run.name: run.scores()})
    if caveat := window_caveat(max(each["duration_s"] for each in figures["each_episode"])):
        click.echo(f" Note: {caveat}.")
    click.echo(_timing_text(run.timing()))
    for line in _episode_lines(figures):
        click.echo(line)
    if prediction:
        click.echo(f" The twin: {prediction.summary()}\n {fit}")
    for path in paths:
        click.echo(f"Wrote {path}")
    click.echo(f"\nVerdict: {verdict}")


def _flags(layout: dict[str, Any]) -> Iterator[str]:
    """The options that say how to read the recording, as they were typed."""
    for name, value in layout.items():
        if value:
            yield f"--{name.replace('_', '-')}"
            yield ",".join(map("=".join, value.items())) if isinstance(value, dict) else str(value)


def _predict(recording: Recording, rig: RigParams, policy: Path | None) -> tuple["Prediction", str]:
    from furuta_ros.analysis.identification.commands import with_contract
    from furuta_ros.analysis.identification.prediction import misfit, predict
    from furuta_ros.analysis.identification.windows import Timeline

    runs = [with_contract(recording, contract_of(policy))]
    prediction = predict(runs, Timeline(runs), rig)
    return prediction, misfit(prediction, recording, rig)


def _plots(
    recording: Recording, verdict: Verdict, prediction: "Prediction | None", fit: str
) -> list[bytes]:
    """The plot of the run, and that of any prediction, as PNG files."""
    from furuta_ros.analysis.plots.run import plot_prediction, plot_run

    overlay = (prediction.time_s, prediction.predicted) if prediction else None
    plots = [plot_run(recording, overlay, verdict.text)]
    if prediction:
        plots.append(plot_prediction(prediction, f"{recording.name}\n{fit}"))
    return plots


def _episode_lines(figures: dict[str, Any]) -> Iterator[str]:
    episodes, faults = figures["each_episode"], figures["faults"]
    if len(episodes) > 1 or faults:
        yield ""
        for number, each in enumerate(episodes[:_MOST_LINES], 1):
            outcome = "success" if each["success"] else "no success"
            yield (
                f" episode {number} at {each['start_s']:.1f} s, {each['duration_s']:.1f} s long: "
                f"{outcome}, upright {each['upright_fraction']:.0%}"
            ) + f" ({each['ended']})" * bool(each["ended"])
    for fault in faults[:_MOST_LINES]:
        yield f" fault at {fault['time_s']:.1f} s: {fault['reason']}"
    if max(len(episodes), len(faults)) > _MOST_LINES:
        yield f" These are the first {_MOST_LINES}; --json lists them all."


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
