"""`furuta train` and `furuta eval`, as users run them."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from furuta_ros.api import UserError, plan_training
from furuta_ros.contract import Scores
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract, read_config
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.training.collector import (
    FROM_NOTHING,
    StartMix,
    late_rig,
    practice_rig,
    start_states,
    wider_rig,
)
from furuta_ros.learning.training.folder import Checkpoint
from furuta_ros.learning.training.run import TrainingRun
from furuta_ros.learning.training.schedule import ROWS_PER_ROUND, TrainingProgress
from furuta_ros.learning.training.task import MORE_EPISODES, TrainingTask
from furuta_ros.policy import load
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.twin import Twin

FURUTA = (sys.executable, "-P", "-m", "furuta_ros.cli")


def scores_of(furuta, *words):
    done = furuta("eval", *words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.long
def test_training_from_scratch_gives_a_reliable_and_calm_policy(furuta, tmp_path):
    done = furuta("train", "--out", tmp_path / "run")
    assert done.returncode == 0 and "success" in done.stderr, done.stderr
    scores = scores_of(furuta, tmp_path / "run")
    assert scores["episodes"] == 256 and scores["success_rate"] >= 0.99
    assert scores["time_to_upright_s"] <= 1.3 and scores["mean_abs_action_change"] <= 0.12
    events = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    curve = [point.value for point in events.Scalars("reward/upright")]
    assert curve[0] < curve[-1] and events.Scalars("check/success_rate")[-1].value >= 0.985


@pytest.mark.long
def test_a_policy_that_sees_one_frame_does_not_sway_under_the_longer_delays(furuta, tmp_path):
    done = furuta("train", "--config", "classic", "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert scores_of(furuta, tmp_path / "run")["success_rate"] >= 0.98


def test_each_signal_to_stop_leaves_a_run_that_loads_and_goes_on(start, tmp_path):
    run, steps = tmp_path / "run", []
    for flag, number in (
        ("--out", signal.SIGTERM),
        ("--out", signal.SIGHUP),
        ("--resume", signal.SIGINT),
    ):
        training = start(*FURUTA, "train", flag, run)
        training.wait_for_output("Using the")
        training.popen.send_signal(number)
        assert training.wait() == 130 and not (run / ".lock").exists()
        assert "--resume" in training.output and "Traceback" not in training.output
        assert load(run)(np.zeros((3, 24))).shape == (3, 1)
        checkpoint = Checkpoint.load(run)
        steps.append(checkpoint.position.steps)
        assert len(checkpoint.rows) > checkpoint.position.steps
    assert steps[0] < steps[1] < steps[2]
    with pytest.raises(UserError, match="trained with optimizer soap"):
        plan_training(resume=run, optimizer="adam")


def new_task(**settings):
    contract = Contract.parse(read_config("robust"))
    return TrainingTask(contract, RigParams(), TrainingSettings(**settings))


def test_a_seed_repeats_exactly(tmp_path):
    def state(name):
        with closing(TrainingRun(tmp_path / name, new_task(seed=1))) as run:
            list(islice(run.rounds(), 2))
        return run.trainer.sac.state()["averaged_actor"]

    assert np.array_equal(state("first"), state("again"))


def test_resuming_remembers_the_raised_cost_of_chatter(tmp_path):
    task, restless = new_task(), Scores(*[1.0] * len(Scores._fields))
    with closing(TrainingRun(tmp_path, task)) as run:
        task._steer_chatter(run.trainer.progress, task.assess({}, restless, True, True))
    with closing(TrainingRun(tmp_path, task, Checkpoint.load(tmp_path))) as resumed:
        next(resumed.rounds())
    usual = task.first_difficulty * task.recipe.upright_smoothness
    assert resumed.trainer.sac.recipe.upright_smoothness > usual


def test_the_horizon_and_the_cost_of_chatter_reach_their_whole_values_within_the_first_pass():
    task = new_task()
    rounds = (0, 115, task.first_pass_rounds)
    shares = [task.difficulty(TrainingProgress(steps=each * ROWS_PER_ROUND)) for each in rounds]
    assert shares == pytest.approx([0.2, 0.6, 1])


def test_a_script_that_never_closes_its_helper_still_ends():
    script = (
        "from furuta_ros.processes import Helper\n"
        "helper = Helper('builtins:list', [7])\n"
        "helper.ask('pop')\n"
        "print(helper.answer())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).strip() == b"7"


def test_a_calm_policy_that_fails_on_a_late_rig_is_not_kept_and_lowers_the_cost_of_chatter():
    task, progress = new_task(), TrainingProgress()
    perfect = Scores(96, *[1.0] * (len(Scores._fields) - 1))
    restless = task.assess({}, perfect._replace(mean_abs_action_change=0.077), True, copes=True)
    calm = task.assess({}, perfect._replace(mean_abs_action_change=0.04), True, copes=False)
    assert restless.shortfall and calm.shortfall and restless.merit > calm.merit
    task._steer_chatter(progress, restless)
    assert progress.calming > 0
    task._steer_chatter(progress, calm)
    assert progress.calming == 0


@pytest.mark.parametrize(
    ("delay_s", "mix", "longest_s"),
    [
        (0.014, StartMix(), 0.036),
        (0.014, FROM_NOTHING, 0.042),
        (0.004, StartMix(), 0.026),
        (0.02, FROM_NOTHING, 0.042),
        (0.05, FROM_NOTHING, 0.058),
    ],
)
def test_practice_has_longer_delays_than_the_rig_unless_those_are_long(delay_s, mix, longest_s):
    rig = practice_rig(RigParams(delay_s=delay_s), mix)
    assert rig.delay_s + rig.delay_above_s == pytest.approx(longest_s)


@pytest.mark.parametrize(("delay_s", "late_s"), [(0.004, 0.02), (0.014, 0.03), (0.05, 0.058)])
def test_the_late_check_asks_for_no_more_than_was_practised(delay_s, late_s):
    rig = RigParams(delay_s=delay_s)
    practised = practice_rig(rig)
    assert late_rig(rig).delay_s == pytest.approx(late_s)
    assert late_rig(rig).delay_s <= practised.delay_s + practised.delay_above_s


@pytest.mark.parametrize(
    ("keys", "optimizer", "updates"),
    [
        ({"config": "robust"}, "soap", 7),
        ({"config": "positions_only"}, "adam", 24),
        ({"config": "adaptive"}, "adam", 24),
        ({"optimizer": "adam"}, "adam", 24),
        ({"optimizer": "adam", "updates_per_round": 9}, "adam", 9),
    ],
)
def test_the_optimizer_suits_the_preset_and_the_updates_suit_it(tmp_path, keys, optimizer, updates):
    settings = plan_training(tmp_path, **keys).settings
    assert (settings.optimizer, settings.updates_per_round) == (optimizer, updates)


def test_a_drill_starts_its_shares_upright_swinging_and_hanging():
    twin = Twin(Contract(), RigParams(), 1, np.random.default_rng(0))
    arm, angle, _, speed = start_states(twin, 4000, StartMix(1, 0.5, 0.3)).T
    assert (arm.min(), arm.max()) == pytest.approx((-0.7, 0.7), abs=0.01)
    is_still = speed == 0
    shares = [
        is_still & (abs(abs(angle) - np.pi) <= 0.3),
        ~is_still,
        is_still & (abs(angle) <= 0.05),
    ]
    assert np.mean(shares, axis=1) == pytest.approx([0.5, 0.3, 0.2], abs=0.03)
    assert np.mean(angle[shares[0]] > 0) == pytest.approx(0.5, abs=0.05)
    assert np.ptp(angle[~is_still]) > 6 and np.ptp(speed) > 19


def test_practice_is_wider_than_the_rig_file_but_keeps_a_pendulum():
    assert wider_rig(RigParams(), 1.3).com_spread > RigParams().com_spread
    assert wider_rig(RigParams(), 1.3).bias_spread_rad > RigParams().bias_spread_rad
    assert wider_rig(RigParams(com_spread=0.9), 1.3).com_spread == 0.9


@pytest.mark.long
def test_the_learner_solves_cartpole(furuta, tmp_path):
    done = furuta("train", "--task", "cartpole", "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.splitlines()[-1].split("mean return ")[1].split()[0]) >= 195
    refused = furuta("eval", tmp_path / "run")
    assert refused.returncode == 2 and "CartPole" in refused.stderr


@pytest.mark.long
def test_the_classical_controller_is_a_sound_baseline(furuta):
    assert scores_of(furuta, "classical", "--episodes", 96)["success_rate"] >= 0.9


@pytest.mark.long
def test_the_sweep_shows_the_bundled_policy_s_margins(furuta, tmp_path):
    plot = tmp_path / "margins.png"
    words = ("--sweep", "--episodes", 2, "--duration", 6.5, "--out", plot)
    by_delay = dict(scores_of(furuta, bundled_policy(), *words)["delay_s"])
    assert all(by_delay[ms / 1000] == 1 for ms in range(5, 30, 5)) and by_delay[0.05] < 1
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
def test_the_adaptive_preset_trains_and_resumes(furuta, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainingTask, "final_episodes", 2)
    run = tmp_path / "run"
    for words in (("--config", "adaptive", "--out", run), ("--resume", run)):
        done = furuta("train", *words, "--steps", 1000)
        assert done.returncode == 0, done.stderr
    assert Checkpoint.load(run).position.passes_done == 2
    assert load(run).contract == load("robust").contract
    assert hasattr(load(run).controller, "findings")
    refused = furuta("train", "--config", "adaptive", "--rig", "qube-servo-2", "--out", run / "b")
    assert refused.returncode == 2 and "takes no --rig" in refused.stderr


@pytest.mark.long
def test_a_population_gets_its_scores_and_a_new_plot_each_time(furuta, tmp_path):
    rates = {}
    for name in ("adaptive", "robust"):
        done = furuta(
            "eval",
            name,
            "--population",
            "Wide",
            "--episodes",
            12,
            "--duration",
            7,
            "--json",
            cwd=tmp_path,
        )
        rates[name] = json.loads(done.stdout)["held_rate"]
    assert rates["adaptive"] >= 0.9 and rates["robust"] < 0.5
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "population-2.png",
        "population.png",
    ]


@pytest.mark.parametrize(
    ("episodes", "failures", "shortfall"),
    [
        (128, 0, MORE_EPISODES),
        (384, 0, ""),
        (384, 1, MORE_EPISODES),
        (640, 1, ""),
        (896, 4, "more success"),
    ],
)
def test_a_test_goes_on_only_while_it_is_in_doubt(episodes, failures, shortfall):
    scores = Scores(episodes, 1 - failures / episodes, *[0.0] * (len(Scores._fields) - 2))
    assert new_task().assess({}, scores, True, True).shortfall == shortfall
    assert new_task().assess({}, scores, True, True, is_centred=False).shortfall not in (
        "",
        MORE_EPISODES,
    )
