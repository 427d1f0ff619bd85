"""The library's sketches on `furuta emulate`, under the whole graph and in real time."""

import os
import signal
import sys
import time

import numpy as np
import pytest

pytestmark = [pytest.mark.realtime, pytest.mark.long]
SKETCHES = ["dc_motor", "stepper", "qube_qflex"]


@pytest.fixture(params=SKETCHES)
def uno(request, start, tmp_path):
    """The emulated rig's port, and its log."""
    link, log = tmp_path / "uno", tmp_path / "true.csv"
    words = "emulate", "--sketch", request.param, "--link", link, "--log", log
    start(sys.executable, "-Pm", "furuta_ros.cli", *words).wait_for_file(link)
    return link, log


def true_states(log):
    return np.loadtxt(log.read_text().splitlines()[1:-1], delimiter=",", ndmin=2)


def test_it_balances_with_no_rig_file(uno, launch, unless_busy):
    process = launch("real", port=uno[0], duration=10)
    with unless_busy():
        assert process.wait() == 0 and "stayed balanced" in process.output, process.output
    _, arm, pendulum, _ = true_states(uno[1]).T
    assert np.sum(np.cos(pendulum) < -0.97) > 4000 and abs(arm[-1]) < 0.05


def test_the_motor_is_off_within_200_ms_of_a_killed_driver(uno, launch, unless_busy):
    process = launch("real", port=uno[0])
    with unless_busy():
        process.wait_for_output("Zeroed the rig")
        while abs(float(uno[1].read_bytes()[-200:].split(b"\n")[-2].split(b",")[2])) < 1:
            assert "Motor off" not in process.output
            time.sleep(0.05)
    os.kill(process.nodes()["hardware_driver"], signal.SIGKILL)
    start_ms = uno[1].read_bytes().count(b"\n")
    process.wait()
    time.sleep(1)
    is_on = true_states(uno[1])[start_ms - 10 :, 3]
    print(f"off after {(off_ms := is_on.sum() - 10):.0f} ms")
    assert len(is_on) > 400 and 0 < off_ms <= 200
