"""An episode as transitions and as samples, and its rewards under other weights."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from furuta_ros.contract import Contract, RigParams, Transitions
from furuta_ros.contract.frame import HARD_STOP_RAD
from furuta_ros.contract.settings import read_config
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.learning.fine_tuning import episodes
from furuta_ros.learning.fine_tuning.model_free import FineTuner
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.policy import saved
from furuta_ros.sim.batch import TwinBatch

STEPS = np.arange(1, 61)
HEAVIER = {"reward_theta_weight": 2.5, "reward_motor_pos_weight": 1.5}


def play(contract, seed):
    rng = np.random.default_rng(seed)
    batch = TwinBatch(contract, RigParams(), 1, rng)
    batch.reset(np.array([True]), rng.uniform(-1, 1, (1, 4)) * [0.5, 3, 0, 5])
    return episodes.joined([batch.step(rng.uniform(-0.2, 0.2, 1)) for _ in STEPS])


@pytest.mark.parametrize("preset", ["robust", "classic", "position_delta"])
@pytest.mark.parametrize("seed", range(3))
def test_recomputed_rewards_are_those_that_the_new_weights_would_have_given(preset, seed):
    old = Contract.parse(read_config(preset))
    new = old.replace(**HEAVIER)
    data, wanted = play(old, seed), play(new, seed).reward
    assert np.abs(data.reward - wanted).max() > 0.1
    assert episodes.with_rewards(new, STEPS, data).reward == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_transitions_survive_the_way_to_samples_and_back(seed):
    contract = Contract.parse(read_config("robust"))
    data = play(contract, seed)
    steps, again = episodes.as_transitions(
        contract, episodes.as_trajectory(contract, STEPS, data), HARD_STOP_RAD
    )
    assert steps.tolist() == STEPS.tolist()
    for name in ("observation", "action", "reward", "next_observation"):
        assert getattr(again, name) == pytest.approx(getattr(data, name), abs=1e-3), name


def test_a_gap_stays_a_gap_in_time():
    contract, kept = Contract.parse(read_config("robust")), (STEPS < 20) | (STEPS > 24)
    data = Transitions(*(column[kept] for column in play(contract, 0)))
    trajectory = episodes.as_trajectory(contract, STEPS[kept], data)
    assert np.diff(trajectory.samples.time_s).max() == pytest.approx(0.1)
    assert np.flatnonzero(np.isnan(trajectory.actions)).tolist() == [
        19,
        len(trajectory.actions) - 1,
    ]


def test_a_stored_run_goes_on_under_other_weights_and_back(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "learner-v1", tmp_path / "r")
    run, own = FineTuningRun(folder), saved.read_contract(folder)
    files = {path: path.read_bytes() for path in (folder / "replay").iterdir()}

    def rewards(keys):
        contract = resolve_arguments({"out": str(folder), "learn": True, **keys}).contract
        tuner = FineTuner(run, contract, None, 0, RigParams())
        assert not tuner.selector.best.best_trials and len(tuner.learner.replay) == 60
        assert saved.load(folder).contract.identity == contract.identity
        return np.concatenate([data.reward for _, data in run.read_episodes(contract)])

    stored = np.concatenate([data.reward for _, data in run.read_episodes(own)])
    offset = {"reward_alive_offset": own.reward_alive_offset + 2}
    assert rewards(offset) == pytest.approx(stored + 2, abs=1e-3)
    assert rewards({"reward_alive_offset": own.reward_alive_offset}).tolist() == stored.tolist()
    assert all(path.read_bytes() == content for path, content in files.items())
