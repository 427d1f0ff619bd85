"""`furuta report`."""

import ctypes.util
import json
import os
from dataclasses import replace
from pathlib import Path

import click

from furuta_ros.analysis.identification.commands import with_contract
from furuta_ros.analysis.summary import summary
from furuta_ros.analysis.verdict import NextSteps, judge
from furuta_ros.api.recordings import contract_of
from furuta_ros.cli.command import argument, option, without_none
from furuta_ros.cli.options import PrintsJson, PrintsScores
from furuta_ros.cli.recording_options import ReadsRecordings
from furuta_ros.cli.score_table import print_report
from furuta_ros.errors import UserError
from furuta_ros.policy.rig_choice import choose_rig
from furuta_ros.resources import has_screen
from furuta_ros.sim.envelope import Envelope
from furuta_ros.storage import require_vacant, write_together


class Report(PrintsJson, PrintsScores, ReadsRecordings):
    """Say how a recorded run went, and why.

    RECORDING is a rosbag2 (its folder or one of its files), a CSV file or an .npz log.

    \b
    Example:
      furuta report bags/first --out reports/first --video first.gif
    """

    recording: Path = argument()
    out: Path | None = option("DIR")
    """Write report.png and report.json here."""
    video: Path | None = option("FILE")
    """Render the run as a .gif or an .mp4."""
    rig: Path | None = option("FILE")
    """Compare with this rig's twin."""
    policy: Path | None = option("DIR")
    """The policy that ran, if the bag lacks its contract."""

    def run(self) -> None:
        out, video, policy = self.out, self.video, self.policy
        if video and video.suffix.lower() not in (".gif", ".mp4"):
            raise UserError(f"--video is {video}, but it must end in .gif or .mp4")
        if video and not has_screen() and ctypes.util.find_library("OSMesa"):
            os.environ.setdefault("MUJOCO_GL", "osmesa")  # MuJoCo reads it when it is imported.
        rig, source, _ = chosen_rig = choose_rig(self.rig, policy)
        names = ["report.png", *(["prediction.png"] if source else []), "report.json"]
        paths = [*([out / name for name in names] if out else []), *([video] if video else [])]
        if paths:
            require_vacant(*paths)
        run, fit, prediction, lines = self.read(self.recording), "", None, []
        run = replace(run, named_rig=rig if source else None)
        if policy:
            made_for = Envelope.of_policy(policy, rig)
            run = replace(run, made_for=made_for, contract=run.contract or contract_of(policy))
        flags = without_none(self.layout | {"policy": policy})
        words = [w for k, v in flags.items() for w in (f"--{k.replace('_', '-')}", str(v))]
        verdict = judge(run, NextSteps.for_recording(str(self.recording), *words))
        figures, contents = summary(run, verdict), []
        if source:
            from furuta_ros.analysis.identification.prediction import compare_with_twin

            prediction, flaw = compare_with_twin(with_contract(run, contract_of(policy)), rig)
            figures |= prediction.errors() | {"twin_fits": not flaw}
            fit = f"The twin does not fit: {flaw}." if flaw else "The twin fits."
            lines = [f" The twin: {prediction.summary()}\n {fit}"]
        if source or video:
            click.echo(chosen_rig, err=True)
        if out:
            from furuta_ros.analysis.plots.run import plot_prediction, plot_run

            contents.append(plot_run(run, prediction, verdict.text))
            contents += [plot_prediction(prediction, f"{run.name}\n{fit}")] if prediction else []
            contents.append((json.dumps(figures, indent=2) + "\n").encode())
        if video:
            from furuta_ros.analysis.plots.video import render_video

            contents.append(render_video(run, rig, video.suffix.lower()))
        write_together(dict(zip(paths, contents, strict=True)))
        if self.as_json:
            click.echo(json.dumps(figures))
        else:
            print_report(run, verdict, False, [*lines, *(f"Wrote {path}" for path in paths)])
