"""The controllers and the damped reset, on the firmware's image in lock-step."""

import math

import numpy as np
import pytest

from furuta_ros.api import load_policy
from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import SOFT_LIMIT_RAD, UPRIGHT_RAD
from furuta_ros.recordings.tick import RigState


@pytest.mark.long
@pytest.mark.parametrize("com_m", [0.04, 0.08, 0.13])
def test_the_default_policy_balances_a_pendulum_that_it_is_not_told(make_setup, com_m):
    keys = {"pendulum_com_m": com_m, "pendulum_inertia_kg_m2": 0.014 * (0.47 * com_m) ** 2}
    run = make_setup(**keys).launch(duration=7)
    assert run.episode(host_ms=3)[-100:].max() < UPRIGHT_RAD and run.now.ended == "time"
    found_rad_s, *_ = run.graph.policy.controller.findings()
    assert found_rad_s == pytest.approx(RigParams(**keys).swing_freq_rad_s, rel=0.08)


@pytest.mark.long
@pytest.mark.parametrize("example", ["lqr.py:Lqr", "pid.py:Pid"])
def test_an_example_swings_up_and_holds(make_setup, examples, example):
    run = make_setup().launch(duration=6, policy=str(examples / example))
    assert run.episode(host_ms=3)[-100:].max() < UPRIGHT_RAD and run.now.ended == "time"


@pytest.mark.parametrize(("config", "host_ms"), [("robust", 0), ("robust", 10), ("classic", 4)])
def test_classical_balances_and_the_damped_reset_takes_at_most_3_s(make_setup, config, host_ms):
    values = {"policy": "classical", "config": config, "episodes": 2, "duration": 5}
    setup = make_setup()
    run = setup.launch(**values, reset="damped")
    rate_hz = round(run.graph.contract.control_freq_hz)
    thetas = run.episode(host_ms)
    assert run.now.ended == "time"
    print(f"upright after {np.flatnonzero(thetas > UPRIGHT_RAD)[-1] / rate_hz} s")
    assert thetas[-2 * rate_hz :].max() < UPRIGHT_RAD / 2

    ended_s = setup.port.now()
    while run.tick().state is not RigState.READY:
        assert setup.bench.enabled and abs(setup.bench.state[0]) < SOFT_LIMIT_RAD + 0.02
    print(f"reset in {setup.port.now() - ended_s:.2f} s")
    assert setup.port.now() - ended_s <= 3
    arm, pendulum, _, speed = setup.bench.state
    assert abs(arm) < 0.15 and abs(math.remainder(pendulum, math.tau)) < 0.1 and abs(speed) < 1


@pytest.mark.long
def test_ppo_drives_the_emulated_board_alike_by_both_ways_in(make_setup, ppo):
    policies = load_policy(ppo / "imported"), load_policy(ppo / "ppo.onnx", config="robust")
    first, second = (make_setup().play(policy, seconds=1) for policy in policies)
    assert len(first) == 50 and np.ptp(first) > 0.001 and first == pytest.approx(second, abs=0.01)
