"""What the page says of a run, and whether its advice works. The runner's time is the twin's."""

import contextlib
import html
import itertools
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from furuta_ros.analysis.verdict import NextSteps, judge, judge_history
from furuta_ros.api import load_recording
from furuta_ros.contract import Fault, RigFault
from furuta_ros.contract.faults import Recovery
from furuta_ros.dashboard.helper_pages import RunPage
from furuta_ros.dashboard.link import RunLink
from furuta_ros.policy.setup import resolve
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan
from furuta_ros.sim.twin_rig import TwinRig


class Session(RunLink):
    """A twin and its page in one process."""

    def __init__(self, policy="adaptive", is_real=False):
        setup = resolve(policy, keys={"domain_randomization": False})
        self.twin = TwinRig(setup.contract, setup.rig, np.random.default_rng(0))
        if is_real:
            self.twin.is_real, self.twin.begin_reset = True, lambda: self.twin.place(np.zeros(4))
            sample, ticks = self.twin.sample, itertools.count()  # A real rig's clock runs on.
            self.twin.sample = lambda: sample()._replace(time_s=np.array([next(ticks) / 50]))
            self.twin.reopen = lambda: self.twin.place(np.zeros(4)) or self.twin
        plan = RunPlan(is_timed=False, has_page=True)
        self.run = LocalRun(Runner(self.twin, setup.contract, setup.rig, plan))
        self._policy, self.steps = setup.policy, NextSteps.for_setup(setup)
        self.page = RunPage(0, setup, self.steps, {})

    def exchange(self, tick, *news):
        return self.page.exchange([tick], *news)

    def play(self, seconds):
        for _ in range(max(round(50 * seconds), 1)):
            self.follow(self.run, tick := self.run.step(self._policy))
        return tick

    @property
    def words(self):
        self.page._judged_s = -np.inf
        self.page._tell_facts()
        return html.unescape(re.sub("<.*?>", " ", self.page._notes._handle.content))

    def press(self, name):
        """Only a button that is on show."""
        page = self.page
        row, act = {
            "Start": (page._run, page._start),
            "Is centred": (page._centring, page._confirm_centre),
        }[name]
        assert row.visible
        act()

    def saved(self, path):
        path.write_text(self.page.page._csv_file()["text"])
        return load_recording(path)


@pytest.fixture
def session():
    with contextlib.ExitStack() as stack:

        def make(*arguments, **keys):
            made = Session(*arguments, **keys)
            stack.callback(made.page.close, "")
            return made

        yield make


def test_following_the_advice_for_each_fault_brings_the_pendulum_back(session):
    each = session(is_real=True)
    for fault in Fault:
        while not (tick := each.play(0.1)).step or abs(tick.sample.theta[0]) > 0.2:
            assert not each.run.runner.is_held, each.words
        if fault.recovery is Recovery.RELAUNCH:
            continue
        each.run.runner.fail(RigFault(fault))
        while each.play(0.1).state is not RigState.FAULT:
            assert "Parking the arm" in each.page._status().text
        words = each.words
        assert fault.cause in words and "centred:=" not in words
        assert fault.asks_for_centring or fault.cure in words
        each.press(*re.findall("press (Start|Is centred)", words))


@pytest.mark.parametrize("fault", [each for each in Fault if each.recovery is Recovery.RELAUNCH])
def test_no_button_is_advised_where_none_helps(session, fault):
    each = session(is_real=True)
    each.play(0.5)
    each.run.runner.fail(RigFault(fault))
    each.play(0.1)
    assert fault.cure in each.words and "press" not in each.words.lower()


def test_a_doubtful_zero_is_named_before_anything_is_pressed(session):
    each = session(is_real=True)
    each.play(4)
    each.run.runner.stop("stopped on the page")
    each.play(0.1)
    assert "zero is doubtful" in each.words and "press Is centred" in each.words


def test_the_page_and_its_file_agree_as_the_minute_goes_by(session, tmp_path):
    each = session()
    each.play(6)
    each.twin.set_dial("push", 12)
    each.play(6)
    assert "was pushed over, and came back up" in each.words and "train" not in each.words
    each.run.runner.stop("")
    each.play(1)
    each.run.runner.restart()
    for seconds, code in ((40, "fell"), (9, "balanced")):
        each.play(seconds)
        verdict = judge(each.saved(tmp_path / "saved.csv"))
        assert verdict.code == code and verdict.text[1:] in each.words


def test_a_minute_with_the_motor_off_is_no_failure(session, tmp_path, furuta):
    each = session()
    each.run.runner.stop("")
    each.play(2)
    each.saved(tmp_path / "off.csv")
    said = furuta("report", tmp_path / "off.csv", "--json").stdout
    assert '"verdict": "motor_off"' in said and "success" not in said


@pytest.mark.parametrize(
    ("policy", "dial", "value", "words"),
    [
        ("classical", "gains.pump", 0, "controller's gains"),
        ("adaptive", "sim.delay_s", 0.1, "too much delay"),
    ],
)
def test_the_advice_fits_the_policy_and_the_cause(session, policy, dial, value, words):
    each = session(policy)
    each.play(20 if policy == "adaptive" else 0)
    (each.twin if dial.startswith("sim") else each._policy).set_dial(dial, value)
    each.play(10)
    assert words in each.words and "more training" not in each.words
    assert policy == "adaptive" or "furuta" not in each.words


def test_a_crashed_controller_is_not_sent_to_the_doctor(session):
    each = session()
    each.play(1)
    each.run.tick()
    each.run.runner.answer(np.nan)
    each.play(0.1)
    verdict = judge_history(each.run.history, NextSteps("furuta doctor", "furuta tune"))
    assert "mend the controller" in verdict.text and not verdict.next_command


@pytest.mark.parametrize("name", ["classical", f"{Path(__file__).parents[2]}/examples/lqr.py:Lqr"])
def test_a_setup_reaches_the_page_s_process_whatever_its_policy(name):
    assert (setup := resolve(name)).policy.dials
    assert pickle.loads(pickle.dumps(setup)).model_dump() == setup.model_dump()
