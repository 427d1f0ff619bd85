"""Recordings as CSV, out and in, and as a Minari dataset."""

import dataclasses
import json
from pathlib import Path

import minari
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros import api
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.nodes import topics
from furuta_ros.recordings import recording

BAG = Path(__file__).parents[1] / "fixtures" / "bag"
HEADER = "time_s,arm_rad,pendulum_rad,action"
CLEAN = f"{HEADER}\n0,0.5,-1.25,1\n0.02,0.25,-1.5,-0.5\n0.04,0,-2,\n"
VALUES = [[0, 0.02, 0.04], [0.5, 0.25, 0], [-1.25, -1.5, -2], [1, -0.5, np.nan]]


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8", **layout):
        (tmp_path / "Mon Essai.CSV").write_text(text, encoding, newline="")
        return api.load_recording(tmp_path / "Mon Essai.CSV", pendulum_zero="hanging", **layout)

    return run


def numbers(rig):
    return {
        key: float(value)
        for key, value in rig.model_dump(exclude={"motor"}, exclude_none=True).items()
    }


def columns(run):
    return np.hstack([[*each.samples[:3], each.actions] for each in run.episodes])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace("-", "−"),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        "Lab 3, group 2\n,,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("0.02", '"2E-02"').replace("-2,", "-2,#N/A"),
        'Action,Note,Pendulum (rad),Arm [rad],Time (ms)\n1,"a, b",-1.25,.5,500\n'
        "-.5,,-1.5,.25,520\n,=1+1,-2,0,540",
    ],
)
def test_a_spreadsheet_s_file_gives_the_clean_result(read, text):
    np.testing.assert_allclose(columns(read(text)), VALUES, atol=1e-12)


def test_other_names_and_units_come_from_the_header_or_a_flag(read):
    rows = "\n0,90,180\n20,45,-90\n"
    names = {"time": "t", "arm": "θ1", "pendulum": "Alpha"}
    for header, units in (
        ("t (ms),θ1 (°),alpha_deg", {}),
        ("t,θ1,alpha", {"time_unit": "ms", "angle_unit": "deg"}),
    ):
        found = columns(read(header + rows, columns=names, **units))[:3]
        np.testing.assert_allclose(found, [[0, 0.02], [np.pi / 2, np.pi / 4], [np.pi, -np.pi / 2]])


