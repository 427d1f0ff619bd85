"""What a launch refuses before anything starts."""

import shutil

import pytest

from furuta_ros.errors import UserError
from furuta_ros.graph.arguments import GraphSetup
from furuta_ros.graph.description import describe
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.resources import bundled_policy


@pytest.mark.parametrize(
    ("graph", "values", "words"),
    [
        ("sim", {"duraton": "3"}, "did you mean 'duration'"),
        ("sim", {"episodes": "0"}, "episodes is '0'"),
        ("sim", {"policy": "nowhere"}, "nowhere does not exist"),
        ("sim", {"control_freq_hz": "199"}, "control_freq_hz is .* in .*config.json"),
        ("sim", {"config": "classic"}, "control_freq_hz is .* in .*config.json"),
        ("sim", {"namespace": "1st rig"}, "a ROS name"),
        ("sim", {"port": "tty"}, "for the real rig"),
        ("real", {"rig": "steval-edukit01"}, "steps_per_rev 3200, which on another driver"),
        ("sim", {"policy": "adaptiv"}, "the bundled ones are adaptive and robust"),
        ("sim", {"policy": "adaptive", "learn": 1, "learner": "Model-Free", "out": "r"}, "twin"),
        ("sim", {"learner": "twin"}, "needs learn:=true"),
        ("real", {"lockstep": "true"}, "twin only"),
        ("sim", {"learn": "true"}, "add out:=DIR"),
        ("sim", {"out": "run"}, "needs learn:=true"),
        ("sim", {"policy": "none"}, "needs learn:=true"),
        ("sim", {"policy": "classical", "learn": "true", "out": "run"}, "has no actor"),
        ("sim", {"record": "mine"}, "mine already exists"),
        ("sim", {"learn": "true", "out": "mine"}, "no run of the learner"),
        ("sim", {"learn": "true", "out": "run", "record": "run/bag"}, "need folders apart"),
        ("sim", {"learn": "true", "out": "mine/config.json/run"}, "json is not a writable folder"),
        ("learner", {"out": "run", "record": "bag"}, "record:= belongs to the rig's launch"),
    ],
)
def test_a_mistake_is_named(graph, values, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(bundled_policy(), "mine")
    with pytest.raises(UserError, match=words):
        describe(graph, values)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_is_refused_while_a_learner_holds_it(tmp_path):
    FineTuningRun(tmp_path).claim()
    with pytest.raises(UserError, match="another learner is using"):
        describe("learner", {"out": str(tmp_path)})


def test_a_learner_elsewhere_uses_the_twin_only_if_both_launches_say_so(tmp_path):
    def uses_twin(graph, **values):
        setup = describe(graph, values).nodes[-1].parameters["setup"]
        return GraphSetup.model_validate_json(setup).learns_in_twin

    assert uses_twin("sim", learn=True, out=str(tmp_path))
    assert not uses_twin("sim", network=True) and not uses_twin("learner", out=str(tmp_path))
    assert uses_twin("sim", network=True, learner="twin")
    assert uses_twin("learner", out=str(tmp_path), learner="twin")
