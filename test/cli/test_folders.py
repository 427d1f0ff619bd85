"""One writer to a folder, a run that can be resumed from its first moment, and no leftovers."""

import signal
import sys
from pathlib import Path

import pytest

from furuta_ros.errors import UserError
from furuta_ros.storage import holding

FURUTA = [sys.executable, "-m", "furuta_ros.cli"]


@pytest.mark.parametrize(
    "line",
    [
        "train --out busy",
        "train --out busy --seeds 0-1",
        "train --out busy --task cartpole",
        "train --resume run",
        "train --resume run --out busy",
        "distill policy --out busy",
        "tune --out busy --yes",
        "launch sim learn:=true out:=busy",
    ],
)
def test_a_folder_that_is_being_written_is_refused(refusal, line):
    with holding(Path("busy")), holding(Path("run" if "--out" not in line else "other")):
        assert "another learner is using" in refusal(*line.split())


def test_a_folder_is_held_once_and_goes_if_nothing_was_written():
    with holding(Path("new/er"), "advice"), pytest.raises(UserError, match="another learner"):
        holding(Path("new/er")).__enter__()
    assert not Path("new").exists()
    with holding(Path("new"), "advice"):
        Path("new/file").touch()
    assert [path.name for path in Path("new").iterdir()] == ["file"]


def test_a_run_that_is_killed_at_once_goes_on_as_the_message_says(start, call, refusal, printed):
    first = start(*FURUTA, "train", "--out", "first try")
    first.wait_for_output("Using the default rig")
    assert "another learner" in refusal("train", "--out", "first try")
    first.popen.send_signal(signal.SIGKILL)
    first.wait()
    words = printed(refusal("train", "--out", "first try"))
    assert words == ["train", "--resume", "first try"]
    status, out, _ = call(*words, "--steps", 1)
    assert status == 0 and "Trained in" in out


def test_a_launch_that_cannot_start_leaves_no_bag(launch):
    graph = launch("real", port="no-such-port", record="bags/first", duration=3)
    assert graph.wait() == 2 and "does not exist" in graph.output
    assert not Path("bags").exists()
