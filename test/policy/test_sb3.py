import io
import json
import pickle
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
import stable_baselines3
import torch
from click.testing import CliRunner
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from furuta_ros.cli import main
from furuta_ros.contract.frame import Sample
from furuta_ros.contract.observation import FrameStack, observation_bounds
from furuta_ros.contract.settings import Contract, read_config
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.policy import load
from furuta_ros.policy.export.onnx_file import to_onnx
from furuta_ros.policy.importers.sb3.checkpoint import read_checkpoint
from furuta_ros.policy.importers.sb3.scaling import read_scaling
from furuta_ros.recordings.reading import read_recording

RIG_DATA = Path(__file__).resolve().parents[3] / "shared" / "rig-data"
RATE = ("--control-freq-hz", "50", "--action-mode", "accel")


def write_checkpoint(path, width=6, algorithm="SAC", high=1.0, bounds=None, sde=False, **options):
    """A checkpoint as Stable-Baselines3 saves it, with weights large enough to saturate."""
    sb3 = pytest.importorskip("sb3_contrib" if algorithm == "TQC" else "stable_baselines3")
    bounds = np.full(width, 200, "f4") if bounds is None else bounds
    env = gymnasium.Env()
    env.observation_space = gymnasium.spaces.Box(-bounds, bounds)
    env.action_space = gymnasium.spaces.Box(-high, high, (1,))
    if "activation_fn" in options:
        options["activation_fn"] = getattr(torch.nn, options["activation_fn"])
    more = {"use_sde": True} if sde else {}
    more |= {} if algorithm in ("PPO", "A2C") else {"buffer_size": 1}
    if algorithm == "DQN":
        env.action_space = gymnasium.spaces.Discrete(3)
    model = getattr(sb3, algorithm)(
        "MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [8]} | options, **more
    )
    with torch.no_grad():
        for parameter in model.policy.parameters():
            parameter *= 2.5
        if hasattr(model.policy, "action_net"):
            model.policy.action_net.weight *= 50
    model.save(path)
    return model


def run_import(path, *flags, name="importé ici"):
    out = path.parent / name
    arguments = ["import", str(path), "--out", str(out), *flags]
    CliRunner().invoke(main.furuta, arguments, catch_exceptions=False, standalone_mode=False)
    return load(out)


def rewrite(content, name, member):
    """A zip with one member replaced."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for each in old.namelist():
            new.writestr(each, member(old.read(each)) if each.endswith(name) else old.read(each))
    return result.getvalue()


@pytest.mark.parametrize(
    "options",
    [
        {"net_arch": [256, 256]},
        {"net_arch": []},
        {"net_arch": {"pi": [9, 8, 7, 6, 5, 4], "qf": [3]}, "activation_fn": "Tanh"},
        {"sde": True},
        {"sde": True, "clip_mean": 0.5, "activation_fn": "Tanh"},
        {"sde": True, "clip_mean": 0.0, "use_expln": True},
        {"algorithm": "TQC", "net_arch": [16, 16]},
        {"algorithm": "TD3", "net_arch": [400, 300]},
        {"algorithm": "TD3", "net_arch": []},
        {"algorithm": "DDPG", "activation_fn": "Tanh"},
        {"algorithm": "PPO", "net_arch": [64, 64]},
        {"algorithm": "PPO", "net_arch": {"pi": [], "vf": [4]}},
        {"algorithm": "PPO", "activation_fn": "ReLU", "sde": True, "squash_output": True},
        {"algorithm": "A2C"},
    ],
)
def test_matches_predict(tmp_path, options):
    model = write_checkpoint(tmp_path / "model.zip", **options)
    observations = np.random.default_rng(0).normal(0, 2, (500, 6)).astype("f4")
    expected = model.predict(observations, deterministic=True)[0]
    assert expected.std() > 0.1
    policy = run_import(tmp_path / "model.zip", *RATE)
    np.testing.assert_allclose(policy(observations), expected, atol=1e-5)


@pytest.mark.skipif(not RIG_DATA.is_dir(), reason="the real rig's recordings are absent")
@pytest.mark.parametrize(("name", "history"), [("balances", 3), ("partial", 1)])
def test_real_checkpoints_give_their_logged_actions(tmp_path, name, history):
    (tmp_path / "model.zip").symlink_to(RIG_DATA / f"{name}.zip")
    policy = run_import(tmp_path / "model.zip", *RATE)
    assert policy.contract.obs_history_len == history
    samples, actions, *_ = read_recording(RIG_DATA / f"{name}.npz").episodes[0]
    first, *rest = (Sample.single(*row) for row in np.transpose(samples))
    stack = FrameStack(policy.contract, 1)
    observations = [stack.reset(np.array([True]), first)]
    observations += map(stack.push, rest, actions[:, None])
    assert np.abs(policy(np.vstack(observations))[:, 0] - actions).max() < 1e-4


def test_needs_neither_torch_nor_sb3_nor_ros(tmp_path):
    write_checkpoint(tmp_path / "model.zip")
    script = """import sys; sys.modules.update(torch=None, stable_baselines3=None, rclpy=None)
