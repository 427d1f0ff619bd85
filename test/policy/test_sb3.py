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
import pytest
from click.testing import CliRunner

from furuta_ros.analysis.recordings.reading import read_recording
from furuta_ros.cli.import_checkpoint import command
from furuta_ros.contract.frame import Sample
from furuta_ros.contract.observation import FrameStack, observation_bounds
from furuta_ros.contract.settings import Contract, read_config
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.policy import load
from furuta_ros.policy.importers.sb3.checkpoint import read_checkpoint

RIG_DATA = Path(__file__).resolve().parents[3] / "shared" / "rig-data"
RATE = ("--control-freq-hz", "50")


def write_checkpoint(path, width=6, algorithm="SAC", high=1.0, bounds=None, sde=False, **options):
    """A checkpoint as Stable-Baselines3 saves it, with weights large enough to saturate."""
    sb3 = pytest.importorskip("sb3_contrib" if algorithm == "TQC" else "stable_baselines3")
    torch = pytest.importorskip("torch")
    bounds = np.full(width, np.inf, "f4") if bounds is None else bounds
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


def run_import(path, *flags):
    out = path.parent / "importé ici"
    arguments = [str(path), "--out", str(out), *flags]
    CliRunner().invoke(command, arguments, catch_exceptions=False, standalone_mode=False)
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


def test_the_rate_is_never_guessed_and_nothing_is_overwritten(tmp_path):
    write_checkpoint(tmp_path / "model.zip")
    with pytest.raises(UserError, match="--control-freq-hz"):
        run_import(tmp_path / "model.zip")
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
            run_import(tmp_path / "model.zip", *RATE)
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
