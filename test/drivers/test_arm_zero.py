"""Holding the arm between episodes and parking it at the end, on an arm that slides when free."""

import math

import pytest

from furuta_ros.contract import Fault
from furuta_ros.emulator.chip import Bus
from furuta_ros.envs import real
from furuta_ros.policy import load
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner import manoeuvres
from furuta_ros.sim.population import POPULATIONS

SLIDING = {"coasting": True}
# A stiff bearing ends each swing in seconds, which keeps these tests short.
QUICK = {"viscous_friction_nm_s": 1e-4}


def zero_error_deg(setup):
    return abs(math.degrees(setup.bench.state[0] - setup.bench.steps * math.tau / 1600))


def assert_parked(setup):
    arm_rad, from_upright_rad = setup.trace(1.0)
    within_deg = 1.0 if "LowLevel" in setup.rig.health()["firmware"] else 0.5
    assert math.degrees(arm_rad.max()) < within_deg and math.degrees(from_upright_rad.min()) > 172
    assert setup.runner.health()["arm_zero"] == "good"


TO_THE_LIMIT = """import numpy as np
from furuta_ros.policy import load
class Reckless:
    ticks, policy = 0, load("robust")
    def __call__(self, observations):
        self.ticks += 1  # Each episode is 110 ticks. It ends at one limit, or at the other.
        side = 1 - 2 * (self.ticks // 110 % 3 == 0)
        return self.policy(observations) if self.ticks % 110 < 80 else np.full(1, side)
"""


@pytest.mark.long
@pytest.mark.parametrize("episodes", [6, pytest.param(30, marks=pytest.mark.long)])
def test_episodes_with_falls_keep_the_true_arm_within_127_degrees(make_setup, tmp_path, episodes):
    (tmp_path / "mine.py").write_text(TO_THE_LIMIT)
    setup = make_setup(flaws=SLIDING, **QUICK)
    run = setup.launch(
        policy=f"{tmp_path}/mine.py:Reckless", episodes=episodes, duration=2.2, reset_settle_s=0
    )
    falls = sum(run.episode().min() < math.pi / 2 for _ in range(episodes))
    run.park()
    print(f"{falls} falls, furthest {math.degrees(setup.bench.furthest_rad):.1f} deg")
    assert falls >= episodes * 5 / 6 and 124 < math.degrees(setup.bench.furthest_rad) <= 127
    assert_parked(setup)


@pytest.mark.parametrize("reset", ["hold", "damped", "settle"])
def test_only_an_arm_that_was_left_free_slides_and_is_doubted(make_setup, reset):
    setup = make_setup(flaws=SLIDING)
    run = setup.launch(episodes=2, duration=3, reset=reset)
    run.episode()
    print(f"reset in {run.reset():.1f} s, the zero is {zero_error_deg(setup):.1f} deg off")
    was_free = reset == "settle"
    assert (zero_error_deg(setup) > 1) == was_free
    assert setup.runner.health()["arm_zero"] == ("doubtful" if was_free else "good")
    assert setup.bench.enabled == (reset == "damped")


def test_a_pendulum_that_swings_at_the_start_makes_the_zero_doubtful(make_setup):
    setup = make_setup(**QUICK)
    setup.bench.state[1] = 2.0
    run = setup.launch()
    run.reset()
    assert run.loop.fault.fault is Fault.ZERO_DOUBTFUL and not setup.electronics.counters.pulses


def test_the_hold_is_bounded(make_setup, monkeypatch):
    monkeypatch.setattr(manoeuvres, "HOLD_LIMIT_S", 2.0)
    setup = make_setup()
    run = setup.launch(episodes=2, duration=2)
    run.episode()
    held = [run.tick().state is RigState.RESETTING and setup.bench.enabled for _ in range(110)]
    assert all(held[:98]) and not any(held[103:])


@pytest.mark.parametrize("episodes", [1, 2], ids=["parking", "holding"])
@pytest.mark.parametrize("cause", ["stop", "encoder", "frozen host"])
def test_the_motor_is_off_within_200_ms_after_an_episode_too(make_setup, episodes, cause):
    setup = make_setup()
    run = setup.launch(episodes=episodes, duration=2)
    run.episode()
    assert all(run.tick() and setup.bench.enabled for _ in range(10))
    start_ms = setup.bench.time_ms
    if cause == "stop":
        run.loop.stop("asked to")
    elif cause == "encoder":
        setup.electronics.bus = Bus.UNPLUGGED
    else:
        setup.port.sleep(0.15)
    while setup.bench.enabled:
        run.tick()
    assert setup.bench.time_ms - start_ms <= 200
    assert not any(run.tick() and setup.bench.enabled for _ in range(20))
    assert run.loop.is_held and run.loop.reason  # The pendulum has dragged the arm meanwhile.