@pytest.mark.parametrize(
    ("text", "layout", "words"),
    [
        ("", {}, "no header row"),
        (CLEAN.partition("\n")[2], {}, "no header row"),
        (HEADER, {}, "fewer than two"),
        (f"{HEADER}\n0,,1,1\n1,,2,1", {}, "column for the arm holds no number"),
        (CLEAN.replace("arm_rad", "motor"), {}, "--columns arm=HEADER"),
        (CLEAN.replace("arm_rad", "arm"), {}, "states no unit.*--angle-unit"),
        (CLEAN.replace("action", "arm_deg"), {}, "both 'arm_rad' and 'arm_deg'"),
        (CLEAN.replace("action", "w (rpm)"), {"columns": {"arm_speed": "w (rpm)"}}, "is in rpm"),
        (CLEAN, {"angle_unit": "deg"}, "contradicts --angle-unit"),
        (CLEAN, {"columns": {"action": "u"}}, "no column for action"),
        (CLEAN, {"columns": {"arms": "x"}}, "did you mean 'arm'"),
        (CLEAN, {"columns": {"arm": "pendulum_rad"}}, "for two quantities"),
        (CLEAN.replace(".", ","), {}, "line 2 has 6 cells"),
        (CLEAN + "0.06,0,-2.\n", {}, "line 5 has 3 cells"),
        (CLEAN.replace(",", ";").replace("0.04", "1,040"), {}, "group thousands"),
        (CLEAN + "Mean,0.25,-1.6,\n", {}, "line 5: time_s is 'Mean'"),
        (CLEAN.replace("0.04", "0.02"), {}, "does not advance at line 4"),
        (CLEAN.replace("-0.5", "-12"), {}, "line 3: the action is -12"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(read, text, layout, words):
    with pytest.raises(UserError, match=words):
        read(text, **layout)


def test_other_encodings_and_too_many_rows_are_refused(read, monkeypatch):
    with pytest.raises(UserError, match="UTF-8"):
        read(CLEAN, "utf-16")
    with pytest.raises(UserError, match="UTF-8"):
        read(CLEAN.replace("time_s", "Time (µs)"), "cp1252")
    monkeypatch.setattr(recording, "MAX_SAMPLES", 2)
    with pytest.raises(UserError, match="the limit"):
        read(CLEAN)


def test_a_row_without_an_angle_is_left_out_and_said(read):
    with pytest.warns(UserNotice, match="1 of 3 rows.*line 3"):
        assert read(CLEAN.replace("0.25", "")).episodes[0].samples.time_s.tolist() == [0, 0.04]


def test_episodes_may_count_from_0_and_restart_their_time(read):
    run = read(f"{HEADER},episode\n0,0,0,0,0\n1,1,0,0,0\n0,0,0,1,1\n1,1,0,1,1\n")
    assert [each.samples.time_s.tolist() for each in run.episodes] == [[0, 1], [2, 3]]


@pytest.mark.filterwarnings("ignore::furuta_ros.errors.UserNotice")
@given(st.text('0123456789.,;-e"\t\r\n a', max_size=60))
def test_any_rows_give_finite_samples_or_one_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(f"{CLEAN}{text}", newline="")
    try:
        run = api.load_recording(path, pendulum_zero="hanging")
    except UserError as error:
        assert "line" in str(error)
    else:
        assert np.isfinite(run.episodes[0].samples).all()


def test_a_recording_survives_the_way_through_csv(tmp_path):
    run = api.load_recording(BAG)
    swing = run.episodes[0].rows(np.arange(10))
    swing.samples.time_s[:] += 1000
    swing.samples.motor_pos[:] = swing.actions[:] = 0
    wiring = RigParams(reverse_motor=True).wiring
    run = dataclasses.replace(run, pauses=[swing], wiring=wiring)
    api.export_recording(run, tmp_path / "run.csv")
    assert (tmp_path / "run.csv").read_text().startswith(HEADER + ",")
    back = api.load_recording(tmp_path / "run.csv")
    assert (back.contract, back.wiring) == (run.contract, wiring) and run.contract
    for ours, theirs in zip(*(r.episodes + r.pauses for r in (run, back)), strict=True):
        np.testing.assert_allclose(ours.samples[1:], theirs.samples[1:], atol=1e-9)
        np.testing.assert_allclose(ours[1:], theirs[1:], atol=1e-9)
    assert len(back.pauses) == 1
    with pytest.raises(UserError, match="already exists"):
        api.export_recording(run, tmp_path / "run.csv")


@pytest.mark.long
def test_a_bag_its_csv_and_its_dataset_agree(launch, probe, furuta, tmp_path, monkeypatch):
    bag, csv, heard = tmp_path / "bag", tmp_path / "run.csv", probe.listen(topics.TRANSITION)
    graph = launch("sim", rig="steval-edukit01", record=bag, duration=4, episodes=2, lockstep=True)
    probe.wait_until(lambda: len(heard) == 400)
    assert graph.wait() == 0 and furuta("export", bag, "--out", csv).returncode == 0
    from_bag, from_csv = (api.identify(each).rig for each in (bag, csv))
    assert numbers(from_csv) == pytest.approx(numbers(from_bag), rel=0.01, abs=1e-9)
    four, lines = tmp_path / "four.csv", csv.read_text().splitlines()
    four.write_text("\n".join(",".join(line.split(",")[:4]) for line in lines))
    assert json.loads(furuta("report", four, "--json").stdout)["samples"] == 402

    done = furuta("export", csv, "--out", tmp_path / "sets" / "swing-v0", "--format", "minari")
    assert done.returncode == 0, done.stderr
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))
    episodes = list(minari.load_dataset("swing-v0").iterate_episodes())
    assert [each.truncations.tolist().index(True) for each in episodes] == [199, 199]
    for name, values in (
        ("observation", [each.observations[:-1] for each in episodes]),
        ("action", [each.actions[:, 0] for each in episodes]),
        ("reward", [each.rewards for each in episodes]),
    ):
        wanted = [getattr(transition, name) for transition in heard]
        np.testing.assert_allclose(np.concatenate(values), wanted, atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_minari_lists_a_dataset_in_a_namespace_and_recovers_its_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    api.export_recording(BAG, tmp_path / "lab" / "swing-v0", format="minari")
    assert list(minari.list_local_datasets()) == ["lab/swing-v0"]
    dataset = minari.load_dataset("lab/swing-v0")
    with dataset.recover_environment() as env:
        assert env.reset(seed=0)[0].shape == dataset[0].observations[0].shape