from furuta_ros.cli.main import main; main()"""
    arguments = ["import", tmp_path / "model.zip", "--out", tmp_path / "out", *RATE]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert load(tmp_path / "out").contract.control_freq_hz == 50


def test_the_rate_and_the_action_are_never_guessed_and_nothing_is_overwritten(tmp_path):
    write_checkpoint(tmp_path / "model.zip")
    with pytest.raises(UserError, match="--control-freq-hz"):
        run_import(tmp_path / "model.zip", *RATE[2:])
    with pytest.raises(UserError, match="what its actions mean: give --action-mode"):
        run_import(tmp_path / "model.zip", *RATE[:2])
    run_import(tmp_path / "model.zip", *RATE)
    with pytest.raises(UserError, match="already exists"):
        run_import(tmp_path / "model.zip", *RATE)


@pytest.mark.parametrize(
    ("width", "flags", "layout"),
    [
        (18, (), (3, True, True)),
        (5, (), (1, True, False)),
        (16, (), (4, False, True)),
        (24, ("--drop-velocity-obs",), (6, False, True)),
        (24, ("--obs-history-len", "4"), (4, True, True)),
        (24, (), "--obs-history-len 4; or --obs-history-len 6 --drop-velocity-obs"),
        (18, ("--obs-history-len", "2"), "contradicts obs_history_len 2"),
        (7, (), "no observation layout"),
    ],
)
def test_layout_from_the_width(tmp_path, width, flags, layout):
    write_checkpoint(tmp_path / "model.zip", width)
    if isinstance(layout, str):
        with pytest.raises(UserError, match=layout):
            run_import(tmp_path / "model.zip", *RATE, *flags)
    else:
        got = run_import(tmp_path / "model.zip", *RATE, *flags).contract
        assert (
            got.obs_history_len,
            got.obs_include_velocities,
            got.obs_include_prev_action,
        ) == layout


def test_the_observation_space_settles_an_ambiguous_width(tmp_path):
    contract = Contract(control_freq_hz=50, obs_history_len=6, obs_include_velocities=False)
    write_checkpoint(tmp_path / "model.zip", bounds=observation_bounds(contract))
    assert run_import(tmp_path / "model.zip", *RATE).contract == contract


def test_a_preset_gives_the_whole_contract(tmp_path):
    contract = Contract.parse(read_config("position_delta"))
    write_checkpoint(tmp_path / "model.zip", 24, "PPO")
    with pytest.raises(UserError, match="takes 24 inputs, and that contradicts"):
        run_import(tmp_path / "model.zip", "--config", "classic")
    assert run_import(tmp_path / "model.zip", "--config", "position_delta").contract == contract


def test_config_beside_the_zip(tmp_path):
    write_checkpoint(tmp_path / "model.zip")
    config = {"control_freq_hz": 35, "Action_Mode": "Velocity", "net": {"pi": [8]}}
    config |= {"max_velocity_rad_s": None}
    (tmp_path / "config.json").write_text(
        json.dumps(config, indent="\t"), "utf-8-sig", None, "\r\n"
    )
    with pytest.warns(UserNotice, match="ignoring .* net"):
        with pytest.raises(UserError, match="control_freq_hz is 35"):
            run_import(tmp_path / "model.zip", *RATE[:2])
        got = run_import(tmp_path / "model.zip", "--max-velocity-rad-s", "7").contract
    assert got == Contract(control_freq_hz=35, action_mode="velocity", max_velocity_rad_s=7)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"algorithm": "DQN"}, "no actor of SAC"),
        ({"activation_fn": "ELU"}, "activation_fn is ELU"),
        ({"high": 2.0}, r"one action in \[-1, 1\]"),
    ],
)
def test_other_policies_are_refused(tmp_path, options, words):
    write_checkpoint(tmp_path / "model.zip", **options)
    with pytest.raises(UserError, match=words):
        read_checkpoint(tmp_path / "model.zip")


def test_bad_files_are_refused_and_nothing_is_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    def with_index(change):
        return rewrite(whole, "policy.pth", lambda pth: rewrite(pth, "data.pkl", change))

    path = tmp_path / "model.zip"
    write_checkpoint(path)
    whole = path.read_bytes()
    cases = {
        b"": "not a whole",
        whole[:-200]: "Stable-Baselines3 checkpoint",
        rewrite(whole, "_version", lambda _: b"3.0.0"): "upgrade",
        rewrite(whole, "data", lambda _: b" " * (9 << 20)): "over the limit",
        with_index(lambda _: pickle.dumps({"actor.mu.weight": Touches()}, 2)): "not a plain tensor",
    }
    for content, words in cases.items():
        path.write_bytes(content)
        with pytest.raises(UserError, match=words):
            read_checkpoint(path)
    assert not (tmp_path / "touched").exists()

    def damage(index):
        index = bytearray(index)
        index[rng.randrange(600)] = rng.randrange(256)
        return index

    rng, refused = random.Random(0), 0
    for _ in range(300):
        path.write_bytes(with_index(damage))
        try:
            assert read_checkpoint(path).actor(np.zeros((1, 6), "f4")).shape == (1, 1)
        except UserError:
            refused += 1
    assert refused > 150


@pytest.mark.parametrize("folder", ["checkpoints", "elsewhere"])
def test_the_settings_of_the_rig_s_own_trainer_are_found_or_can_be_named(tmp_path, folder):
    keys = {"control_freq_hz": 35, "action_mode": "velocity", "max_velocity_rad_s": 7.14}
    keys |= {"action_smooth_window": 4}
    config, path = tmp_path / "config.json", tmp_path / folder / "sac_1000_steps.zip"
    config.write_text(json.dumps(keys | {"total_steps": 1000, "net_arch": [8]}))
    write_checkpoint(path)
    with pytest.warns(UserNotice, match="ignoring"):
        assert run_import(path, "--config", str(config), name="a").contract == Contract(**keys)
        if folder == "checkpoints":
            assert run_import(path).contract == Contract(**keys)
        else:
            with pytest.raises(UserError, match="--action-mode"):
                run_import(path, *RATE[:2])


def test_a_policy_class_of_one_s_own_is_refused(tmp_path):
    class Mine(stable_baselines3.sac.MlpPolicy):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options, net_arch=[8], activation_fn=torch.nn.ELU)

    stable_baselines3.SAC(Mine, twin(), buffer_size=1).save(tmp_path / "model.zip")
    with pytest.raises(UserError, match="policy_class is from"):
        run_import(tmp_path / "model.zip", *RATE)


def twin():
    return gymnasium.make("furuta_ros.envs:Furuta-v0", config="classic")


def trained(env, algorithm="PPO"):
    options = {"n_steps": 64, "n_epochs": 1} if algorithm == "PPO" else {"buffer_size": 64}
    model = getattr(stable_baselines3, algorithm)(
        "MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [8]}, **options
    )
    return model.learn(64)


def trained_as_in_the_zoo(folder, algorithm, **options):
    """The model and its scaling. RL Zoo saves the second one folder below the first."""
    env = VecNormalize(DummyVecEnv([twin]), **options)
    model = trained(env, algorithm)
    (folder / "Furuta-v0").mkdir(parents=True)
    model.save(folder / "model.zip")
    env.save(folder / "Furuta-v0" / "vecnormalize.pkl")
    return model, env


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [("PPO", {}), ("SAC", {"clip_obs": 5.0}), ("PPO", {"norm_obs": False})],
)
def test_the_scaling_of_vecnormalize_becomes_part_of_the_policy(tmp_path, algorithm, options):
    model, env = trained_as_in_the_zoo(tmp_path, algorithm, **options)
    observations = np.random.default_rng(0).normal(0, 1, (500, 6)).astype("f4")
    expected = model.predict(env.normalize_obs(observations), deterministic=True)[0]
    policy = run_import(tmp_path / "model.zip", "--config", "classic")
    np.testing.assert_allclose(policy(observations), expected, atol=1e-4)
    session = onnxruntime.InferenceSession(to_onnx(policy))
    np.testing.assert_allclose(session.run(None, {"obs": observations})[0], expected, atol=1e-4)


@pytest.mark.parametrize("algorithm", ["PPO", "SAC"])
def test_statistics_that_are_missing_or_another_run_s_are_refused(tmp_path, algorithm):
    _, env = trained_as_in_the_zoo(tmp_path / "run", algorithm)
    path, file = tmp_path / "run/model.zip", tmp_path / "run/Furuta-v0/vecnormalize.pkl"
    moved = file.rename(tmp_path / "mine.bin")
    with pytest.raises(UserError, match=r"not plain ones\. If VecNormalize"):
        run_import(path, *RATE)
    env.obs_rms.mean += 0.5
    env.save(file)
    with pytest.raises(UserError, match=r"vecnormalize\.pkl was not saved with it"):
        run_import(path, *RATE)
    named = run_import(path, *RATE, "--vecnormalize", str(moved)).controller
    plain = run_import(path, *RATE, "--vecnormalize", "None", name="plain").controller
    assert named.input_range is not None and plain.input_range is None


def test_a_checkpoint_with_no_last_observation_is_judged_by_the_other_signs(tmp_path):
    model, _ = trained_as_in_the_zoo(tmp_path / "run", "PPO")
    (tmp_path / "alone" / "run").mkdir(parents=True)
    model.save(tmp_path / "alone/run/model.zip", exclude=["_last_obs"])
    with pytest.raises(UserError, match="trained under VecNormalize"):
        run_import(tmp_path / "alone/run/model.zip", *RATE)
    write_checkpoint(tmp_path / "run/other.zip")
    with pytest.raises(UserError, match="lies near it"):
        run_import(tmp_path / "run/other.zip", *RATE)
    write_checkpoint(tmp_path / "alone/run/open.zip", bounds=np.full(6, np.inf, "f4"))
    with pytest.raises(UserError, match="bounds are infinite"):
        run_import(tmp_path / "alone/run/open.zip", *RATE)


@pytest.mark.parametrize(
    "wrap",
    [
        gymnasium.wrappers.NormalizeObservation,
        lambda env: gymnasium.wrappers.RescaleObservation(env, np.float32(-1), np.float32(1)),
        lambda env: gymnasium.wrappers.TransformObservation(env, lambda seen: seen / 2, None),
    ],
)
def test_any_other_scaling_is_refused(tmp_path, wrap):
    trained(wrap(twin())).save(tmp_path / "model.zip")
    with pytest.raises(UserError, match="not plain ones"):
        run_import(tmp_path / "model.zip", *RATE)


def test_damaged_statistics_are_refused_and_nothing_is_run(tmp_path):
    trained_as_in_the_zoo(tmp_path, "PPO")
    file, rng = tmp_path / "Furuta-v0" / "vecnormalize.pkl", random.Random(0)
    whole, refused = file.read_bytes(), 0
    file.write_bytes(f"cos\nmkdir\n(V{tmp_path}/made\ntR.".encode())
    with pytest.raises(UserError, match="not a whole file"):
        read_scaling(file, 6)
    assert not (tmp_path / "made").exists()
    for _ in range(300):
        content = bytearray(whole)
        content[rng.randrange(len(content))] = rng.randrange(256)
        file.write_bytes(content)
        try:
            read_scaling(file, 6)
        except UserError:
            refused += 1
    assert refused > 30