@pytest.mark.parametrize("firmware", ["furuta", "709c181", "may"])
@pytest.mark.parametrize("ticks", [20, 45, None], ids=["early Ctrl-C", "Ctrl-C", "normal end"])
def test_a_run_ends_damped_and_centred_within_5_s(make_setup, firmware, ticks):
    setup = make_setup(firmware, flaws=SLIDING)
    run = setup.launch(duration=3)
    run.episode(until=lambda: run.now.step == ticks)
    run.loop.finish("asked to")
    print(f"parked in {(taken_s := run.park()):.2f} s")
    assert taken_s <= 5 and run.loop.state is RigState.STOPPED
    assert_parked(setup)


@pytest.mark.long
@pytest.mark.parametrize("rig", POPULATIONS["home-built"].draw_many(4, 0))
def test_a_rig_that_no_file_describes_is_parked(make_setup, rig):
    setup = make_setup(flaws=SLIDING, **rig.model_dump(exclude_defaults=True))
    run = setup.launch(duration=4)
    run.episode()
    assert run.park() <= 5
    assert_parked(setup)


def test_ctrl_c_never_switches_on_a_motor_that_is_off(make_setup):
    setup = make_setup(**QUICK)
    run = setup.launch(episodes=2, duration=0.5)
    while run.tick().state is not RigState.READY:
        pass
    run.loop.finish("asked to")
    assert run.loop.state is RigState.STOPPED and setup.electronics.counters.pulses == 0
    run.loop.restart()
    run.episode()
    run.reset()
    steps = setup.bench.steps
    run.loop.finish("asked to")
    assert not any(run.tick().engaged or setup.bench.enabled for _ in range(50))
    assert run.loop.exit_status == 0 and setup.bench.steps == steps != 0


def test_ctrl_c_in_the_first_move_lets_it_return_and_damps_nothing(make_setup):
    setup = make_setup(reverse_motor=True)
    run = setup.launch()
    while not setup.bench.steps:
        if run.tick().state is RigState.READY:
            run.loop.answer(0.0)
    run.loop.finish("asked to")
    assert run.park() < 2 and setup.bench.steps == 0 and setup.bench.furthest_rad < 0.25


@pytest.mark.parametrize("firmware", ["furuta", "may"])
@pytest.mark.parametrize("action", [None, math.nan], ids=["silent", "NaN"])
def test_a_failed_controller_is_parked_after(make_setup, firmware, action):
    setup = make_setup(firmware, flaws=SLIDING)
    run = setup.launch()
    run.episode(until=lambda: run.now.step == 40)
    if action:
        run.loop.answer(action)
    while not run.tick().ended:
        pass
    assert run.park() <= 5 and run.loop.state is RigState.FAULT and "action" in run.loop.reason
    assert_parked(setup)


def test_parking_keeps_its_time_when_ticks_are_slow(make_setup):
    setup = make_setup(flaws={"latency_timer_ms": 16})
    run = setup.launch(policy="classical", control_freq_hz=100, duration=1)
    run.episode()
    assert run.park() <= 5 and setup.bench.steps == 0


def test_lowlevel_server_parks_at_20_hz_too(make_setup):
    run = make_setup("may").launch(policy="classical", control_freq_hz=20, duration=1)
    run.episode()
    assert run.park() <= 5 and run.loop.reason == "the run is complete"


@pytest.mark.long
@pytest.mark.parametrize("reset", ["hold", "settle"])
def test_the_environment_holds_the_arm_and_parks_it(plug_in, reset):
    setup, policy = plug_in(flaws=SLIDING, **QUICK), load("adaptive")
    env = real.FurutaRealEnv("nano", "robust", reset=reset, reset_settle_s=0, episode_length_s=3)
    for _ in range(2):
        observation, ended = env.reset()[0], False
        policy.reset()
        while not ended:
            observation, _, _, ended, _ = env.step(policy(observation[None])[0])
    env.close()
    assert env._runner.health()["arm_zero"] == ("good" if reset == "hold" else "doubtful")
    setup.port.sleep(0.1)
    assert setup.bench.steps == 0 and (reset == "settle" or zero_error_deg(setup) < 0.5)
