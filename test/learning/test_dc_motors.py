"""Training, the graph, the learner and tuning on a rig with a DC motor."""

import json
from contextlib import nullcontext

import numpy as np
import pytest

from furuta_ros import api
from furuta_ros.contract import read_rig
from furuta_ros.learning.tuning.folder import TuneFolder
from furuta_ros.learning.tuning.guide import Guide
from furuta_ros.recordings.recording import Recording
from furuta_ros.resources import bundled_policy
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner
from furuta_ros.sim.population import NO_SPREADS
from furuta_ros.sim.twin_rig import TwinRig


def test_the_graph_balances_a_qube_and_its_bag_knows_the_motor(launch, tmp_path):
    graph = launch("sim", rig="qube-servo-2", duration=6, lockstep=True, record=tmp_path / "bag")
    assert graph.wait() == 0 and "stayed balanced" in graph.output
    assert api.load_recording(tmp_path / "bag").rig.wiring == read_rig("qube-servo-2").wiring


@pytest.mark.long
def test_a_policy_in_volts_is_trained_and_its_learner_fits_the_motor(furuta, launch, tmp_path):
    run, learned = tmp_path / "run", tmp_path / "learned"
    assert (
        furuta("train", "--config", "voltage", "--rig", "qube-servo-2", "--out", run).returncode
        == 0
    )
    scores = json.loads(furuta("eval", run, "--json").stdout)
    assert scores["success_rate"] >= 0.99 and scores["time_to_upright_s"] < 1.5
    keys = {"learn": True, "lockstep": True, "duration": 6, "episodes": 2, "out": learned}
    graph = launch("sim", policy=run, rig="qube-servo-3", **keys)
    assert graph.wait(300) == 0 and "Fitted the twin" in graph.output
    print(graph.output, (learned / "rig.yaml").read_text())
    assert "motor gain" in (learned / "rig.yaml").read_text()
    assert api.evaluate(learned, rig="qube-servo-3", episodes=64).scores.success_rate > 0.9


@pytest.mark.long
def test_a_stepper_s_policy_learns_a_qube(launch, tmp_path):
    keys = {"learn": True, "lockstep": True, "duration": 6, "episodes": 3, "out": tmp_path / "run"}
    graph = launch("sim", rig="qube-servo-2", **keys)
    assert graph.wait(600) == 0 and "steps_per_rev" not in graph.output
    print(graph.output)
    assert read_rig(tmp_path / "run/rig.yaml").motor == "dc"
    assert api.evaluate(tmp_path / "run", rig="qube-servo-2", episodes=64).scores.success_rate > 0.9


@pytest.mark.long
def test_tuning_passes_on_a_qube(tmp_path):
    rig, told = read_rig("qube-servo-2"), []

    class Person:
        tell, follow = told.append, list

        def allow_the_motor(self):
            pass

    class OnTwin(Guide):
        def _check(self):
            return []

        def _connect(self, setup, plan):
            twin = TwinRig(setup.contract, rig.replace(**NO_SPREADS), np.random.default_rng(0))
            twin.is_real, twin.begin_reset = True, lambda: twin.place(np.zeros(4))
            runner = Runner(twin, setup.contract, setup.rig, plan)
            return nullcontext(LocalRun(runner, Recording.of_setup(setup)))

    assert OnTwin("", TuneFolder(tmp_path), [bundled_policy()], rig, Person(), 0).run()
    print(told)
    assert read_rig(tmp_path / "rig.yaml").motor == "dc" and "steps_per_rev" not in str(told)
