"""The move that checks direction and scale before the first swing."""

import math

import numpy as np
import pytest

from furuta_ros import api
from furuta_ros.contract import Fault, RigParams
from furuta_ros.contract.frame import UPRIGHT_RAD
from furuta_ros.errors import UserError
from furuta_ros.policy.setup import resolve
from furuta_ros.runner.first_move import FirstMove
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan
from furuta_ros.sim.population import EPISODE_S, POPULATIONS
from furuta_ros.sim.twin_rig import TwinRig

BANG_BANG = """import numpy as np
class Bang:
    ticks = 0
    def __call__(self, observations):
        self.ticks += 1
        return np.full(1, 1 - 2 * (self.ticks // 50 % 2))
"""


@pytest.fixture
def bang(tmp_path):
    (tmp_path / "bang.py").write_text(BANG_BANG)
    return f"{tmp_path}/bang.py:Bang"


@pytest.mark.parametrize("steps", [200, 400, 3200, pytest.param(6400, marks=pytest.mark.long)])
def test_a_wrong_scale_is_refused_with_the_likely_steps(plug_in, command, tmp_path, steps):
    rig = plug_in(steps_per_rev=steps, coasting=True)
    status, said = command()
    assert status == 2 and f"`steps_per_rev: {steps}`" in said
    assert len(rig.states) <= 2000 and rig.bench.furthest_rad < 0.25
    (tmp_path / "rig.yaml").write_text(f"steps_per_rev: {steps}")
    assert command("--rig", tmp_path / "rig.yaml", "--duration", 1)[0] == 0 and not rig.has_hit


@pytest.mark.parametrize(("firmware", "torque_nm"), [("furuta", 10), ("furuta", 0.4), ("late", 10)])
@pytest.mark.parametrize("is_held", [False, True], ids=["free", "pendulum held"])
def test_it_is_safe_at_32_times_the_scale(make_setup, tmp_path, firmware, torque_nm, is_held):
    setup = make_setup(firmware, steps_per_rev=200, motor_torque_nm=torque_nm)
    (tmp_path / "rig.yaml").write_text("steps_per_rev: 6400")
    if is_held:
        run_chip = setup.electronics.run
        setup.electronics.run = lambda ms, data, _: run_chip(ms, data, 0)
    run = setup.launch(rig=str(tmp_path / "rig.yaml"))
    run.reset()
    print(run.loop.reason, math.degrees(setup.bench.furthest_rad))
    assert run.loop.fault.is_final and not setup.has_hit
    assert is_held or run.loop.fault.fault is Fault.WRONG_SCALE


@pytest.mark.parametrize(
    ("firmware", "built"),
    [
        ("furuta", {"steps_per_rev": 800}),
        ("furuta", {"steps_per_rev": 800, "arm_length_m": 0.05}),
        ("furuta", {"steps_per_rev": 400, "arm_length_m": 0.05}),
        ("may", {"steps_per_rev": 800}),
    ],
)
def test_steps_that_pass_for_a_long_arm_stay_off_the_stops(make_setup, bang, firmware, built):
    setup = make_setup(firmware, **built)
    run = setup.launch(policy=bang, duration=3)
    run.episode()
    assert 110 < math.degrees(setup.bench.furthest_rad) < 131


def test_a_long_arm_gets_its_whole_range_from_a_rig_file(plug_in, command, bang, tmp_path):
    rig = plug_in(arm_length_m=0.13)
    status, said = command(bang, "--duration", 2)
    assert status == 0 and "kept within 61°" in said and rig.bench.furthest_rad < math.radians(62)
    (tmp_path / "rig.yaml").write_text(said.split("`")[1])
    said = command(bang, "--duration", 2, "--rig", tmp_path / "rig.yaml", "--centred")[1]
    assert "kept within" not in said and rig.bench.furthest_rad > math.radians(124)


def test_firmware_that_cannot_narrow_its_limits_is_not_run_in_doubt(make_setup):
    run = make_setup("92b8723", steps_per_rev=800).launch()
    run.reset()
    assert run.loop.exit_status == 2 and "furuta flash" in run.loop.reason


