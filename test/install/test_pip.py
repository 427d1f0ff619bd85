"""A wheel built from the sdist, in a new environment outside the checkout."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from furuta_ros import resources

CHECKOUT = Path(__file__).resolve().parents[2]
NO_ROS = {"platform_machine": "aarch64"}
SERIAL_ENV = """
import gymnasium, sys
with gymnasium.make("furuta_ros.envs:FurutaReal-v0", port=sys.argv[1], reset_settle_s=0) as env:
    print(env.observation_space.contains(env.reset()[0]))
"""


@pytest.fixture
def install(new_venv, copy_source, tmp_path, monkeypatch):
    """Builds in `builder`, and gives a new environment with the wheel and what it declares."""

    def run(builder, **platform):
        source = copy_source(tmp_path / "source")
        # Where another platform is played, this one's build requirements must be absent.
        flags = ["--no-isolation", *(["--skip-dependency-check"] if platform else [])]
        builder.run("python", "-m", "build", *flags, "--outdir", tmp_path, source)
        installed = new_venv()
        installed.install_wheel(*tmp_path.glob("*.whl"), **platform)
        return installed

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return run


def train_briefly(installed, start, out):
    """A plain install trains, though it has no torch."""
    assert "No module named 'torch'" in installed.run("python", "-c", "import torch", status=1)
    training = start(*installed.activated("furuta", "train", "--out", out))
    training.wait_for_output("Using the", timeout=600)
    assert training.interrupt() == 130


def test_the_wheel_trains_and_launches(install, ros_builder, start, tmp_path):
    installed = install(ros_builder)
    run, bag = tmp_path / "entraînement n° 1", tmp_path / "données d'été"
    train_briefly(installed, start, run)
    arguments = (f"policy:={run}", f"record:={bag}", "lockstep:=true", "duration:=0.2")
    installed.run("furuta", "launch", "sim", *arguments)
    assert json.loads(installed.run("furuta", "report", bag, "--json"))["samples"] == 11
    assert "The emulated rig is on" in installed.run(
        "furuta", "emulate", "--link", tmp_path / "nano", "--duration", "0.1"
    )
    for name in ("lib/furuta_ros/sim_twin", "share/furuta_ros/launch/sim.launch.py"):
        assert (installed.prefix / name).is_file()


def test_without_ros_all_but_the_graph_works(install, new_venv, start, tmp_path):
    builder = new_venv()
    builder.borrow(["build", "setuptools"])
    installed = install(builder, **NO_ROS)
    assert next(tmp_path.glob("*.whl")).name.endswith("py3-none-any.whl")
    assert "No module named 'rclpy'" in installed.run("python", "-c", "import rclpy", status=1)

    (line,) = installed.run("furuta", "launch", "sim", status=2).splitlines()
    assert "needs ROS 2" in line and "colcon" in line

    train_briefly(installed, start, tmp_path / "run")
    bundled = installed.prefix / "share/furuta_ros/policies/robust"
    scores = installed.run("furuta", "eval", bundled, "--episodes", "2", "--no-randomize", "--json")
    assert json.loads(scores.splitlines()[-1])["success_rate"] == 1
    bag = tmp_path / "source/test/fixtures/bag"
    assert json.loads(installed.run("furuta", "report", bag, "--json"))["rate_hz"] > 0

    emulator = start(*installed.activated("furuta", "emulate", "--link", tmp_path / "nano"))
    emulator.wait_for_output("The emulated rig is on")
    assert installed.run("python", "-c", SERIAL_ENV, tmp_path / "nano").endswith("True\n")


@pytest.mark.long
@pytest.mark.parametrize(
    "system",
    [
        "x86_64-manylinux_2_39",
        "aarch64-manylinux_2_36",
        "x86_64-apple-darwin",
        "aarch64-apple-darwin",
        "x86_64-pc-windows-msvc",
    ],
)
def test_a_plain_install_resolves_to_wheels_and_no_cuda(system, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]
    files = settings["dynamic"]["dependencies"]["file"]
    wishes = f"--python-platform {system} --only-binary :all: --no-binary empy"  # Plain Python.
    command = [sys.executable, "-m", "uv", "pip", "compile", *files, *wishes.split()]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "\ntorch==" not in done.stdout and "nvidia" not in done.stdout


@pytest.mark.parametrize(
    ("numpy", "advice"),
    [("1.26.4", "pip install onnx onnxruntime 'numpy<2'"), ("2.1.0", "install onnx onnxruntime")],
)
def test_the_advice_suits_the_machine(monkeypatch, numpy, advice):
    monkeypatch.setattr(resources, "metadata", SimpleNamespace(version=lambda _: numpy))
    assert resources.how_to_install("onnx").endswith(advice)
