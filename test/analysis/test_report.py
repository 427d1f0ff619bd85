import json
import subprocess
import sys
import zipfile

import imageio_ffmpeg
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from furuta_ros.errors import UserError
from furuta_ros.recordings.layout import Layout
from furuta_ros.recordings.reading import read_recording


def write_log(path, **changes):
    """Two seconds of a small swing. A change of None leaves an array out."""
    time_s = np.arange(100) * 0.02
    arrays = {"time_us": np.arange(100) * 20_000 + 400_000, "action": 0 * time_s}
    arrays |= {"motor_pos_rad": 0 * time_s, "motor_vel_rad_s": 0 * time_s}
    arrays |= {"pendulum_pos_rad": 0.3 * np.cos(12.5 * time_s)}
    arrays |= {"pendulum_vel_rad_s": -3.75 * np.sin(12.5 * time_s)}
    np.savez(path, **{k: v for k, v in (arrays | changes).items() if v is not None})
    return path


@pytest.mark.parametrize(
    ("name", "upright", "balanced", "time_s"),
    [("balances", 0.985, 0.924, 0.88), ("partial", 0.441, 0.177, 12.25), ("swings", 0, 0, None)],
)
def test_scores_of_the_real_logs(rig_data, name, upright, balanced, time_s):
    scores = read_recording(rig_data / f"{name}.npz").scores()
    assert scores.upright_fraction == pytest.approx(upright, abs=5e-4)
    assert scores.balanced_fraction == pytest.approx(balanced, abs=5e-4)
    assert scores.time_to_upright_s == pytest.approx(time_s, abs=5e-3)


@given(st.integers(0, 2**32 - 1) | st.integers(2**32 - 10**6, 2**32 - 1), st.sampled_from("ui"))
def test_the_boards_clock_may_wrap(tmp_path_factory, start_us, kind):
    ticks_us = np.random.default_rng(0).integers(2_000, 49_000, 100)
    time_us = ((start_us + np.cumsum(ticks_us)) % 2**32).astype(f"{kind}8")
    log = write_log(tmp_path_factory.getbasetemp() / "wrap.npz", time_us=time_us)
    np.testing.assert_allclose(
        read_recording(log, layout=Layout(pendulum_zero="hanging")).ticks_s(), ticks_us[1:] / 1e6
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"time_us": None}, "no array time_us"),
        ({"action": np.zeros(7)}, "action has 7 rows"),
        ({"action": np.array([{}] * 100)}, "not a whole .npz"),
        ({"action": np.array(["a"] * 100)}, "plain numbers"),
        ({"time_us": np.arange(100, 0, -1)}, "backwards at row 1"),
        ({"time_us": np.ones(100)}, "never advances"),
        ({"action": np.zeros(1_100_000)}, "over 1,000,000 samples"),
    ],
)
def test_bad_logs(tmp_path, changes, words):
    with pytest.raises(UserError, match=words):
        read_recording(write_log(tmp_path / "log.npz", **changes))


def test_empty_cut_and_lying_logs(tmp_path):
    path = write_log(tmp_path / "log.npz")
    for content in (path.read_bytes()[:-500], b""):
        path.write_bytes(content)
        with pytest.raises(UserError, match="not a whole"):
            read_recording(path)
    with zipfile.ZipFile(path, "w") as archive, archive.open("time_us.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(UserError, match="not a whole"):
        read_recording(path)


def test_the_command_without_ros_torch_or_a_display(tmp_path, monkeypatch):
    for name in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    script = """import sys; sys.modules |= dict.fromkeys(["torch", "rclpy", "furuta_ros.msg"])
from furuta_ros.cli.main import main; main()"""
    log, out = write_log(tmp_path / r"essai é $\x$.npz"), tmp_path / "mon rapport"
    (tmp_path / "rig.yaml").write_text("delay_s: 0.01")
    command = [sys.executable, "-c", script, "report", log, "--out", out, "--json"]
    command += ["--rig", tmp_path / "rig.yaml", "--video", tmp_path / "run.GIF"]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert figures == json.loads((out / "report.json").read_text())
    assert (figures["upright_fraction"], figures["tick_median_ms"]) == (0, 20)
    assert figures["pendulum_prediction_error_rad"] < 0.02
    assert all(Image.open(out / f"{name}.png").width > 1000 for name in ("report", "prediction"))
    assert Image.open(tmp_path / "run.GIF").n_frames == 50

    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 2
    assert again.stderr.count("\n") == 1
    assert "already exists" in again.stderr


def test_an_mp4_lasts_as_long_as_the_run(furuta, tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    log = write_log(tmp_path / "log.npz", time_us=np.arange(100) * 5000)
    assert (
        furuta("report", log, "--pendulum-zero=hanging", "--video", tmp_path / "run.mp4").returncode
        == 0
    )
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "run.mp4")[0] == 13
