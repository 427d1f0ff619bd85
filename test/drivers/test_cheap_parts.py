"""The emulator's flaws, and the driver and firmware on them, in lock-step."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest

from furuta_ros.contract import Fault, RigFault, RigParams, Sample
from furuta_ros.contract.frame import UPRIGHT_RAD, is_upright
from furuta_ros.policy import load
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.response import ResponseGuard
from furuta_ros.runner.runner import Runner, RunPlan
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.population import POPULATIONS


def test_the_default_policy_balances_on_a_clone_with_glitches_behind_a_slow_adapter(make_setup):
    flaws = {"encoder": "clone", "glitches_per_s": 5, "latency_timer_ms": 16, "arm_start_deg": 5}
    setup = make_setup(flaws=flaws | {"dropped_byte_share": 1e-4})
    assert setup.play(load("adaptive"), seconds=6)[-100:].max() < UPRIGHT_RAD
    assert int(setup.rig.health()["rejected_readings"]) > 10


@pytest.mark.parametrize("counts", [9, 32, 33, 48, 64, 65, -40, 569, 2048])
def test_one_bad_reading_neither_ends_the_run_nor_reaches_the_host(make_setup, counts):
    setup = make_setup()
    rig, run = setup.connect(), setup.electronics.run
    rig.engage()
    bad_ms = setup.bench.time_ms + 20

    def glitching(ms, data, angle):
        return run(ms, data, (angle + counts * (setup.bench.time_ms - bad_ms in (0, 1))) % 4096)

    setup.electronics.run = glitching
    for _ in range(60):
        rig.accelerate(0.0)
        assert not np.any(rig.sample()[1:])
    assert setup.port.now() > bad_ms / 1000 + 0.03 and setup.bench.enabled


@pytest.mark.parametrize(
    ("encoder", "fault"), [("good", "encoder noisy"), ("clone", "magnet lost")]
)
def test_lasting_noise_ends_the_run(make_setup, encoder, fault):
    setup, rng = make_setup(flaws={"encoder": encoder}), np.random.default_rng(0)
    rig, run = setup.connect(), setup.electronics.run
    rig.engage()
    setup.electronics.run = lambda ms, data, angle: run(ms, data, int(rng.integers(4096)))
    with pytest.raises(RigFault, match=fault):
        setup.drive(rig.accelerate, 0.0, 0.1)
    setup.wait(lambda: not setup.bench.enabled, 0.1)


@pytest.mark.parametrize("status", [0x23, 0x33, 0x2B])
def test_a_magnet_that_was_seen_and_is_gone_is_not_taken_for_a_clone(make_setup, status):
    setup = make_setup()
    setup.electronics.magnet_status = status
    rig = setup.connect()
    rig.engage()
    setup.electronics.magnet_status = 0x13
    with pytest.raises(RigFault, match="magnet lost"):
        setup.drive(rig.accelerate, 0.0, 0.1)


@pytest.mark.parametrize("coasting", [False, True])
def test_a_falling_pendulum_drags_an_arm_that_coasts(make_setup, coasting):
    setup = make_setup(flaws={"coasting": coasting})
    setup.bench.state[1] = 3.0
    arm_rad, _ = setup.trace(1.5)
    assert (math.degrees(arm_rad.max()) > 2) == coasting and setup.bench.steps == 0


@pytest.mark.parametrize(
    ("flaws", "end_deg"),
    [({}, 115), ({"arm_start_deg": 60}, 135)],
    ids=["sound", "hard stop"],
)
def test_a_motor_that_cannot_follow_skips_its_steps(make_setup, flaws, end_deg):
    setup = make_setup(flaws=flaws)
    rig = setup.connect()
    rig.engage()
    true_rad = setup.drive(rig.move_to, 2.0, 0.56)[-1, 0]
    assert rig.sample().motor_pos[0] == pytest.approx(2.0, abs=0.01)
    assert math.degrees(true_rad) == pytest.approx(end_deg, abs=4)


@pytest.mark.parametrize("episodes", [1, 2])
def test_a_spinning_pendulum_ends_its_episode(make_setup, tmp_path, episodes):
    (tmp_path / "spin.py").write_text(
        "import numpy as np\n"
        "class Spin:\n"
        "    def __call__(self, o):\n"
        "        return np.sign((o.pendulum_vel + 0.01) * np.cos(o.theta)) - 0.3 * o.motor_pos\n"
    )
    values = {"policy": f"{tmp_path}/spin.py:Spin", "duration": 30, "episodes": episodes}
    setup = make_setup()
    run = setup.launch(**values)
    run.episode()
    now, loop = run.now, run.loop
    assert now.ended == "spinning" and now.step < 500 and "spun round 12 times" in loop.reason
    assert run.tick().engaged and loop.is_parking == (episodes == 1)  # Or else it is held.
    if episodes == 1:
        assert run.park() <= 5 and (loop.state, loop.exit_status) == (RigState.FAULT, 1)


@pytest.mark.parametrize("name", ["adaptive", "robust"])
@pytest.mark.parametrize("cut_ms", [0, 3000], ids=["no power", "stalls while balancing"])
def test_a_motor_that_does_not_turn_is_named_and_off_within_1_s(make_setup, name, cut_ms):
    setup, engaged_ms = make_setup(), []
    turn = setup.bench._turn_stepper

    def turn_until_cut():
        engaged_ms.extend([1] * setup.bench.enabled)
        if len(engaged_ms) > cut_ms:  # The pulses go on, and the rotor stands.
            setup.bench.steps = setup.steps_at_cut
        setup.steps_at_cut = setup.bench.steps
        turn()

    setup.bench._turn_stepper = turn_until_cut
    setup.play(load(name), seconds=6)
    assert re.search("motor stalled.*centre the arm", setup.runner.reason)
    setup.wait(lambda: not setup.bench.enabled, 0.1)
    print(f"off after {len(engaged_ms) - cut_ms} ms")
    assert len(engaged_ms) - cut_ms < 1000


def test_a_motor_with_no_torque_is_named(make_setup):
    setup = make_setup(flaws={"motor_torque_nm": 0})
    setup.play(load("adaptive"), seconds=1)
    assert setup.runner.fault.fault is Fault.MOTOR_STALLED


@pytest.mark.parametrize(("start_deg", "accel"), [(30, 150), (60, 150), (100, 30), (60, 5)])
def test_an_arm_against_its_stop_is_named_and_off_within_1_s(make_setup, start_deg, accel):
    setup, hit_s = make_setup(flaws={"arm_start_deg": start_deg}), math.inf
    runner = Runner(setup.connect(), setup.contract, RigParams(), RunPlan())
    runner.is_checked = True
    runner.begin(SimpleNamespace(is_ready=False, drive=lambda rig, _: not rig.accelerate(accel)))
    runner.rig.accelerate(accel)
    for _ in range(150):
        setup.await_tick()
        if runner.tick(0.02).state is RigState.FAULT:
            break
        if setup.bench.furthest_rad < math.radians(134):
            hit_s = setup.port.now()
    assert re.search("arm blocked.*centre the arm", runner.reason)
    setup.wait(lambda: not setup.bench.enabled, hit_s + 1 - setup.port.now())


@pytest.mark.long
def test_ten_minutes_of_balancing_raise_no_alarm(make_setup):
    setup = make_setup(flaws={"coasting": True}, vibration_rad=0.003)
    thetas = setup.play(load("adaptive"), seconds=600)
    assert len(thetas) == 30_000 and thetas[200:].max() < UPRIGHT_RAD


@pytest.mark.long
def test_no_rig_of_the_wide_population_is_taken_for_stalled():
    policy, rigs = load("adaptive"), POPULATIONS["wide"].draw_many(40, 0)
    batch = TwinBatch(policy.contract, rigs[0], len(rigs), np.random.default_rng(0))
    for row, rig in enumerate(rigs):
        batch.twin.change_rig(row, rig)
    batch.reset(np.ones(len(rigs), bool))
    detectors = [ResponseGuard(RigParams()) for _ in rigs]
    for tick in range(300):
        batch.twin.physics.state[:, 3] += 10 * (tick == 200)
        batch.step(policy(batch.observation))
        for detector, values in zip(detectors, np.transpose(batch.sample).tolist(), strict=True):
            detector.check(Sample.single(*values))
    assert is_upright(batch.sample.theta).mean() > 0.9
