"""The page, as a user meets it in a real browser."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from rcl_interfaces.srv import GetParameters

from furuta_ros.api import load_recording
from furuta_ros.nodes import topics

FURUTA = (sys.executable, "-P", "-m", "furuta_ros.cli")
MARKUP = "<img src=x onerror=alert(1)> **{1+1}**"
# The browser runs only while the cores are idle, so it needs the machine to itself.
pytestmark = pytest.mark.realtime


def test_the_twin_goes_up_is_pushed_over_recovers_and_takes_new_values(
    browser, launch, probe, tmp_path
):
    graph = launch("sim", web=True, web_port=0, policy="classical", domain_randomization=False)
    page = browser.open(graph)
    browser.wait_for_state("Balancing. Motor on.")
    browser.press("Right")
    browser.wait_for_state("Swinging up")
    browser.wait_for_state("Balancing")
    page.get_by_text("Missed ticks").wait_for()
    (episode,) = load_recording(browser.save_csv(tmp_path / "saved.csv")).episodes
    assert (
        np.diff(episode.samples.pendulum_vel).min() < -8 and np.isfinite(episode.actions[:-1]).all()
    )

    def value(node, name):
        return (
            probe.request(GetParameters, f"{node}/get_parameters", names=[name])
            .values[0]
            .double_value
        )

    browser.set_slider("pump", 4)
    probe.wait_until(lambda: value("policy", "gains.pump") == 4)
    browser.set_slider("Delay (ms)", 90)
    probe.diagnosis("sim_twin", lambda values: values["delay_s"] == "0.09")
    browser.wait_for_state("Swinging up|Fault")
    assert all(url.startswith((browser.address, "data:", "blob:")) for url in browser.requests)
    assert not page.locator(".tabler-icon-share").count()

    statuses, dashboard = probe.listen(topics.STATUS), graph.nodes()["dashboard"]
    os.kill(dashboard, signal.SIGSTOP)
    browser.wait_for_state("Not live: the link has dropped")
    probe.wait_until(lambda: len(statuses) > 50)
    os.kill(dashboard, signal.SIGCONT)
    browser.wait_for_state("Motor")
    assert graph.interrupt() == 0 and "Traceback" not in graph.output
    browser.wait_for_state("the graph has ended")


@pytest.mark.long
def test_a_controller_s_error_stays_text(browser, launch, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os\n"
        "class Mine:\n"
        "    def __call__(self, observations):\n"
        f"        if os.path.exists({str(tmp_path / 'fail')!r}): raise ValueError({MARKUP!r})\n"
        "        return observations[:, :1] * 0\n"
    )
    graph = launch("sim", web=True, web_port=0, policy=f"{tmp_path}/mine.py:Mine")
    page = browser.open(graph)
    browser.wait_for_state("Motor on")
    (tmp_path / "fail").touch()
    page.get_by_text(MARKUP).wait_for()
    assert graph.wait() == 2 and not page.locator("img[src=x]").count()


@pytest.mark.long
def test_the_demo_adapts_to_a_longer_pendulum_and_stops_and_starts(browser, start):
    demo = start(*FURUTA, "demo", "--web-port", 0, "--no-browser")
    page = browser.open(demo)
    browser.wait_for_state("Balancing")
    browser.press("Stop")
    browser.wait_for_state("Stopped. Motor off.")
    browser.set_slider("Length (mm)", 120)
    browser.press("Start")
    page.get_by_text(re.compile(r"^8\.\d rad/s")).wait_for()
    browser.wait_for_state("Balancing")
    assert demo.interrupt() == 0 and len(demo.output.splitlines()) == 1


@pytest.mark.long
def test_a_recording_plays_pauses_and_seeks(browser, start, tmp_path):
    bag = shutil.copytree(Path(__file__).parents[1] / "fixtures/bag", tmp_path / MARKUP)
    page = browser.open(start(*FURUTA, "view", bag, "--web-port", 0, "--no-browser"))
    page.get_by_text(MARKUP).wait_for()
    browser.press("Pause")
    browser.wait_for_state("paused")
    browser.set_slider("Time (s)", 0.3)
    browser.wait_for_state("paused at 0.3 s")
    saved = load_recording(browser.save_csv(tmp_path / "saved.csv"))
    assert saved.timing()["duration_s"] == pytest.approx(0.3, abs=0.03)
    browser.press("Play")
    browser.wait_for_state(r"paused at (.*) s of \1 s")
