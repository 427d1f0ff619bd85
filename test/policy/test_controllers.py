"""Users' own controllers: what they are given, and what is said when they fail."""

import sys
import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract import Contract, RigParams
from furuta_ros.errors import UserError
from furuta_ros.policy import Gain, LinearModel, Observations, choose_policy, load, user_controller
from furuta_ros.policy.choice import Kind, config_keys, kind_of
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.evaluation import evaluate

KEYS = config_keys("classical")
ZEROS = np.zeros((3, 24))


@pytest.fixture
def controller(tmp_path, monkeypatch):
    """Saves the body of a class `Mine`, which starts on line 3, and loads it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def make(body, name="mine.py:Mine", **gains):
        head = "import time, numpy as np; from furuta_ros.policy import Gain\nclass Mine:\n"
        (tmp_path / "mine.py").write_text(head + textwrap.indent(body, "    "))
        return choose_policy(name, RigParams(), KEYS, gains)

    return make


@pytest.mark.parametrize(
    "constructor",
    [
        "rate = 50",
        "def __init__(self, rate=50, other=2): self.rate = rate",
        "def __init__(self, contract, rig): self.rate = contract.control_freq_hz",
        "def __init__(self, c, r): self.rate = c.control_freq_hz * r.steps_per_rev / 1600",
        "def __init__(self, *, rig, more=0): self.rate = rig.steps_per_rev / 32",
        "def __init__(self, cfg, rig): self.rate = cfg.control_freq_hz",
        "def reset(self): self.rate = 50",
    ],
)
def test_only_call_is_needed(controller, constructor):
    policy = controller(
        f"{constructor}\ndef __call__(self, o): return o.motor_pos + self.rate / 100"
    )
    policy.reset()
    assert policy(ZEROS).tolist() == [[0.5]] * 3


def test_a_module_in_the_current_folder_and_a_file_as_windows_saves_it(controller, tmp_path):
    (tmp_path / "lab_code").mkdir()
    (tmp_path / "lab_code" / "base.py").write_text(
        "class Up:\n def __call__(s, o): return o[:, 0] + 7"
    )
    (tmp_path / "Mon Essai.PY").write_bytes(b"\xef\xbb\xbffrom lab_code.base import Up\r\n")
    for name in ("lab_code.base:Up", "Mon Essai.PY:Up"):
        assert controller("pass", name)(ZEROS).tolist() == [[1.0]] * 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("return 1 / 0", "line 5: ZeroDivisionError"),
        ("return np.linalg.inv(np.zeros((2, 2)))", "line 5: LinAlgError"),
        ("raise SystemExit", "line 5: SystemExit"),
        ("time.sleep(60)", "line 5: it has not returned"),
        ("while True: o = o + 1", "line 5: it has not returned"),
        ("return o.theta * np.nan", "line 3: it returned NaN"),
        ("return o[:, :2]", r"line 3: it returned shape \(3, 2\), .* \(3, 1\)"),
        ("return [0.5, 1]", r"line 3: it returned shape \(2,\)"),
        ("o.theta", "line 3: it returned None"),
        ("return ['left'] * 3", "line 3: ValueError"),
        ("return o.history('speed')", "line 5: this contract observes no speed"),
        ("return (", "line 5"),
    ],
)
def test_a_failure_names_the_file_and_line(controller, monkeypatch, line, words):
    monkeypatch.setattr(user_controller, "CALL_LIMIT_S", 0.5)
    with pytest.raises(UserError, match=f"mine.py, {words}"):
        controller(f"def __call__(self, o):\n    pass\n    {line}\n")(ZEROS)


@pytest.mark.parametrize(
    ("name", "gains", "words"),
    [
        ("mine.py", {}, "name the controller's class too"),
        ("mine.py:Mine()", {}, "as in mine.py:MyController"),
        ("mine.py:object", {}, "unknown class"),
        ("fractions:Fraction", {}, "Fraction has no method __call__"),
        ("mine.py:mine", {}, "did you mean 'Mine'"),
        ("other.py:Mine", {}, "other.py does not exist"),
        ("no.such:Mine", {}, "No module named 'no'"),
        ("mine.py:Mine", {"kp": "11"}, "kp is '11', but it must be a number from 0 to 10"),
        ("mine.py:Mine", {"kp": "nan"}, "from 0 to 10"),
        ("mine.py:Mine", {"kp": "1,5"}, "from 0 to 10"),
        ("mine.py:Mine", {"Kp": "1"}, "did you mean 'kp'"),
        (str(bundled_policy()), {"kp": 1}, "declares none"),
    ],
)
def test_a_mistake_is_named(controller, name, gains, words):
    with pytest.raises(UserError, match=words):
        controller("kp = Gain(1, 0, 10)\ndef __call__(self, o): pass", name, **gains)


def test_a_gain_belongs_to_one_controller(controller):
    body = "kp = Gain(0.5, 0, 1)\ndef __call__(self, o): return o.motor_pos + self.kp"
    assert controller(body, kp="1e-1")(ZEROS)[0, 0] == pytest.approx(0.1)
    tuned, plain = (choose_policy("classical", RigParams(), KEYS, g) for g in ({"pump": 1}, {}))
    assert (tuned.controller.pump, plain.controller.pump) == (1, 4)
    with pytest.raises(UserError, match="from 0 to 1"):
        Gain(2, 0, 1)


def test_gains_reach_init_and_a_frozen_dataclass(controller, tmp_path):
    body = "kp = Gain(0.5, 0, 1)\ndef __init__(self): self.k = 2 * self.kp\n"
    assert (
        controller(body + "def __call__(s, o): return o.motor_pos + s.k", kp=0.25)(ZEROS)[0] == 0.5
    )
    (tmp_path / "data.py").write_text(
        "import dataclasses; from furuta_ros.policy import Gain\n"
        "@dataclasses.dataclass(frozen=True)\n"
        "class Data:\n"
        "    kp: float = Gain(0.5, 0, 1)\n"
        "    def __call__(self, o): return [row.motor_pos + self.kp for row in o.copy()]\n"
    )
    for gains, action in (({}, 0.5), ({"kp": 0.25}, 0.25)):
        assert controller("pass", "data.py:Data", **gains)(ZEROS).tolist() == [[action]] * 3


@pytest.mark.parametrize(
    ("constructor", "words"),
    [
        ("def __init__(self): self.kd = Gain(1, 0, 2)", "declare each Gain in the class"),
        ("def __init__(self): self.kp = 50", "kp is '50', but it must be a number from 0 to 10"),
        ("def __init__(self, size): pass", "missing 1 required positional argument: 'size'"),
    ],
)
def test_init_runs_only_at_first_use_and_its_mistakes_are_named(controller, constructor, words):
    policy = controller(f"kp = Gain(1, 0, 10)\n{constructor}\ndef __call__(self, o): pass")
    with pytest.raises(UserError, match=words):
        policy.reset()


def test_every_classical_gain_changes_the_actions():
    observations = np.random.default_rng(0).uniform(-1, 1, (500, 24))
    policy = choose_policy("classical", RigParams(), KEYS)
    for name, gain in policy.gains.items():
        before = policy(observations)
        policy.set_gain(name, gain.high / 2)
        assert np.abs(policy(observations) - before).max() > 0.01, name


def test_a_policy_folder_never_runs_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trap.py").write_text("open('ran', 'w')")
    for name in ("trap.py:Mine", "trap:Mine"):
        assert kind_of(name) is Kind.CODE
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text('{"policy": "trap.py:Mine"}')
        with pytest.raises(UserError, match="unknown key 'policy'"):
            choose_policy(name, RigParams(), {})
    assert not (tmp_path / "ran").exists()


def test_evaluation_resets_the_state_for_each_batch(examples):
    policy = choose_policy(f"{examples}/pid.py:Pid", RigParams(), KEYS | {"episode_length_s": 3})
    first = evaluate(policy, policy.contract, RigParams(), 4, 0)
    assert policy.tunable.integral.all()
    policy.reset(np.array([True, False, False, True]))
    assert (policy.tunable.integral == 0).tolist() == [True, False, False, True]
    evaluate(policy, policy.contract, RigParams(), 3, 1)
    assert evaluate(policy, policy.contract, RigParams(), 4, 0) == first


def test_saved_policies_have_reset_and_need_none(student_folder):
    observations = np.random.default_rng(0).uniform(-1, 1, (5, 24))
    for policy in (load(student_folder.parent / "policy"), load(student_folder)):
        actions = policy(observations)
        policy.reset(np.ones(5, bool))
        policy.controller.reset()
        np.testing.assert_allclose(policy(observations[::-2]), actions[::-2], atol=1e-5)


@given(st.integers(2, 6), st.booleans(), st.booleans())
def test_the_named_state_is_the_measured_one_in_any_layout(frames, speeds, action):
    keys = {"obs_include_velocities": speeds, "obs_include_prev_action": action}
    contract = Contract(obs_history_len=frames, **keys)
    batch = TwinBatch(contract, RigParams(), 2, np.random.default_rng(frames))
    for each in ([1, -1], [0.25, 0.5]):
        batch.step(each)
    named = Observations(batch.observation, contract)
    for name in ["motor_pos", "theta"] + ["motor_vel", "pendulum_vel"] * speeds:
        np.testing.assert_allclose(getattr(named, name), getattr(batch.sample, name), atol=1e-5)
    if action:
        assert named.history("prev_action")[:, -2:].tolist() == [[1, 0.25], [-1, 0.5]]


@pytest.mark.parametrize("delay_s", [0, 0.007, 0.02, 0.033, 0.055])
def test_the_linear_model_predicts_the_twin(delay_s):
    frictionless = {"dry_friction_nm": 0, "viscous_friction_nm_s": 0, "motor_lag_s": 0}
    rig = RigParams(delay_s=delay_s, **frictionless)
    contract = Contract(**KEYS, domain_randomization=False)
    model, batch = LinearModel(contract, rig), TwinBatch(contract, rig, 1, np.random.default_rng(0))
    batch.reset(np.ones(1, bool), np.array([[0.2, np.pi + 0.01, 0, 0]]))
    x = np.pad([0.2, 0.01], (0, len(model.A) - 2))
    for action in (0.2, -0.4, 0.1, 0.3, -0.3, 0.0):
        x = model.A @ x + model.B[:, 0] * action
        batch.step([action])
    true = batch.twin.physics.state[0] - [0, np.pi, 0, 0]
    assert (np.abs(x[:4] - true) < [0.002, 0.002, 0.05, 0.05]).all(), x[:4] - true
    seen = model.state(Observations(batch.observation, contract))[0]
    np.testing.assert_allclose(seen[4:], x[4:], atol=1e-6)
    assert np.abs(np.linalg.eigvals(model.A - model.B @ model.lqr(0.02, 1, 0.001, 0))).max() < 1


STUDENT = """
{top}
class Mine:
    def __call__(self, observations):
        {inside}
        return observations.motor_pos * 0 + helper.ACTION