@pytest.mark.long
def test_no_fit_writes_coarse_steps_down_as_a_long_arm(plug_in, command, tmp_path):
    for name, built in (("long", {"arm_length_m": 0.13}), ("coarse", {"steps_per_rev": 800})):
        plug_in(**built)
        assert command("--duration", 4, "--record", tmp_path / name, "--centred")[0] == 0
    assert api.identify([tmp_path / "long"]).rig.arm_length_m > 0.12
    with pytest.raises(UserError, match="steps_per_rev: 800"):
        api.identify([tmp_path / "coarse"])


def test_tune_finds_open_mode_pins_without_a_hit(plug_in, command, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("furuta_ros.learning.tuning.guide.Guide._practise", interrupt)
    rig = plug_in(steps_per_rev=200, coasting=True)
    said = command("--out", tmp_path / "tuned", "--yes", name="tune")[1]
    assert "The wiring needs steps_per_rev: 200" in said and not rig.has_hit


def test_a_sound_rig_is_checked_once_and_within_2_s(make_setup):
    setup = make_setup(pendulum_com_m=0.16)
    run = setup.launch(episodes=2, duration=6, reset="damped")
    assert 1 < run.reset() <= 2 and setup.bench.steps == 0
    assert run.episode()[-50:].max() < UPRIGHT_RAD and run.loop.is_checked


class HangingTwin(TwinRig):
    """A twin that stands for a real rig: it is checked first, and starts at rest."""

    is_real = True

    def begin_reset(self):
        self.place(np.array([0, self.twin.rigs[0].tilt_left_rad, 0, 0]))


@pytest.mark.parametrize("count", [3, pytest.param(300, marks=pytest.mark.long)])
def test_adaptive_holds_the_wide_population_with_no_rig_file(count):
    keys = {"episode_length_s": EPISODE_S, "domain_randomization": False}
    setup, held = resolve("adaptive", keys=keys), 0
    for seed, rig in enumerate(POPULATIONS["wide"].draw_many(count, 0)):
        twin = HangingTwin(setup.contract, rig, np.random.default_rng(seed))
        run = LocalRun(Runner(twin, setup.contract, setup.rig, RunPlan(episodes=1)))
        run.await_episode()  # It raises if the rig is refused.
        while not run.step(setup.policy).ended:
            pass
        held += run.tracker.stats.held and not run.runner.fault
    print(f"held {held} of {count}")
    assert held >= 0.99 * count


@pytest.mark.parametrize("count", [3, pytest.param(300, marks=pytest.mark.long)])
def test_the_jolt_of_an_arm_that_was_centred_by_hand_misleads_nothing(make_setup, count):
    ratios, rng = [], np.random.default_rng(0)
    for rig in POPULATIONS["wide"].draw_many(count, 1):
        setup = make_setup(coasting=True, **rig.model_dump(exclude={"coasting"}))
        setup.bench.state[:2] = rng.uniform(-0.062, 0.062), rig.tilt_left_rad
        run, move = setup.launch(), FirstMove(RigParams())
        run.loop.begin(move)
        run.reset()
        assert not run.loop.fault
        ratios.append(move.motion.arm_length_m / rig.arm_length_m)
        setup.electronics.close()
    print(f"the arm seems {min(ratios):.2f} to {max(ratios):.2f} times its length")
    assert 0.75 < min(ratios) < max(ratios) < 1.33


@pytest.mark.parametrize("firmware", ["furuta", "may"])
def test_nearer_stops_in_the_rig_file_narrow_a_board_s_limits(make_setup, bang, tmp_path, firmware):
    (tmp_path / "rig.yaml").write_text("arm_limit_deg: 90")
    setup = make_setup(firmware, arm_limit_deg=90)
    setup.launch(policy=bang, duration=2, rig=str(tmp_path / "rig.yaml")).episode()
    assert 70 < math.degrees(setup.bench.furthest_rad) < 87
