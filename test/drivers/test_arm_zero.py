"""Holding the arm between episodes and parking it at the end, on an arm that slides when free."""

import math

import pytest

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
    assert math.degrees(arm_rad.max()) < 0.5 and math.degrees(from_upright_rad.min()) > 172
    assert setup.rig.health()["arm_zero"] == "good"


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
def test_only_an_arm_that_was_left_free_slides_and_is_doubted(make_setup, caplog, reset):
    setup = make_setup(flaws=SLIDING)
    run = setup.launch(episodes=2, duration=3, reset=reset)
    run.episode()
    print(f"reset in {run.reset():.1f} s, the zero is {zero_error_deg(setup):.1f} deg off")
    was_free = reset == "settle"
    assert (zero_error_deg(setup) > 1) == was_free == ("zero is doubtful" in caplog.text)
    assert setup.rig.health()["arm_zero"] == ("doubtful" if was_free else "good")
    assert setup.bench.enabled == (reset == "damped")


def test_a_pendulum_that_swings_at_the_start_makes_the_zero_doubtful(make_setup):
    setup = make_setup(**QUICK)
    setup.bench.state[1] = 2.0
    assert setup.connect().health()["arm_zero"] == "doubtful"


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
    goes_on = cause == "frozen host" and episodes == 2
    assert (run.loop.state is RigState.RESETTING) == goes_on and run.loop.reason


@pytest.mark.parametrize("firmware", ["furuta", "709c181", "may"])
@pytest.mark.parametrize("ticks", [20, 45, None], ids=["early Ctrl-C", "Ctrl-C", "normal end"])
def test_a_run_ends_damped_and_centred_within_5_s(make_setup, caplog, firmware, ticks):
    setup = make_setup(firmware, flaws=SLIDING)
    run = setup.launch(duration=3)
    run.episode(until=lambda: run.now.step == ticks)
    run.loop.finish("asked to")
    print(f"parked in {(taken_s := run.park()):.2f} s")
    assert taken_s <= 5 and run.loop.state is RigState.STOPPED
    assert_parked(setup)
    setup.rig.close()
    assert "centre" not in caplog.text


@pytest.mark.long
@pytest.mark.parametrize("rig", POPULATIONS["home-built"].draw_many(4, 0))
def test_a_rig_that_no_file_describes_is_parked(make_setup, rig):
    setup = make_setup(flaws=SLIDING, **rig.model_dump(exclude_defaults=True))
    run = setup.launch(duration=4)
    run.episode()
    assert run.park() <= 5
    assert_parked(setup)


def test_ctrl_c_between_episodes_parks_too_and_before_the_first_moves_nothing(make_setup):
    setup = make_setup()
    run = setup.launch(episodes=2, duration=0.5, reset="settle")
    run.reset()
    run.loop.finish("asked to")
    assert run.loop.state is RigState.STOPPED and setup.electronics.counters.pulses == 0
    run.loop.restart()
    run.episode()
    assert not [run.tick() and setup.bench.enabled for _ in range(10)][-1]
    run.loop.finish("asked to")
    assert run.park() <= 5 and setup.bench.steps == 0


def test_ctrl_c_after_a_fault_leaves_the_motor_off(make_setup):
    setup = make_setup()
    run = setup.launch(episodes=2, duration=3)
    run.episode(until=lambda: run.now.step == 20)
    while not run.tick().ended:  # No more actions come.
        pass
    assert "stale action" in run.loop.reason and run.loop.state is RigState.RESETTING
    run.loop.finish("asked to")
    assert run.loop.state is RigState.STOPPED and not run.loop.engaged


def test_parking_keeps_its_time_when_ticks_are_slow(make_setup):
    setup = make_setup(flaws={"latency_timer_ms": 16})
    run = setup.launch(policy="classical", control_freq_hz=100, duration=1)
    run.episode()
    assert run.park() <= 5 and setup.bench.steps == 0


def test_lowlevel_server_parks_at_20_hz_too(make_setup):
    run = make_setup("may").launch(policy="classical", control_freq_hz=20, duration=1)
    run.episode()
    assert run.park() <= 5 and run.loop.reason == "the run is complete"


def test_a_run_that_is_cut_short_says_to_centre_the_arm(make_setup, caplog):
    run = make_setup().launch(duration=3)
    run.episode(until=lambda: run.now.step == 40)
    run.setup.rig.close()
    assert "centre it by hand" in caplog.text


@pytest.mark.parametrize("reset", ["hold", "settle"])
def test_the_environment_holds_the_arm_and_parks_it(plug_in, reset):
    setup, policy = plug_in(flaws=SLIDING, **QUICK), load("adaptive")
    env = real.FurutaRealEnv("nano", "robust", reset=reset, reset_settle_s=0, episode_length_s=3)
    for _ in range(2):
        observation, ended = env.reset()[0], False
        policy.reset()
        while not ended:
            observation, _, _, ended, _ = env.step(policy(observation[None])[0])
    env.park()
    assert env._runner.health()["arm_zero"] == ("good" if reset == "hold" else "doubtful")
    assert setup.bench.steps == 0 and (reset == "settle" or zero_error_deg(setup) < 0.5)
