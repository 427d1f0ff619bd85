"""The verdict on runs whose true cause is known, on the twin and on the emulated board."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pytest

from furuta_ros.analysis.verdict import Code, NextSteps, judge_history
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.recordings.history import History
from furuta_ros.recordings.recording import Recording
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.episode_tracker import EpisodeTracker
from furuta_ros.runner.runner import Runner
from furuta_ros.sim.twin_rig import TwinRig

FIRST_SEED = 6000  # No run from here on served in writing the rules.
# With more delay, `drift` oscillates and drops the pendulum long before the arm is at its limit.
STEADY = {"bias_spread_rad": 0, "delay_s": 0.008, "delay_above_s": 0, "delay_below_s": 0}
ARGUMENTS = {"policy": "robust", "duration": 8}


def pump(sample, *_):
    """Adds energy on every swing, and never stops at the top."""
    _, arm, pendulum, arm_speed, speed = (column[0] for column in sample)
    push = -math.copysign(0.7, speed * math.cos(pendulum))
    return push - 0.3 * arm - 0.05 * arm_speed


def drift(bias_rad, sample, time_s, action):
    """Once the pendulum is up, balances it off true upright, wherever the arm goes."""
    push = -450 * (sample.theta + bias_rad) - 32 * sample.pendulum_vel + 14 * sample.motor_vel
    return action if time_s < 2.5 else push[0] / 150


def cause_of(code, rng):
    """The rig's true keys, and a function that spoils each action. None is no answer."""
    side, when_s = rng.choice([-1, 1]), rng.uniform(3.5, 5.5)
    bias_rad = rng.uniform(0.025, 0.04)
    weakness, unanswered = rng.uniform(0.01, 0.04), rng.uniform(0.5, 0.6)
    keys, spoil = {
        Code.BALANCED: ({"pendulum_com_m": rng.uniform(0.047, 0.055)}, None),
        Code.NEVER_SWUNG_UP: ({}, lambda s, t, action: weakness * action - 0.02 * s.motor_vel[0]),
        Code.SPINNING: ({}, pump),
        Code.FELL: ({}, lambda s, t, a: 0.02 - 0.1 * s.motor_vel[0] if 0 < t - when_s < 0.6 else a),
        Code.ARM_AT_LIMIT: (STEADY, partial(drift, side * bias_rad)),
        Code.REVERSED_WIRING: ({rng.choice(["reverse_motor", "reverse_encoder"]): True}, None),
        Code.UNLIKE_RIG: ({"pendulum_com_m": rng.uniform(0.1, 0.14)}, None),
        Code.DELAY: ({"delay_s": rng.uniform(0.06, 0.09)}, None),
        Code.BUSY_COMPUTER: ({}, lambda s, t, a: None if t * 50 % 4 < 4 * unanswered else a),
        Code.FAULT: ({}, lambda s, t, action: action if t < when_s else None),
    }[code]
    return keys, spoil or (lambda sample, time_s, action: action)


def play(graph, loop, tick, spoil):
    """One episode, as the graph runs it. Returns its history."""
    history, tracker = History(Recording.of_setup(graph), 0.02), None
    while True:
        now = tick()
        history.add(now)
        if now.ended or now.state is RigState.FAULT:
            return history
        if now.state is RigState.RUNNING:
            tracker.advance(now)
        elif now.state is RigState.READY:
            tracker = EpisodeTracker(graph.contract, now)
        else:
            continue
        action = float(graph.policy(tracker.observation)[0, 0])
        action = spoil(now.sample, now.step / 50, action) if now.step else action
        if action is not None:
            loop.answer(float(np.clip(action, -1, 1)))


def on_the_twin(code, rng, make_setup):
    graph, (keys, spoil) = resolve_arguments(ARGUMENTS), cause_of(code, rng)
    loop = Runner(
        TwinRig(graph.contract, graph.rig.replace(**keys), rng),
        graph.contract,
        graph.rig,
        graph.plan,
    )
    return play(graph, loop, lambda: loop.tick(0.02), spoil)


def on_the_board(code, rng, make_setup):
    keys, spoil = cause_of(code, rng)
    run = make_setup(**keys).launch(**ARGUMENTS)
    return play(run.graph, run.loop, run.tick, spoil)


BOTH = [Code.BALANCED, Code.NEVER_SWUNG_UP, Code.SPINNING, Code.FELL, Code.ARM_AT_LIMIT]
BOTH += [Code.UNLIKE_RIG, Code.BUSY_COMPUTER, Code.FAULT]
RUNS = [(on_the_twin, code) for code in BOTH for _ in range(7)] + [(on_the_twin, Code.DELAY)] * 10
RUNS += [(on_the_board, code) for code in BOTH for _ in range(3)]
RUNS += [(on_the_board, Code.REVERSED_WIRING)] * 10


@pytest.mark.parametrize(("step", "misses"), [(10, 1), pytest.param(1, 5, marks=pytest.mark.long)])
def test_the_verdict_names_the_true_cause_in_95_runs_of_100(make_setup, step, misses):
    assert len(RUNS) == 100
    wrong = Counter()
    for seed, (place, cause) in list(enumerate(RUNS, FIRST_SEED))[::step]:
        history = place(cause, np.random.default_rng(seed), make_setup)
        verdict = judge_history(history, NextSteps())
        if verdict.code is Code.BALANCED:
            assert cause is Code.BALANCED, f"seed {seed} of {cause} was called a success"
        if verdict.code is not cause:
            wrong[f"{cause} {place.__name__}, seed {seed}: {verdict}"] += 1
    print(*wrong, f"{wrong.total()} wrong", sep="\n")
    assert wrong.total() <= misses
