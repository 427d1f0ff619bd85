"""One writer to a folder, a run that can be resumed from its first moment, and no leftovers."""

import shutil
import signal
import sys
from pathlib import Path

import pytest

from furuta_ros.errors import UserError
from furuta_ros.learning.training.task import TrainingTask
from furuta_ros.signals import handling, stop_signals
from furuta_ros.storage import creating, holding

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
    with creating(Path("new/er"), "job"), pytest.raises(UserError, match="another learner"):
        holding(Path("new/er")).__enter__()
    assert not Path("new").exists()
    with creating(Path("new"), "job"):
        Path("new/file").touch()
    assert [path.name for path in Path("new").iterdir()] == ["file"]


def test_only_the_same_job_takes_a_folder_that_is_unfinished():
    with pytest.raises(KeyboardInterrupt), creating(Path("new"), "job"):
        Path("new/file").touch()
        raise KeyboardInterrupt
    with pytest.raises(UserError, match="already exists"):
        creating(Path("new"), "other job").__enter__()
    with creating(Path("new"), "job"):
        pass
    with pytest.raises(UserError, match="already exists"):
        creating(Path("new"), "job").__enter__()


@pytest.mark.parametrize("name", ["training_run", "tuning-v1", "policy"])
def test_a_lock_that_was_left_behind_gives_no_folder_to_the_learner(refusal, name):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / name, "mine")
    Path("mine/.lock").touch()
    assert "no run of the learner" in refusal("launch", "sim", "learn:=true", "out:=mine")


def test_a_run_that_is_killed_at_once_goes_on_as_the_message_says(
    start, call, refusal, printed, examples, monkeypatch
):
    monkeypatch.setattr(TrainingTask, "final_episodes", 2)
    term = ("--reward-term", f"{examples}/reward_term.py:gentle")
    first = start(*FURUTA, "train", "--out", "first try", *term)
    first.wait_for_output("Using the default rig")
    assert "another learner" in refusal("train", "--out", "first try")
    first.popen.send_signal(signal.SIGKILL)
    first.wait()
    assert "no run of the learner" in refusal("launch", "sim", "learn:=true", "out:=first try")
    words = printed(refusal("train", "--out", "first try", "--seed", 1))
    assert words == ["train", "--resume", "first try", *term]
    status, out, _ = call(*words, "--steps", 1)
    assert status == 0 and "Trained in" in out
    assert printed(out.partition("Trained in")[0]) == words
    assert "already exists" in refusal("train", "--out", "first try", *term)


def test_a_csv_file_that_was_deleted_is_written_again_but_other_notes_are_kept(call, refusal):
    assert call("export", "bag", "--out", "run.csv")[0] == 0
    Path("run.csv").unlink()
    assert call("export", "bag", "--out", "run.csv")[0] == 0
    Path("mine.csv.json").write_text("{}")
    assert "mine.csv.json already exists" in refusal("export", "bag", "--out", "mine.csv")


def test_nohup_still_outlasts_the_terminal():
    with handling(signal.SIGHUP, by=signal.SIG_IGN):
        assert stop_signals() == [signal.SIGINT, signal.SIGTERM]


def test_a_launch_that_cannot_start_leaves_no_bag(launch):
    graph = launch("real", port="no-such-port", record="bags/first", duration=3)
    assert graph.wait() == 2 and "does not exist" in graph.output
    assert not Path("bags").exists()