"""
ADDS_A_FOLDER = "import os, sys; sys.path.insert(0, os.path.dirname(__file__) + '/lib')"


@pytest.mark.parametrize(
    ("file", "top", "inside"),
    [
        ("helper.py", "import helper", ""),
        ("helper.py", "", "import helper"),
        ("helper.py", "import importlib", "helper = importlib.import_module('helper')"),
        ("helper/__init__.py", "import helper", ""),
        ("parts/helper.py", "", "from parts import helper"),
        ("lib/helper.py", ADDS_A_FOLDER, "import helper"),
    ],
)
def test_controllers_in_two_folders_each_get_their_own_helper(tmp_path, file, top, inside):
    path, policies = list(sys.path), []
    for name, action in (("ada", 0.25), ("bo", -0.5)):
        (tmp_path / name / file).parent.mkdir(parents=True)
        (tmp_path / name / file).write_text(f"ACTION = {action}")
        (tmp_path / name / "mine.py").write_text(STUDENT.format(top=top, inside=inside))
        policies.append(choose_policy(f"{tmp_path / name}/mine.py:Mine", RigParams(), KEYS))
    assert [each(ZEROS)[0, 0] for each in policies * 2] == [0.25, -0.5] * 2
    assert sys.path == path and not {"helper", "parts", "parts.helper"} & sys.modules.keys()


def test_a_script_keeps_its_own_helper_and_shares_it_with_a_controller_beside_it(
    tmp_path, monkeypatch
):
    for name in ("script", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "helper.py").write_text("ACTION = 0.25")
        (tmp_path / name / "mine.py").write_text(STUDENT.format(top="", inside="import helper"))
    monkeypatch.syspath_prepend(tmp_path / "script")
    import helper

    try:
        helper.ACTION = 1.0
        for name, action in (("other", 0.25), ("script", 1.0)):
            policy = choose_policy(f"{tmp_path / name}/mine.py:Mine", RigParams(), KEYS)
            assert policy(ZEROS)[0, 0] == action and sys.modules["helper"] is helper
    finally:
        del sys.modules["helper"]
