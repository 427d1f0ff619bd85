"""The page, as a user meets it in a real browser."""

import os
import re
import shutil
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter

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

    browser.set_slider("pump", 4)
    probe.wait_until(lambda: parameter(probe, "policy", "gains.pump") == 4)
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
    browser.set_slider("Centre of mass (mm)", 120)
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


PLOTS = "Object.values(__viserTestpoints.uplots).map(each => each.chart)"


def parameter(probe, node, name):
    return (
        probe.request(GetParameters, f"{node}/get_parameters", names=[name]).values[0].double_value
    )


@pytest.mark.long
def test_boxes_and_sliders_say_what_is_set_and_stay_where_they_are(browser, launch, probe):
    graph = launch("sim", web=True, web_port=0, policy="classical", domain_randomization=False)
    page = browser.open(graph, width=1100)
    browser.wait_for_state("Balancing")
    (box := browser.box("pump")).wait_for()
    box.scroll_into_view_if_needed()
    top, before = box.bounding_box()["y"], parameter(probe, "policy", "gains.pump")
    box.select_text()
    box.press_sequentially("0.7", delay=300)
    assert parameter(probe, "policy", "gains.pump") == before
    box.blur()
    probe.wait_until(lambda: parameter(probe, "policy", "gains.pump") == 0.7)
    for value in (3.0, before):
        changed = [Parameter("gains.pump", value=value).to_parameter_msg()]
        probe.request(SetParameters, "policy/set_parameters", parameters=changed)
    expect(box).to_have_value(f"{before:g}", timeout=30_000)
    browser.press("Stop")
    page.get_by_text("Press Start to go on").wait_for()
    browser.press("Reset")
    page.get_by_text("The rig is stopped.").wait_for()
    assert box.bounding_box()["y"] == top
    page.wait_for_function(f"{PLOTS}.every(plot => plot.axes[0]._values?.includes('-4'))")


@pytest.mark.long
def test_an_ended_run_is_saved_and_a_tab_without_focus_shows_the_next(browser, launch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    graph = launch("sim", web=True, web_port=port, policy="classical")
    page = browser.open(graph)
    browser.wait_for_state("Balancing")
    page.evaluate("document.hasFocus = () => false")
    assert graph.interrupt() == 0
    browser.wait_for_state("the graph has ended")
    with page.expect_download() as download:
        browser.press("Save")
    download.value.save_as(tmp_path / "saved.csv")
    saved = load_recording(tmp_path / "saved.csv")
    assert saved.policy == "classical" and abs(saved.episodes[0].samples.theta[0]) > 3
    launch("sim", web=True, web_port=port)
    page.get_by_text("What the policy has worked out").wait_for()


@pytest.mark.long
def test_a_practising_learner_and_a_dead_one_are_named(browser, launch, tmp_path):
    keys = {"learn": True, "out": tmp_path / "run", "duration": 3, "episodes": 50}
    graph = launch("sim", web=True, web_port=0, **keys)
    page = browser.open(graph, width=1100)
    page.set_default_timeout(240_000)
    browser.wait_for_state("Motor on")
    browser.wait_for_state("The learner is practising")
    page.get_by_text("Time upright (%), by episode").wait_for()
    os.kill(graph.nodes()["sac_learner"], signal.SIGKILL)
    points = f"{PLOTS}.find(plot => plot.root.textContent.includes('by episode')).data[0].length"
    page.get_by_text("The learner has ended").wait_for()
    before = page.evaluate(points)
    for _ in range(2):
        browser.wait_for_state("Balancing")
        browser.wait_for_state("Swinging up")
    assert page.evaluate(points) == before


@pytest.mark.long
def test_a_replay_shows_a_gap_as_one_and_follows_a_click_while_it_plays(browser, start, tmp_path):
    times_s = np.append(np.arange(0, 2, 0.02), np.arange(40, 60, 0.02))
    table = np.column_stack((times_s, 0 * times_s, np.pi + 0 * times_s, 1 + (times_s > 9)))
    header = "time_s,arm_rad,pendulum_rad,episode"
    np.savetxt(log := tmp_path / "log.csv", table, delimiter=",", header=header, comments="")
    words = "--pendulum-zero", "hanging", "--web-port", 0, "--no-browser"
    page = browser.open(start(*FURUTA, "view", log, *words), width=1100)
    browser.wait_for_state("playing.*Nothing was recorded here")
    assert not page.locator("canvas[data-engine]").is_visible()
    (track := page.locator(".mantine-Slider-track")).click(
        position={"x": 0.8 * track.bounding_box()["width"], "y": 1}
    )
    browser.wait_for_state(r"paused at 4\d\.\d s of 60.0 s$")
    expect(browser.box("Time (s)")).to_have_value(re.compile(r"^4\d"), timeout=30_000)


@pytest.mark.long
def test_a_rig_that_was_unplugged_goes_on_by_the_page_s_own_advice(
    browser, start, launch, tmp_path, unless_busy
):
    def plug_in():
        board = start(*FURUTA, "emulate", "--link", tmp_path / "nano")
        board.wait_for_file(tmp_path / "nano")
        return board

    board, graph = plug_in(), launch("real", port=tmp_path / "nano", web=True, web_port=0)
    page = browser.open(graph)
    with unless_busy():
        browser.wait_for_state("Balancing")
    board.interrupt()
    page.get_by_text("Port lost").wait_for()
    page.get_by_text("press Is centred").wait_for()
    plug_in()
    browser.press("Is centred")
    with unless_busy():
        browser.wait_for_state("Balancing")
    os.killpg(graph.popen.pid, signal.SIGINT)
    browser.wait_for_state("Parking the arm. Motor on.")
    browser.wait_for_state("the graph has ended")
