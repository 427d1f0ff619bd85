"""`furuta compare` on a class's submissions, and on real runs."""

import csv
import dataclasses
import json
from pathlib import Path

import pytest

from furuta_ros import api
from furuta_ros.api import comparing
from furuta_ros.contract import Fault, RigFault, read_rig
from furuta_ros.recordings.recording import Ending

GOOD = """
from furuta_ros.policy import LinearModel
{imports}
class Controller:
    def __init__(self, contract, rig):
        self.k = LinearModel(contract, rig).lqr(0.02, 1, 0.001, 0)[0]
    def __call__(self, o):
        {first}
        if abs(o.theta) < 0.5:
            x = [o.motor_pos, o.theta, o.motor_vel, o.pendulum_vel, o.prev_action]
            return -{sign} * self.k @ x
        return 0.0
"""


def submission(first="pass", imports="", sign="1"):
    return GOOD.format(first=first, imports=imports, sign=sign)


# Each file, and either its success_rate or words of its error.
AWKWARD = {
    "=1+1": (submission("print('{', o.theta)"), 1),
    "crash": (submission("1 / 0"), "line 8: ZeroDivisionError"),
    "exit": (submission(imports="import sys; sys.exit(0)"), "SystemExit"),
    "hard exit": (submission("os._exit(0)", "import os"), "crashed or ended"),
    "helped rightly": (submission(imports="import helper", sign="helper.SIGN"), 1),
    "helped wrongly": (submission(imports="import helper", sign="helper.SIGN"), 0),
    "slow": (submission("time.sleep(0.03)", "import time"), "cannot keep up"),
    "hang": (submission("while True: pass"), "has not returned"),
    "deaf hang": (submission("sum(itertools.count())", "import itertools"), "had not ended"),
    "syntax": ("class Controller(:", "SyntaxError"),
}
QUICK = ("=1+1", "hard exit", "slow")


@pytest.mark.parametrize(
    ("names", "count"), [(QUICK, 4), pytest.param(AWKWARD, 40, marks=pytest.mark.long)]
)
def test_a_class_is_marked_by_one_command(call, monkeypatch, names, count):
    monkeypatch.setattr(comparing, "_PATIENCE_S", 20)
    files = {name: AWKWARD[name] for name in names}
    files |= {
        f"s{n}": (submission(sign=str(1 - n % 3)), int(n % 3 == 0))
        for n in range(count - len(files))
    }
    for name, (text, _) in files.items():
        Path(name).mkdir()
        Path(name, "lab.py").write_text(text)
        Path(name, "helper.py").write_text(f"SIGN = {1 if 'rightly' in name else -1}")
    words = ("--start", "upright", "--episodes", 4, "--duration", 5, "--csv", "marks.csv", "--json")
    status, out, _ = call("compare", "*/lab.py:Controller", *words)
    assert status == 0 and len(json.loads(out)) == count
    with Path("marks.csv").open(newline="") as file:
        rows = {row["name"].partition("/")[0]: row for row in csv.DictReader(file)}
    rows["=1+1"] = rows.pop("'=1+1")
    for name, (_, mark) in files.items():
        row = rows[name]
        if isinstance(mark, str):
            assert mark in row["error"] and not row["success_rate"], name
        else:
            assert (float(row["success_rate"]), row["error"]) == (mark, ""), name
    assert float(rows["slow"]["call_ms"]) >= 30


def test_the_order_of_the_entries_changes_no_score():
    own = Path(__file__).parents[1] / "fixtures" / "trim-v1"
    keys = {"episodes": 2, "episode_length_s": 1}
    first, second = api.compare(["robust", own], **keys), api.compare([own, "robust"], **keys)
    for title in first:
        assert first[title]["mean_return"] == second[title]["mean_return"]


def test_policies_for_different_rigs_need_one_to_be_named(tmp_path):
    for name in ("stock", "qube-servo-2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "rig.yaml").write_text(read_rig(name).to_yaml())
    with pytest.raises(api.UserError, match="name the rig for all"):
        api.compare([tmp_path / "stock", tmp_path / "qube-servo-2"])


def test_an_episode_that_the_computer_cut_short_is_kept_apart_and_the_return_is_real():
    twin = api.evaluate("robust", episodes=1, episode_length_s=6)
    (whole,) = twin.recordings
    cut = whole.episodes[0].rows(slice(30))
    cut = cut._replace(samples=cut.samples._replace(time_s=cut.samples.time_s + 10))
    ending = Ending(cut.samples.time_s[-1], "fault", str(RigFault(Fault.STALE_ACTION)))
    late = dataclasses.replace(whole, episodes=[*whole.episodes, cut], endings=[ending])
    found = api.compare({"late": late, "whole": whole})["late"].plain()
    assert (found["success_rate"], found["episodes"], found["cut_short"]) == (1, 1, 1)
    assert found["mean_return"] == pytest.approx(twin.episodes[0].total_reward)
