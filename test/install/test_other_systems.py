"""What macOS and Windows lack, taken away here. No test runs on those systems themselves."""

import os
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
import serial

from furuta_ros import resources
from furuta_ros.drivers import port

WITHOUT_POSIX = """
import sys, serial.tools.list_ports, gymnasium, mujoco, zoneinfo
sys.modules.update(dict.fromkeys(["termios", "tty", "fcntl", "resource", "rclpy"]))
sys.platform = "win32"
import furuta_ros.drivers.port
sys.platform = "linux"
import furuta_ros.envs.real, furuta_ros.envs.twin, furuta_ros.learning.training.run
import furuta_ros.recordings.reading, furuta_ros.analysis.identification.calibration
import furuta_ros.analysis.doctor.examination, furuta_ros.cli.tune, furuta_ros.cli.run
from furuta_ros.cli.main import main
main()
"""


def test_only_the_emulator_needs_posix_terminals(tmp_path):
    command = [sys.executable, "-P", "-c", WITHOUT_POSIX, "emulate", "--link", tmp_path / "nano"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "needs Python's termios module" in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("platform", "lack"), [("win32", AttributeError), ("darwin", NotImplementedError)]
)
def test_the_port_opens_and_reads(monkeypatch, platform, lack):
    def no_latency_setting(*_):
        raise lack

    monkeypatch.setattr(serial.Serial, "set_low_latency_mode", no_latency_setting)
    monkeypatch.setattr(port, "sys", SimpleNamespace(platform=platform))
    board, host = os.openpty()
    with closing(port.SerialPort(os.ttyname(host))) as opened:
        assert opened.read(0.002) == b""
        os.write(board, b"hello")
        assert opened.read(10) == b"hello"
    os.close(board)
    os.close(host)


def test_a_command_is_quoted_for_the_system_s_shell(monkeypatch):
    words = ["furuta", "demo", r"runs\a", "my run"]
    assert resources.as_typed(words) == r"furuta demo 'runs\a' 'my run'"
    monkeypatch.setattr(resources, "sys", SimpleNamespace(platform="win32"))
    assert resources.as_typed(words) == r'furuta demo runs\a "my run"'
