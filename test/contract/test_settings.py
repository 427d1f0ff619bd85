import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract.keys import read_keys
from furuta_ros.contract.rig_file import RigParams, check_pairing, read_rig
from furuta_ros.contract.settings import Contract, read_config
from furuta_ros.errors import UserError, UserNotice

CLEAN = (
    "control_freq_hz: 50.0\naction_mode: velocity\n"
    "reward_action_weight: 0.001\nobs_history_len: 10\n"
)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper().encode(),
        CLEAN.replace("_", "-").encode(),
        CLEAN.replace(": ", ":\t").encode(),
        CLEAN.replace("50.0", "50").replace("0.001", "1e-3").replace(": 10", ": 10.0").encode(),
        CLEAN.replace(": 10", ": 010  # ten").encode(),
        json.dumps(dict(line.split(": ") for line in CLEAN.splitlines()), indent="\t").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    path = tmp_path / "mes réglages.yaml"
    path.write_bytes(content)
    assert read_config(str(path)) == {
        "control_freq_hz": 50,
        "action_mode": "velocity",
        "reward_action_weight": 0.001,
        "obs_history_len": 10,
    }


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("control_freq: 50", "did you mean 'control_freq_hz'"),
        ("control_freq_hz: 5000", "control_freq_hz is '5000', but it must be less than or equal"),
        ("control_freq_hz: 50,5", "control_freq_hz is '50,5'"),
        ("control_freq_hz: nan", "finite"),
        ("control_freq_hz:", "control_freq_hz is ''"),
        ("control_freq_hz:50", "space after the colon"),
        ("obs_history_len: 2.5", "obs_history_len"),
        ("action_mode: torque", "'accel', 'position_delta', 'velocity' or 'voltage'"),
        ("obs_include_velocities: no", "obs_history_len must be 2 or more"),
        ("obs_history_len: 2\nOBS_HISTORY_LEN: 3", "line 2: obs_history_len is given twice"),
        ("reward:\n  theta: 1", "line 1: expected one plain value"),
        ("format_version: 2", "upgrade"),
        ("", "empty"),
        ("a: [", "not valid YAML"),
        pytest.param("#" * 70000, "over 64 KiB", id="large"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, named):
    path = tmp_path / "bad.yaml"
    path.write_text(text)
    with pytest.raises(UserError, match=r"bad\.yaml") as error:
        read_config(str(path))
    assert named in str(error.value)


@given(st.binary(max_size=60) | st.text("ab:-[]{}&*!\n '\"", max_size=30).map(str.encode))
def test_any_bytes_give_keys_or_a_user_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_bytes(content)
    try:
        assert all(isinstance(value, str) for value in read_keys(path, 1).values())
    except UserError as error:
        assert "any.yaml" in str(error)


def test_presets():
    assert read_config("classic") == {}
    assert read_config("Robust") == {"control_freq_hz": 50, "obs_history_len": 4}
    assert read_config("positions_only")["obs_include_velocities"] is False
    assert read_config("position_delta")["action_mode"] == "position_delta"
    with pytest.raises(UserError, match="did you mean 'robust'"):
        read_config("robsut")


def test_an_override_may_repeat_or_be_free_but_not_contradict():
    saved = Contract(control_freq_hz=50)
    inherited = saved.inherit({"control_freq_hz": "50", "episode_length_s": 30}, "config.json")
    assert inherited.episode_steps == 1500
    assert inherited.identity == saved.identity != Contract().identity
    for key, value in [
        ("control_freq_hz", 100),
        ("reward_alive_offset", 0),
        ("action_mode", "velocity"),
    ]:
        with pytest.raises(UserError, match=f"{key} is .* in config.json, so it cannot be {value}"):
            saved.inherit({key: value}, "config.json")


def test_the_position_step():
    assert Contract(control_freq_hz=50).position_step_rad == pytest.approx(0.08)
    assert Contract(control_freq_hz=35).position_step_rad == 0.1
    with pytest.warns(UserNotice, match="10 rad/s"):
        Contract(action_mode="position_delta", max_action_delta_rad=0.1)


def test_a_rig_file_names_only_what_differs_and_reads_back(tmp_path):
    rig = RigParams(delay_s=0.02, dry_friction_nm=6e-05)
    (tmp_path / "rig.yaml").write_text(rig.to_yaml())
    assert read_rig(tmp_path / "rig.yaml") == rig
    assert len(rig.to_yaml().splitlines()) == 3


def test_a_slower_rig_is_warned_of():
    with pytest.warns(UserNotice, match="max_velocity_rad_s 7, but the rig's cap of 5"):
        check_pairing(Contract(max_velocity_rad_s=7), RigParams())
