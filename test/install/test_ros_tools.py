"""ROS's own `ros2` command on the installed package, wherever both are on the path.

What colcon does is in test_colcon.py, which needs no `ros2`.
"""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from furuta_ros.recordings.reading import read_recording
from furuta_ros.resources import bundled_policy

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="ROS's `ros2` is not installed")
SIM = ("ros2", "launch", "furuta_ros", "sim.launch.py")


@pytest.fixture(autouse=True)
def on_this_machine(domain, monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.chdir(tmp_path)


def ros2(*words):
    done = subprocess.run(["ros2", *words], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def running_nodes(launched):
    """Each node's process id, once all are up."""
    launched.wait_for_output("process started")
    ros2("topic", "echo", "--once", "--no-daemon", "/action", "furuta_ros/msg/Action")
    return launched.nodes()


def have_ended(pids):
    def has_ended(pid):
        try:
            return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return True

    deadline = time.monotonic() + 30
    while not all(map(has_ended, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return all(map(has_ended, pids))


def test_arguments_arrive_as_they_were_typed(start):
    shutil.copytree(bundled_policy(), "ma règle: #1")
    arguments = ("policy:=ma règle: #1", "record:=008", "duration:=1", "lockstep:=true")
    launched = start(*SIM, *arguments, "namespace:=left", "--launch-prefix", "nice")
    assert launched.wait() == 0
    assert read_recording(Path("008"), "left").timing()["samples"] == 51


@pytest.mark.realtime
def test_plain_tools_see_the_graph_and_ctrl_c_is_clean(start):
    launched = start(*SIM)
    nodes = running_nodes(launched)
    assert set(nodes) == {"sim_twin", "observation_builder", "policy"}
    asked = ("--no-daemon", "--spin-time", "5", "/policy", "control_freq_hz")
    assert "50.0" in ros2("param", "get", *asked)
    assert launched.interrupt() == 0
    assert "Traceback" not in launched.output and launched.output.count("finished cleanly") == 3
    assert have_ended(nodes.values())


@pytest.mark.parametrize("victim", ["policy", "ros2"])
def test_a_killed_process_takes_the_graph_down(start, victim):
    launched = start(*SIM, "lockstep:=true")
    nodes = running_nodes(launched)
    os.kill(nodes.get(victim, launched.popen.pid), signal.SIGKILL)
    assert launched.wait() != 0
    assert have_ended(nodes.values())


@pytest.mark.realtime
def test_a_gain_is_given_at_launch_and_set_while_it_runs(start, examples):
    running_nodes(start(*SIM, f"policy:={examples}/pid.py:Pid", "gains.kp:=3"))
    gain = ("--no-daemon", "--spin-time", "3", "/policy", "gains.kp")
    assert "3.0" in ros2("param", "get", *gain)
    assert "successful" in ros2("param", "set", *gain, "4")
    refused = subprocess.run(["ros2", "param", "set", *gain, "21"], capture_output=True, text=True)
    assert "Min: 0.0, Max: 20.0" in refused.stdout + refused.stderr
    assert "4.0" in ros2("param", "get", *gain)


def test_a_mistyped_argument_starts_nothing(start):
    launched = start(*SIM, "durration:=3")
    assert launched.wait() != 0
    assert launched.output.count("did you mean 'duration'?") == 1
    assert "process started" not in launched.output and "Traceback" not in launched.output


def test_an_including_file_keeps_its_own_arguments(start, tmp_path):
    (tmp_path / "sim.launch.py").write_text(
        "from launch import LaunchDescription\n"
        "from launch.actions import IncludeLaunchDescription\n"
        "from furuta_ros.resources import share_dir\n"
        "def generate_launch_description():\n"
        "    ours = str(share_dir() / 'launch' / 'sim.launch.py')\n"
        "    return LaunchDescription([IncludeLaunchDescription(ours)])\n"
    )
    launched = start("ros2", "launch", "sim.launch.py", "camera:=on", "duration:=0.2")
    assert launched.wait() == 0
    assert "episode 1" in launched.output


def test_ros2_run_gives_the_command():
    assert "Usage: furuta eval" in ros2("run", "furuta_ros", "furuta", "eval", "--help")


@pytest.mark.realtime
@pytest.mark.parametrize("presses", [1, 2])
def test_one_ctrl_c_parks_the_real_rig_and_two_stop_it(start, tmp_path, presses):
    command = ("ros2", "run", "furuta_ros", "furuta", "emulate")
    emulator = start(*command, "--link", "nano", "--log", "true.csv")
    emulator.wait_for_output("is on")
    launched = start("ros2", "launch", "furuta_ros", "real.launch.py", "port:=nano")
    # The first transition comes once the first move is over.
    ros2("topic", "echo", "--once", "--no-daemon", "/transition", "furuta_ros/msg/Transition")
    os.killpg(launched.popen.pid, signal.SIGINT)
    launched.wait_for_output("Parking")
    if presses == 2:
        time.sleep(0.2)
        os.killpg(launched.popen.pid, signal.SIGINT)
    assert launched.wait() == 0 and "Traceback" not in launched.output
    assert ("centre it by hand" in launched.output) == (presses == 2)
    time.sleep(0.5)
    assert emulator.interrupt() == 0
    _, arm_rad, _, enabled = (tmp_path / "true.csv").read_text().split()[-1].split(",")
    assert enabled == "0" and (presses == 2 or abs(float(arm_rad)) < 0.01)


def test_show_args_gives_the_real_defaults():
    shown = ros2(*SIM[1:], "--show-args")
    assert "(default: '')" not in shown
    for default in ("hold", "8080", "false", "adaptive, or robust for learning"):
        assert f"(default: '{default}')" in shown


def test_a_parameter_file_reaches_every_node(start):
    Path("params.yaml").write_text(
        "/**:\n  ros__parameters: {policy: classical, seed: 7, camera_fps: 30, gains: {pump: 4}}"
    )
    launched = start(*SIM, "params_file:=params.yaml", "seed:=8")
    running_nodes(launched)
    for node in ("/policy", "/sim_twin"):
        dumped = ros2("param", "dump", "--no-daemon", "--spin-time", "3", node)
        assert "policy: classical" in dumped and "seed: 8" in dumped
        Path(f"{node[1:]}.yaml").write_text(dumped)
    assert "pump: 4.0" in Path("policy.yaml").read_text()
    assert launched.interrupt() == 0
    assert start(*SIM, "params_file:=policy.yaml", "duration:=0.2").wait() == 0


def test_another_robot_s_joints_change_nothing_and_tf_is_there_for_a_late_viewer(start):
    pytest.importorskip("tf2_msgs")
    launched = start(*SIM)
    running_nodes(launched)
    other = "{name: [wheel], position: [1.0]}"
    ros2("topic", "pub", "--once", "/joint_states", "sensor_msgs/msg/JointState", other)
    echo = ("topic", "echo", "--once", "--no-daemon", "--full-length")
    assert "child_frame_id: pendulum" in ros2(*echo, "/tf", "tf2_msgs/msg/TFMessage")
    latched = ("--qos-durability", "transient_local", "--qos-reliability", "reliable")
    assert "base_link" in ros2(*echo, *latched, "/robot_description", "std_msgs/msg/String")
    assert launched.interrupt() == 0 and "Ignoring" not in launched.output


def test_a_learner_that_could_not_save_fails_the_launch(start):
    words = ("learn:=true", "learner:=model-free", "out:=run", "episodes:=1", "duration:=3")
    launched = start(*SIM, *words)
    launched.wait_for_output("Learning in")
    Path("run/replay").touch()  # A file, where the episodes' folder should go.
    assert launched.wait() == 1 and "sac_learner has failed" in launched.output
