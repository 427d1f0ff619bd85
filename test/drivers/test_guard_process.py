"""The guard of a board with no watchdog, in real time. The 0.3 s are in the stand-in's time."""

import os
import signal
import sys
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from furuta_ros.drivers.guard import Guard
from furuta_ros.drivers.lowlevel.stopping import stop_unattended
from furuta_ros.drivers.lowlevel.wire import BAUD
from furuta_ros.drivers.port import SerialPort
from furuta_ros.emulator.realtime import Terminal, serve

pytestmark = pytest.mark.realtime
VICTIMS = [
    ("run", "driver"),
    ("run", "guard"),
    *(("launch", each) for each in ("driver", "guard", "group")),
]
CASES = [(*victim, number) for victim in VICTIMS for number in (signal.SIGKILL, signal.SIGSTOP)]
QUICK = [("run", "driver", signal.SIGKILL), ("run", "guard", signal.SIGSTOP)]


@pytest.fixture
def board(make_setup, tmp_path):
    """The stand-in for LowLevelServer, on the port `.link`."""
    setup = make_setup("may")
    setup.link = tmp_path / "nano"
    terminal = Terminal(setup.link)
    arguments = (setup.electronics, setup.bench, terminal, 600, None, None)
    (thread := threading.Thread(target=serve, args=arguments)).start()
    yield setup
    while thread.is_alive():
        setup.bench.time_ms = 10**9  # Past its duration.
        thread.join(0.1)
    terminal.close()


@pytest.mark.parametrize(
    ("way", "victim", "number"),
    [case if case in QUICK else pytest.param(*case, marks=pytest.mark.long) for case in CASES],
)
def test_the_motor_is_off_within_300_ms(board, start, unless_busy, way, victim, number):
    words = (
        ("run", "--port", board.link) if way == "run" else ("launch", "real", f"port:={board.link}")
    )
    process, bench = start(sys.executable, "-Pm", "furuta_ros.cli", *words), board.bench
    with unless_busy():
        while abs(bench.state[1]) < 1:
            assert process.popen.poll() is None and "Motor off" not in process.output
            time.sleep(0.005)
        assert bench.enabled
    (guard,) = (pid for pid in process.descendants() if os.getsid(pid) == pid)
    driver = process.popen.pid if way == "run" else process.nodes()["hardware_driver"]
    pid = {"driver": driver, "guard": guard, "group": -process.popen.pid}[victim]
    os.kill(pid, number)
    start_ms = bench.time_ms
    while bench.enabled and bench.time_ms < start_ms + 1000:
        time.sleep(0.002)
    print(f"off after {(off_ms := bench.time_ms - start_ms)} ms")
    if number == signal.SIGSTOP:
        os.kill(pid, signal.SIGCONT)
    assert off_ms <= 300 and not board.has_hit
    if victim == "guard" or number == signal.SIGSTOP:
        process.wait_for_output("guard lost" if victim == "guard" else "command timeout")
        assert not bench.enabled


def test_an_old_answer_of_the_guard_does_not_fault_the_next_episode(board):
    stop = partial(stop_unattended, 0, 0, 5, 150)
    with (
        closing(SerialPort(str(board.link))),
        closing(Guard(partial(SerialPort, str(board.link), BAUD), stop)) as guard,
    ):
        guard.report(stop, 0.01)
        while 5 not in board.electronics.commands:  # The guard switches the motor off.
            time.sleep(0.01)
        for patience_s in (10, None, 10):
            guard.report(stop, patience_s)
        time.sleep(0.5)
        assert guard.check() is None
