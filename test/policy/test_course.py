"""What a control course uses: the model, starts, controllers for one rig, targets and inputs."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import expm

from furuta_ros import api
from furuta_ros.analysis.verdict import Code, judge
from furuta_ros.contract import Contract, RigParams, read_rig
from furuta_ros.contract.settings import read_config
from furuta_ros.policy import LinearModel
from furuta_ros.recordings.recording import Trajectory
from furuta_ros.sim.batch import TwinBatch

ROBUST = Contract.parse(read_config("robust"))
K = LinearModel(ROBUST, RigParams()).lqr(0.02, 1, 0.001, 0)[0]


def balance(o):
    if abs(o.theta) > 0.5:
        return 0
    return float(-K @ [o.motor_pos, o.theta, o.motor_vel, o.pendulum_vel, o.prev_action])


@pytest.mark.parametrize("about", ["upright", "hanging"])
@pytest.mark.parametrize(("preset", "name"), [("robust", "stock"), ("voltage", "qube-servo-3")])
def test_the_continuous_model_predicts_the_twin(preset, name, about):
    contract = Contract.parse(read_config(preset)).replace(domain_randomization=False)
    ideal = ("delay_s", "motor_lag_s", "dry_friction_nm", "arm_dry_friction_nm", "dead_band_v")
    rig = read_rig(name).replace(**dict.fromkeys(ideal[: 3 + 2 * (name != "stock")], 0))
    model, zero = LinearModel(contract, rig), np.array([0, math.pi * (about == "upright"), 0, 0])
    batch, state = TwinBatch(contract, rig, 1, np.random.default_rng(0)), np.array([0, 0.01, 0, 0])
    batch.reset(np.ones(1, bool), (zero + state)[None])
    for _ in range(round(0.1 * contract.control_freq_hz)):
        batch.step([0.05])
    a, b, c, d = model.continuous(about)
    wanted = expm(0.1 * np.block([[a, b], [np.zeros((1, 5))]])) @ [*state, 0.05]
    assert batch.twin.physics.state[0] - zero == pytest.approx(wanted[:4], rel=0.08, abs=0.002)
    assert (c @ wanted[:4]).tolist() == wanted[:2].tolist() and not d.any()
    assert (model.system(about).poles().real.max() > 5) == (about == "upright")


@pytest.mark.parametrize(("start", "rate"), [("hanging", 0), ("upright", 1), ("swing-up", 1)])
def test_a_function_that_only_balances_succeeds_from_the_top(start, rate):
    assert api.evaluate(balance, start=start, episodes=6).scores.success_rate == rate


@pytest.mark.parametrize("start", ["upright", "swing-up"])
def test_a_fall_ends_the_episode_as_a_failure(start):
    found = api.evaluate(lambda o: 0.0, start=start, episodes=3)
    assert found.scores.success_rate == found.scores.held_rate == 0
    assert all(each.was_dropped and each.duration_s < 6 for each in found.episodes)
    assert judge(found.recordings[0]).code is Code.FELL


class Late:
    """It uses a number only after a while, and remembers the time."""

    def __init__(self):
        self.ticks = 0

    def __call__(self, o):
        self.ticks += 1
        is_late = self.ticks > 5 and math.cos(o.theta) < 2
        return self.ticks / 100 if is_late else np.zeros(len(o))


@pytest.mark.parametrize("episodes", [1, 2, 4])
@pytest.mark.parametrize("make", [lambda: Late, Late])
def test_each_rig_gets_an_instance_that_has_seen_its_whole_episode(make, episodes):
    found = api.evaluate(make(), episodes=episodes, episode_length_s=0.2)
    for recording in found.recordings:
        assert recording.episodes[0].actions[4:7] == pytest.approx([0, 0.06, 0.07])


class Summing:
    """It has no `reset`, and its sum takes the shape of what it is given."""

    def __init__(self, as_number):
        self.total, self.convert = 0.0, float if as_number else np.asarray

    def __call__(self, o):
        self.total += 0.002 * o.theta
        return self.convert(self.total)


@pytest.mark.parametrize("as_number", [True, False])
def test_a_controller_with_a_sum_is_marked_as_it_is_evaluated(as_number):
    keys = {"episodes": 3, "episode_length_s": 0.5}
    wanted = api.evaluate(Summing(False), **keys).intervals["mean_return"]
    found = api.compare({"mine": Summing(as_number), "ours": "robust"}, **keys)
    assert found["mine"]["mean_return"] == pytest.approx(wanted)


def test_an_object_for_one_rig_is_left_as_it_was_and_can_then_run_one():
    api.evaluate(mine := Summing(True), episodes=3, episode_length_s=0.5)
    assert mine.total == 0
    api.evaluate(mine, episodes=1, episode_length_s=0.5)
    assert mine.total and np.size(mine.total) == 1


def test_state_that_all_twins_would_share_is_refused():
    last = 0.0

    def act(o):
        nonlocal last
        last = 0.9 * last + math.sin(o.theta)
        return last

    with pytest.raises(api.UserError, match=r"keep that as self\.last"):
        api.evaluate(act, episodes=2)


def test_a_target_waits_until_the_swing_up_has_handed_over():
    found = api.evaluate(lambda o: 0.0, start="swing-up", target="step", episodes=16)
    assert not any(each.episodes[0].arm_target_rad[:250].any() for each in found.recordings)


@pytest.mark.parametrize(
    "act",
    [
        lambda o: 0.1 * math.sin(o.theta),
        lambda o: 0.1 * np.sin(np.array([o.theta, 0.0]))[0],
        lambda o: 0.1 * np.sin(o.theta[0]),
        lambda o: max(-1, min(1, 0.1 * np.sin(o.state[0, 1]))),
        lambda o: float(f"{0.1 * np.sin(o.theta):.9f}"),
    ],
)
def test_numbers_give_what_arrays_give(act):
    keys = {"episodes": 3, "episode_length_s": 1}
    wanted = api.evaluate(lambda o: 0.1 * np.sin(o.theta), **keys).intervals["mean_return"]
    assert api.evaluate(act, **keys).intervals["mean_return"] == pytest.approx(wanted)


def test_overshoot_and_settling_time_are_those_of_a_known_response():
    time_s, damping, omega = np.arange(0, 12, 0.01), 0.3, 4.0
    since_s, root = np.maximum(time_s - 2, 0), math.sqrt(1 - damping**2)
    decay = np.exp(-damping * omega * since_s) / root
    share = 1 - decay * np.sin(root * omega * since_s + math.acos(damping))
    table = {"time": time_s, "arm": -0.5 * share, "pendulum": np.pi + 0 * time_s}
    found = api.tracking([Trajectory.of(table | {"arm_target": -0.5 * (time_s >= 2)})])
    assert found.overshoot == pytest.approx(math.exp(-math.pi * damping / root), abs=0.005)
    assert found.settling_time_s == pytest.approx(since_s[abs(share - 1) > 0.1].max(), abs=0.02)
    assert found.rms_error_rad == pytest.approx(
        0.5 * np.std([*(1 - share[200:]), *(share[200:] - 1)])
    )


@pytest.mark.parametrize(
    ("target", "most_rad"), [("Step", 0.5), ("square:0.3", 0.3), ("sine:0.4,6", 0.4)]
)
def test_a_target_is_followed_and_is_no_offset(target, most_rad):
    found = api.evaluate(
        balance, start="upright", target=target, episodes=1, domain_randomization=False
    )
    (recording,), is_sine = found.recordings, target.startswith("sine")
    assert recording.episodes[0].arm_target_rad.max() == pytest.approx(most_rad, abs=1e-3)
    assert found.scores.success_rate == 1 and found.tracking.rms_error_rad < most_rad * 1.3
    assert (found.to_dict()["overshoot"] is None) == is_sine
    assert recording.scores() == pytest.approx(found.scores)
    assert target != "Step" or found.scores.arm_offset_rad < 0.1


@pytest.mark.parametrize(
    "target", ["ramp", "step:2", "step:0,5", "sine:0.5,0", "sine:x", "step:nan"]
)
def test_a_bad_target_is_refused(target):
    with pytest.raises(api.UserError, match="target"):
        api.evaluate("adaptive", target=target)


def test_a_chirp_identifies_the_rig_and_a_step_is_a_step():
    rig = RigParams(pendulum_com_m=0.07)
    keys = {"rig": rig, "episodes": 1, "domain_randomization": False}
    recording = api.evaluate("chirp", episode_length_s=12, **keys).recordings[0]
    assert api.identify(recording).rig.swing_freq_rad_s == pytest.approx(rig.swing_freq_rad_s, 0.02)
    step = api.evaluate("step", gains={"size": 0.1}, episode_length_s=2, **keys).recordings[0]
    assert step.episodes[0].actions[49:66] == pytest.approx([0, *[0.1] * 15, 0])


def test_the_twin_s_graph_starts_upright_and_follows_a_target(launch, tmp_path):
    keys = {"start": "upright", "target": "step:0.4", "record": tmp_path / "bag"}
    assert launch("sim", policy="classical", duration=6, lockstep=True, **keys).wait() == 0
    recording = api.load_recording(tmp_path / "bag")
    assert recording.scores().upright_fraction == 1
    assert 0.05 < api.tracking(recording.episodes).rms_error_rad < 0.35


@pytest.mark.long
@pytest.mark.realtime
@pytest.mark.parametrize("rig", ["stock", "qube-servo-2"])
def test_the_notebook_runs(examples, rig):
    cells = json.loads((examples / "lab.ipynb").read_text())["cells"]
    code = "\n".join("".join(each["source"]) for each in cells if each["cell_type"] == "code")
    environment = os.environ | {"LAB_RIG": rig, "LAB_PORT": "", "MPLBACKEND": "agg"}
    command = [sys.executable, "-c", f"{code}\nfigure.savefig('lab.png')"]
    done = subprocess.run(command, cwd=examples, env=environment, capture_output=True, text=True)
    print(done.stdout, examples)
    assert done.returncode == 0, done.stderr
    assert "Success on the rig: 1.0" in done.stdout and done.stdout.count("overshot by") == 2
