"""What the critics are told of rewards, episode ends and gaps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract.settings import Contract
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.contract.transition import Transitions
from furuta_ros.learning.fine_tuning.model_free import OnlineSac
from furuta_ros.learning.sac.algorithm import Sac
from furuta_ros.learning.sac.recipe import REWARD_SCALE, for_learning, new_actor
from furuta_ros.learning.sac.replay import ReplayBuffer
from furuta_ros.learning.sac.returns import Returns
from furuta_ros.policy.actor import untrained_actor


def transition(number, reward=1.0, end="", width=1):
    """From an observation filled with `number` to one filled with `number + 0.5`."""
    before = np.full(width, float(number))
    values = (before, 0.1, reward, before + 0.5, end == "terminated", end == "truncated")
    return Transitions(*(np.array([value]) for value in values))


STEP = st.tuples(st.floats(-5, 5), st.sampled_from(["", "", "", "terminated", "truncated"]))


@given(st.lists(STEP, min_size=1, max_size=20), st.integers(1, 5))
def test_returns_stop_at_the_end_of_an_episode(steps, length):
    returns = Returns(length, 0.9)
    rows = [row for i, step in enumerate(steps) for row in returns.push(transition(i, *step))]
    rows = np.concatenate(rows + returns.flush())
    assert len(rows) == len(steps)
    for first, (observation, _, later, previous, total, discount) in enumerate(rows):
        last = first
        while last + 1 < min(first + length, len(steps)) and not steps[last][1]:
            last += 1
        rewards = [reward * 0.9**i for i, (reward, _) in enumerate(steps[first : last + 1])]
        assert (observation, later) == (first, last + 0.5)
        assert total == pytest.approx(sum(rewards), abs=1e-5)
        assert discount == pytest.approx(0.9 ** len(rewards) * (steps[last][1] != "terminated"))
        assert previous == pytest.approx(0.1 if first and not steps[first - 1][1] else 0)


@pytest.mark.parametrize(("end", "value"), [("truncated", 2.0), ("terminated", 1.0)])
def test_truncation_bootstraps_and_termination_does_not(end, value):
    """One state pays 1 for ever. At a discount of a half that is worth 2, unless it ends."""
    recipe = TrainingSettings(
        discount=0.5, hidden=(16,), initial_temperature=1e-6, target_entropy=-10
    )
    rng, scale = np.random.default_rng(0), np.zeros(1, "f4")
    sac = Sac(recipe, untrained_actor(scale, recipe.layers, rng), rng)
    replay, returns = ReplayBuffer(100, scale, np.ones(1), rng), Returns(1, recipe.discount)
    for action in np.linspace(-1, 1, 100):
        replay.add(*returns.push(transition(0, end=end)._replace(action=np.array([action]))))
    for _ in range(400):
        sac.update(replay.sample(32), 0.01)
    values = sac.critics.forward(replay.sample(32).state_action)
    assert float(values.mean()) == pytest.approx(value, abs=0.05)


def test_a_fall_costs_the_same_time_upright_at_any_rate():
    def frames(*cosines):
        return np.array([[0, 0, cos, 0, 0, 0] for cos in cosines], float)

    before, after, none = frames(1, 1, 0, 0), frames(1, 0, 1, 0), np.zeros(4, bool)
    step = Transitions(before, np.zeros(4), np.full(4, 15.0), after, none, none)
    for rate in (50, 100):
        learned = for_learning(
            Contract(control_freq_hz=rate), TrainingSettings(fall_cost_s=2), step
        )
        assert learned.reward / REWARD_SCALE == pytest.approx([0, -2 * 5 * rate, 0, 0])


def test_a_terminal_step_pays_for_the_offset_that_it_forfeits():
    contract, recipe = Contract(), TrainingSettings(discount=0.9)
    rewards = [
        for_learning(contract, recipe, transition(0, 15.0, end)).reward[0] / REWARD_SCALE
        for end in ("", "truncated", "terminated")
    ]
    assert rewards == pytest.approx([0, 0, -sum(15 * 0.9**i for i in range(1, 500))])


def test_no_return_crosses_a_missing_transition():
    contract = Contract()
    learner = OnlineSac(
        contract, new_actor(contract, np.random.default_rng(0)).to_tensors(), 0, True
    )
    for step in [*range(1, 10), *range(11, 30)]:
        learner.add(step, transition(step, width=6))
    learner.break_off()
    while learner.work():
        pass
    starts, ends = learner.replay.newest(len(learner.replay))[:, [0, 7]].T
    assert len(starts) == 28
    assert ends[starts < 10].max() == 9.5
    assert (ends - starts).max() == 5.5
