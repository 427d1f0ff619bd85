"""The adaptive policy on the twin: what it holds, what it works out, and what it says."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from furuta_ros.contract import RigParams, Sample, read_rig
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.observation import FrameStack, observation_bounds
from furuta_ros.contract.scores import summarize
from furuta_ros.errors import UserError
from furuta_ros.policy import load, saved
from furuta_ros.policy.adaptive.features import MIRROR_SIGNS, RigEstimator
from furuta_ros.recordings.reading import read_recording
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.evaluation import run_episodes
from furuta_ros.sim.population import NO_SPREADS, POPULATIONS
from furuta_ros.sim.randomization import stretched

CONTRACT = load("adaptive").contract
MIRROR = np.tile([-1, -1, 1, -1, -1, -1], 4)


def scores_on(rigs, duration_s=12, policy=None, push_rad_s=0):
    contract = CONTRACT.replace(episode_length_s=duration_s)
    return summarize(run_episodes(policy or load("adaptive"), contract, rigs, 0, push_rad_s))


def drive(policy, rigs, ticks, signs=(1, 1, 1, 1, 1, 1)):
    """Run through plugs that may be swapped. Returns what the policy saw, (ticks, N, 24)."""
    batch, seen = TwinBatch(CONTRACT, rigs[0], len(rigs), np.random.default_rng(0)), []
    for row, rig in enumerate(rigs):
        batch.twin.change_rig(row, rig)
    batch.reset(np.ones(len(rigs), bool))
    for _ in range(ticks):
        seen.append(batch.observation * np.tile(signs, 4))
        batch.step(policy(seen[-1]) * signs[0])
    return np.array(seen, np.float32)


def test_it_has_the_contract_of_robust_and_gives_up_little_on_the_stock_rig():
    assert load("policies/robust").contract == CONTRACT
    scores = scores_on([RigParams()] * 100, 8)
    assert scores.success_rate >= 0.99 and scores.time_to_upright_s <= 1.3
    assert scores.mean_abs_action_change <= 0.08


@pytest.mark.long
@pytest.mark.parametrize("name", ["steval-edukit01", "Piyushiitk24", "qube-servo-2"])
def test_it_holds_a_published_rig(name):
    assert read_rig(name).swing_freq_rad_s < 0.9 * RigParams().swing_freq_rad_s
    assert scores_on([read_rig(name)] * 20).held_rate >= 0.9


@pytest.mark.long
def test_missed_ticks_leave_the_arm_at_the_centre_for_a_minute():
    seen = drive(load("adaptive"), [RigParams(missed_tick_share=0.05)] * 4, 3000)
    assert (seen[250:, :, -4] > 0.96).all()
    assert np.abs(seen[250:, :, -6]).reshape(-1, 250, 4).mean(axis=1).max() < 0.1


def test_it_stays_up_with_a_bent_magnet_at_any_phase():
    phases = np.linspace(-math.pi, math.pi, 24)
    bent = [RigParams(magnet_bend_rad=math.radians(4), magnet_phase_rad=each) for each in phases]
    scores = scores_on(bent)
    assert (scores.held_rate, scores.falls) == (1, 0)


def test_it_comes_back_up_after_a_push_and_the_scores_say_so():
    scores = scores_on([RigParams()] * 8, 10, push_rad_s=15)
    # A pendulum may swing through upright once more, depending on the processor's rounding.
    assert scores.held_rate == 1 and 8 <= scores.falls <= 12
    assert 0.1 < scores.recovery_time_s < 1.5


def test_a_push_is_not_taken_for_another_pendulum():
    # A rig whose estimates the push has spoiled is slow to stand again. That leaves 0.8 in time.
    rigs, contract = POPULATIONS["wide"].draw_many(128, 1), CONTRACT.replace(episode_length_s=12)
    episodes = run_episodes(load("adaptive"), contract, rigs, 0, push_rad_s=15)
    assert np.mean([episode.recovery_time_s < 1.3 for episode in episodes]) >= 0.87


def test_a_push_that_sends_it_round_is_not_taken_for_a_spin():
    assert scores_on([RigParams()] * 64, 10, push_rad_s=25).held_rate >= 0.95


@pytest.mark.parametrize(
    ("friction", "words"),
    [
        ({"viscous_friction_nm_s": 6e-5}, ""),
        ({"viscous_friction_nm_s": 3e-4}, "friction is too high"),
        ({"dry_friction_nm": 0.01}, "hardly answers the arm"),
    ],
)
def test_it_swings_up_on_a_stiff_bearing_or_says_why_not(friction, words):
    policy = load("adaptive")
    scores = scores_on([RigParams(friction_factor=1, **friction)] * 6, 8, policy)
    assert scores.held_rate == (not words)
    for row in range(6):
        said = policy.controller.obstacle(row)
        assert words in said and bool(said) == bool(words)
        assert not policy.controller.wiring_fault(RigParams(), row)


def test_it_works_out_each_rig_of_a_population():
    policy, rigs = load("adaptive"), POPULATIONS["wide"].draw_many(40, 3)
    drive(policy, rigs, 400)
    for row, rig in enumerate(rigs):
        found = policy.controller.findings(row)
        offset = rig.tilt_left_rad - 2 * rig.magnet_bend_rad * math.sin(rig.magnet_phase_rad)
        assert found.swing_freq_rad_s == pytest.approx(rig.swing_freq_rad_s, rel=0.06)
        assert found.coupling == pytest.approx(rig.coupling, rel=0.25)
        assert found.balance_offset_rad == pytest.approx(offset, abs=0.015)
        assert found.delay_s == pytest.approx(rig.delay_s + rig.motor_lag_s, abs=0.006)


@pytest.mark.parametrize(
    "signs", [(-1, 1, 1, -1, 1, -1), (1, -1, 1, 1, -1, 1)], ids=["motor", "encoder"]
)
def test_a_reversed_motor_or_encoder_is_named_within_1_5_s(signs):
    policy = load("adaptive")
    drive(policy, POPULATIONS["wide"].draw_many(40, 4), 75, signs)
    for row in range(40):
        assert "reverse_motor: true" in policy.controller.wiring_fault(RigParams(), row)
    assert "reverse_motor: false" in policy.controller.wiring_fault(RigParams(reverse_motor=True))


def altered(changes):
    """The policy and its last 4 s of θ, 20 s after each of a batch of stock rigs was changed."""
    policy, rig, thetas = load("adaptive"), RigParams(**NO_SPREADS), []
    batch = TwinBatch(CONTRACT, rig, len(changes), np.random.default_rng(0))
    for tick in range(1200):
        for row, keys in enumerate(changes if tick == 200 else ()):
            batch.twin.alter_rig(row, rig.replace(**keys))
        batch.step(policy(batch.observation))
        thetas.append(batch.sample.theta)
    return policy.controller, batch.twin.rigs, np.abs(thetas[-200:]).max(axis=0)


def test_it_follows_a_pendulum_that_is_made_longer_or_shorter():
    sizes_m = (0.03, 0.09, 0.119, 0.16, 0.2)
    adaptive, rigs, worst_rad = altered([stretched(RigParams(), each) for each in sizes_m])
    assert worst_rad.max() < math.radians(15)
    for row, rig in enumerate(rigs):
        assert adaptive.findings(row).swing_freq_rad_s == pytest.approx(rig.swing_freq_rad_s, 0.12)


def test_a_delay_beyond_its_range_is_reported_as_such():
    delays_s = (0.014, 0.08, 0.1)
    adaptive = altered([{"delay_s": each} for each in delays_s])[0]
    for row, delay_s in enumerate(delays_s):
        assert adaptive.findings(row).delay_s == pytest.approx(delay_s, abs=0.021)
        assert ("beyond the delays" in adaptive.obstacle(row)) == (delay_s > 0.06)


def test_a_rig_that_has_balanced_is_never_called_reversed():
    policy, rigs = load("adaptive"), [RigParams()] * 4
    drive(policy, rigs, 150)
    drive(policy, rigs, 150, (1, -1, 1, 1, -1, 1))
    assert not any(policy.controller.wiring_fault(RigParams(), row) for row in range(4))


@pytest.mark.parametrize("name", ["balances", "partial", "swings"])
def test_it_reads_a_real_rig_s_recording(name):
    log = Path(__file__).parents[3] / "shared" / "rig-data" / f"{name}.npz"
    if not log.exists():
        pytest.skip("the real rig's recordings are not here")
    episode, policy = read_recording(log).episodes[0], load("adaptive")
    frames, samples = FrameStack(CONTRACT, 1), np.transpose(episode.samples)
    policy(frames.reset(ONLY_ROW, Sample.single(*samples[0])))
    for sample, action in zip(samples[1:], episode.actions[:-1, None], strict=True):
        policy(frames.push(Sample.single(*sample), action))
        assert not policy.controller.wiring_fault(RigParams())
    assert policy.controller.findings().swing_freq_rad_s == pytest.approx(12.3, rel=0.03)


def test_one_rig_alone_a_batch_and_a_reset_row_all_agree():
    policy = load("adaptive")
    seen = drive(policy, POPULATIONS["wide"].draw_many(3, 0), 120)
    policy.reset()
    together = np.array([policy(tick) for tick in seen])
    policy.reset(np.array([False, True, False]))
    again = np.array([policy(tick) for tick in seen])
    policy.reset()
    alone = np.array([policy(tick[1:2]) for tick in seen])
    np.testing.assert_allclose(alone[:, 0], together[:, 1], atol=1e-4)
    np.testing.assert_allclose(again[:, 1], together[:, 1], atol=1e-6)
    assert np.abs(again[:, 0] - together[:, 0]).max() > 0.05  # That row remembered.


def test_the_mirror_image_of_a_run_has_the_mirrored_features():
    one, other = RigEstimator(CONTRACT, 3), RigEstimator(CONTRACT, 3)
    for tick in drive(load("adaptive"), POPULATIONS["wide"].draw_many(3, 0), 150):
        expected = one(tick) * list(MIRROR_SIGNS.values())
        np.testing.assert_allclose(other(tick * MIRROR), expected, atol=1e-3)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([1, 3]), st.sampled_from([0, 0.01, 1]))
def test_any_observations_give_finite_actions(seed, count, scale):
    policy, bounds = load("adaptive"), scale * observation_bounds(CONTRACT)
    for observations in np.random.default_rng(seed).uniform(-bounds, bounds, (150, count, 24)):
        assert (np.abs(policy(observations)) <= 1).all()


def test_a_newer_format_and_a_contract_that_it_cannot_use_are_refused(tmp_path):
    tensors = saved.read_policy_tensors(bundled_policy("adaptive"))
    saved.save(tmp_path / "new", CONTRACT, tensors | {"adaptive.format": np.array([2])})
    saved.save(tmp_path / "short", CONTRACT.replace(obs_history_len=2), tensors)
    for name, words in (("new", "upgrade furuta_ros"), ("short", "obs_history_len of 4")):
        with pytest.raises(UserError, match=words):
            load(tmp_path / name)


def test_a_folder_of_the_same_name_comes_before_the_bundled_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert hasattr(load("policies/adaptive").controller, "findings")
    shutil.copytree(bundled_policy("robust"), "adaptive")
    assert not hasattr(load("adaptive").controller, "findings")
    with pytest.raises(UserError, match="runs/adaptive does not exist"):
        load("runs/adaptive")
