"""The graph fails closed: whatever the middleware makes of its settings, no socket is open."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import furuta_ros
from furuta_ros.errors import UserError
from furuta_ros.graph.network import dds_environment
from furuta_ros.resources import share_dir

FURUTA = (sys.executable, "-P", "-m", "furuta_ros.cli")


@pytest.fixture
def inside(isolated):
    """What runs a command on a machine of its own, where an open socket can do no harm."""
    setup = "ip link set lo up && ip link add name near type veth peer name far"
    setup += " && ip address add 192.0.2.1/24 dev near && ip link set near up && ip link set far up"
    pid = isolated("unshare", "--map-root-user", "--net", setup=setup)
    return ("nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials")


@pytest.mark.parametrize("middleware", ["rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"])
def test_every_node_s_sockets_are_on_loopback(middleware, inside, start, tmp_path, monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", middleware)
    try:
        dds_environment(network=False)
    except UserError as error:
        pytest.skip(str(error))
    words = ("episodes:=9999", "duration:=0.5", f"record:={tmp_path}/bag", "web:=true")
    graph = start(*inside, *FURUTA, "launch", "sim", *words)
    graph.wait_for_output("episode 1 ")
    graph.wait_for_output("The page is at")
    lines = subprocess.check_output([*inside, "ss", "-Htuanp"], text=True).splitlines()
    for line in lines:
        assert line.split()[4].rpartition(":")[0] in ("127.0.0.1", "0.0.0.0%lo"), line
    assert len(graph.nodes()) == 5
    assert all(f"pid={pid}," in "".join(lines) for pid in graph.nodes().values())
    assert graph.interrupt() == 0 and "XMLPARSER" not in graph.output


def test_with_a_broken_profile_the_graph_refuses_to_start(inside, start, tmp_path, monkeypatch):
    shutil.copytree(Path(furuta_ros.__file__).parent, tmp_path / "furuta_ros")
    for name in ("config", "policies"):
        shutil.copytree(share_dir() / name, tmp_path / name)
    shutil.copy(share_dir() / "package.xml", tmp_path)
    for profile in (tmp_path / "config").glob("loopback*.xml"):
        profile.write_text(profile.read_text().replace("useBuiltinTransports", "misspelt"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    graph = start(*inside, *FURUTA, "launch", "sim", "duration:=1")
    assert graph.wait() == 2
    assert "listens on 0.0.0.0:" in graph.output and "episode" not in graph.output


def test_a_controller_s_own_open_socket_counts_too(inside, start, tmp_path):
    (tmp_path / "open.py").write_text(
        "import socket\n"
        "class Open:\n"
        "    def __init__(self): self.server = socket.create_server(('', 0))\n"
        "    def __call__(self, observations): return observations[:, :1] * 0\n"
    )
    graph = start(*inside, *FURUTA, "launch", "sim", f"policy:={tmp_path}/open.py:Open")
    assert graph.wait() == 2 and "[policy] Error: this node listens on" in graph.output


def test_a_middleware_that_is_absent_gets_one_message(launch, run_node, monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_absent_cpp")
    for process in (launch("sim"), run_node("policy")):
        assert process.wait() == 2
        (line,) = process.output.splitlines()
        assert "rmw_absent_cpp, which is not installed" in line


def test_another_middleware_needs_the_opt_in(tmp_path, monkeypatch):
    (tmp_path / "librmw_zenoh_cpp.so").touch()  # Only looked for, never loaded.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_zenoh_cpp")
    with pytest.raises(UserError, match="only Fast DDS and Cyclone DDS"):
        dds_environment(network=False)
    assert "RMW_IMPLEMENTATION" not in dds_environment(network=True)


@pytest.mark.parametrize("name", ["loopback", "network"])
def test_the_two_versions_of_a_profile_differ_only_in_a_name(name):
    old, new = ((share_dir() / f"config/{name}{end}.xml").read_text() for end in ("", "_fastdds3"))
    assert new == old.replace("heartbeatPeriod", "heartbeat_period").replace("DDS 2", "DDS 3")
