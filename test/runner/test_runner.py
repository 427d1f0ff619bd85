"""The rig node's logic, on the twin."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from furuta_ros.contract import Fault, RigFault
from furuta_ros.contract.frame import SOFT_LIMIT_RAD, is_balanced, theta_of
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.episode_tracker import EpisodeTracker
from furuta_ros.runner.runner import Runner
from furuta_ros.sim.twin_rig import TwinRig

PERIOD_S = 0.02


class FragileTwin(TwinRig):
    """The twin, on a cable that can be pulled."""

    is_unplugged = False

    @property
    def is_on(self):
        return bool(self.twin.motor.speed_cap[0])

    def sample(self):
        self._need_cable()
        return super().sample()

    def accelerate(self, accel_rad_s2):
        self._need_cable()
        assert self.is_on and math.isfinite(accel_rad_s2)
        super().accelerate(accel_rad_s2)

    def _need_cable(self):
        if self.is_unplugged:
            raise RigFault(Fault.NO_ANSWER)


def make(seed=0, **values):
    setup = resolve_arguments({"policy": "classical", **values})
    rig = FragileTwin(setup.contract, setup.rig, np.random.default_rng(seed))
    return Runner(rig, setup.contract, setup.rig, setup.plan), rig, setup


def running(**values):
    loop, rig, _ = make(**values)
    assert loop.tick(PERIOD_S).state is RigState.READY and not rig.is_on
    loop.answer(0.0)
    assert rig.is_on
    return loop, rig


def test_three_badly_late_ticks_in_a_row_end_the_episode():
    loop, rig = running(episodes=2)
    for periods in (3, 3, 1, 3, 3):
        assert not loop.tick(periods * PERIOD_S).ended
        loop.answer(0.0)
    assert loop.tick(3 * PERIOD_S).ended == "fault"
    assert not rig.is_on and "3 ticks in a row were badly late" in loop.reason
    following = loop.tick(PERIOD_S)
    assert (following.state, following.episode) == (RigState.READY, 2)


def test_the_motor_is_off_a_tenth_of_a_second_after_the_last_action():
    loop, rig = running()
    ticks = [loop.tick(PERIOD_S) for _ in range(6)]
    assert [tick.answered for tick in ticks] == [True] + [False] * 5
    assert [tick.ended for tick in ticks] == [""] * 5 + ["fault"]
    assert loop.state is RigState.FAULT and "stale action" in loop.reason and not rig.is_on


def test_a_hard_stop_ends_the_episode_even_with_the_damped_reset():
    loop, rig = running(episodes=2, reset="damped")
    rig.place(np.array([math.radians(137), 0, 0, 0]))
    assert loop.tick(PERIOD_S).ended == "hard stop" and not rig.is_on


def test_the_first_cause_of_a_fault_is_kept():
    loop, rig = running()
    rig.is_unplugged = True
    assert loop.tick(PERIOD_S).ended == "fault"
    loop.fail(RigFault(Fault.SECOND_RIG))
    loop.stop("a third")
    assert (loop.state, loop.fault.fault, rig.is_on) == (RigState.FAULT, Fault.NO_ANSWER, False)


EVENTS = ["answer"] * 12 + ["silence", "late", "nan", "stop", "restart", "unplug", "plug"]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(EVENTS), min_size=20, max_size=80), st.booleans())
def test_whatever_happens_a_held_rig_is_off_and_each_episode_ends_once(events, damped):
    loop, rig, _ = make(episodes=99, duration=0.1, reset="damped" if damped else "settle")
    ends, is_held = [], False
    for event in events:
        tick = loop.tick(PERIOD_S * (5 if event == "late" else 1))
        ends += [tick.episode] if tick.ended else []
        if tick.ended not in ("", "time"):
            assert not rig.is_on
        if event == "stop":
            loop.stop("asked to")
        elif event == "restart":
            loop.restart()
        elif event in ("plug", "unplug"):
            rig.is_unplugged = event == "unplug"
        elif event != "silence" and loop.awaits_answer:
            loop.answer(math.nan if event == "nan" else 7.0)
            assert event != "nan" or loop.state is RigState.FAULT
        is_held = event != "restart" and (
            is_held or loop.state in (RigState.STOPPED, RigState.FAULT)
        )
        assert rig.is_on == loop.engaged
        assert not (rig.is_on and (is_held or not (damped or loop.state is RigState.RUNNING)))
    assert ends == list(range(1, len(ends) + 1))
    assert loop.episode - len(ends) in (1, 2)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("rate_hz", [50, 100])
def test_the_damped_reset_takes_at_most_3_s_from_upright(seed, rate_hz):
    loop, rig, setup = make(seed, episodes=2, duration=1, reset="damped", control_freq_hz=rate_hz)
    loop.tick(1 / rate_hz)
    rig.place(np.array([0.1 * (seed - 4), math.pi, 0, 0]))
    tick = loop.tick(1 / rate_hz)
    tracker = EpisodeTracker(setup.contract, tick)
    while not tick.ended:
        action = float(setup.policy(tracker.observation)[0, 0])
        loop.answer(action)
        tick = loop.tick(1 / rate_hz)
        tracker.advance(tick)
    assert is_balanced(theta_of(rig.state[1]), rig.state[3])
    ended_s = tick.sample.time_s[0]
    while tick.state is not RigState.READY:
        tick = loop.tick(1 / rate_hz)
        assert rig.is_on and abs(rig.state[0]) < SOFT_LIMIT_RAD + 0.02
    print(f"reset in {tick.sample.time_s[0] - ended_s:.2f} s")
    assert tick.sample.time_s[0] - ended_s <= 3
    arm, pendulum, _, speed = rig.state
    assert abs(arm) < 0.15 and abs(math.remainder(pendulum, math.tau)) < 0.1 and abs(speed) < 1


def test_a_damped_reset_that_no_policy_answers_ends_with_the_motor_off():
    loop, rig = running(episodes=2, duration=0.1, reset="damped")
    while not loop.tick(PERIOD_S).ended:
        loop.answer(0.0)
    assert rig.is_on
    for _ in range(round(10 / PERIOD_S)):
        loop.tick(PERIOD_S)
    assert not rig.is_on and "timed out" in loop.reason
