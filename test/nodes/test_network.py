"""Two machines, as two network namespaces that the test makes and joins with a virtual cable."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.policy import saved

LAUNCH = (sys.executable, "-P", "-m", "furuta_ros.cli", "launch")
OUTSIDER = (sys.executable, Path(__file__).with_name("outsider.py"))
RIG_ADDRESS, DESK_ADDRESS = "192.0.2.1", "192.0.2.2"


def inside(pid):
    return ("nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials")


def run_in(pid, command):
    return subprocess.check_output([*inside(pid), *command.split()], text=True)


@pytest.fixture
def machines(isolated):
    """The processes that hold the rig's namespace and the desk's."""
    rig = isolated("unshare", "--map-root-user", "--net", setup="ip link set lo up")
    desk = isolated(*inside(rig), "unshare", "--net", setup="ip link set lo up")
    run_in(rig, f"ip link add name cable type veth peer name cable netns {desk}")
    for pid, address in ((rig, RIG_ADDRESS), (desk, DESK_ADDRESS)):
        run_in(pid, f"ip address add {address}/24 dev cable")
        run_in(pid, "ip link set cable up")
    # Linux may take a second to show the link, and DDS ignores one that is down when a node starts.
    deadline = time.monotonic() + 30
    while not all("state UP" in run_in(pid, "ip link") for pid in (rig, desk)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return rig, desk


@pytest.mark.long
def test_without_the_opt_in_another_machine_neither_sees_nor_commands_the_rig(
    machines, start, monkeypatch
):
    rig, desk = machines

    def try_from_the_desk(patience_s):
        outsider = start(*inside(desk), *OUTSIDER, patience_s)
        assert outsider.wait() == 0
        return json.loads(outsider.output.splitlines()[-1])

    # Both ends are set to find each other, as they may be in a user's shell.
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("ROS_STATIC_PEERS", f"{RIG_ADDRESS};{DESK_ADDRESS}")
    closed = start(*inside(rig), *LAUNCH, "sim", "episodes:=9999", "duration:=0.5")
    closed.wait_for_output("episode 1 ")
    assert try_from_the_desk(4) == {"nodes": ["outsider"], "stopped": False}
    sockets = run_in(rig, "ss -Htuan").splitlines()
    assert {line.split()[4].rpartition(":")[0] for line in sockets} == {"127.0.0.1"}
    assert closed.interrupt() == 0 and "rig/stop" not in closed.output

    opened = start(*inside(rig), *LAUNCH, "sim", "episodes:=9999", "duration:=0.5", "network:=true")
    opened.wait_for_output("episode 1 ")
    assert try_from_the_desk(60)["stopped"]
    opened.wait_for_output("stopped by rig/stop")


@pytest.mark.realtime
@pytest.mark.long
def test_control_goes_on_and_learning_resumes_when_the_link_is_cut(machines, start, tmp_path):
    rig, desk = machines
    out = tmp_path / "run"
    learner = start(*inside(desk), *LAUNCH, "learner", "network:=true", f"out:={out}")
    learner.wait_for_output("Learning in")
    graph = start(*inside(rig), *LAUNCH, "sim", "network:=true", "episodes:=1000", "duration:=2")

    def episodes(process, pattern=""):
        return [
            int(number) for number in re.findall(rf"\] episode (\d+) {pattern}", process.output)
        ]

    def let_episodes_pass(count):
        graph.wait_for_output(f"episode {episodes(graph)[-1] + count} ")
        return episodes(graph)[-1]

    learner.wait_for_output("] episode ")
    graph.wait_for_output("] episode ")
    # First the link stalls, as Wi-Fi does: it takes datagrams, and sends none. Then it goes down.
    run_in(rig, "tc qdisc add dev cable root tbf rate 8bit burst 2000 limit 50mb")
    first = let_episodes_pass(1)
    let_episodes_pass(3)
    run_in(desk, "ip link set cable down")
    run_in(rig, "tc qdisc delete dev cable root")
    last = let_episodes_pass(1)
    heard, kept = episodes(learner), len(list((out / "replay").iterdir()))
    run_in(desk, "ip link set cable up")

    whole = episodes(graph, r"\([\d.]+ s\): no success, upright [1-9]")
    assert heard[-1] <= first and len([n for n in whole if first <= n <= last]) >= 3
    deadline = time.monotonic() + 60
    while episodes(learner)[-1] <= last:
        assert time.monotonic() < deadline
        let_episodes_pass(1)
    assert graph.interrupt() == learner.interrupt() == 0
    assert len(list(FineTuningRun(out).read_episodes(saved.read_contract(out)))) > kept
