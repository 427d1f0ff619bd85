import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract.action import ActionMapper, clip_action
from furuta_ros.contract.frame import Sample, theta_of
from furuta_ros.contract.reward import reward
from furuta_ros.contract.settings import Contract
from furuta_ros.contract.transition import TransitionBuilder
from furuta_ros.contract.velocity import VelocityFilter

ROW = np.array([True])


def sample(arm=0.0, theta=0.0, arm_speed=0.0, speed=0.0):
    return Sample.single(0.0, arm, theta + math.pi, arm_speed, speed)


def commands(actions, at=None, **keys):
    mapper, at = ActionMapper(Contract(**keys), 1), at or sample()
    mapper.reset(ROW, at)
    return [mapper.command(np.array([action]), at)[0] for action in actions]


@given(st.floats(-1e3, 1e3))
def test_theta_is_the_same_direction_within_a_half_turn(angle):
    theta = theta_of(np.array(angle))
    assert abs(theta) <= math.pi
    assert (np.sin(theta), np.cos(theta)) == pytest.approx(
        (-np.sin(angle), -np.cos(angle)), abs=1e-9
    )


def test_frames_stack_oldest_first_and_are_bounded():
    builder = TransitionBuilder(Contract(obs_history_len=3), 1)
    first = [0.1, math.sin(0.2), math.cos(0.2), 1, 2, 0]
    assert builder.start(ROW, sample(0.1, 0.2, 1, 2))[0] == pytest.approx(first * 3)
    step = builder.advance(np.array([0.5]), sample(3.0, 0, -500, 500))
    assert step.observation[0] == pytest.approx(first * 3)
    assert step.next_observation[0] == pytest.approx(
        [*first, *first, math.radians(135), 0, 1, -200, 200, 0.5]
    )
    assert step.next_observation.dtype == np.float32


@pytest.mark.parametrize(
    ("keys", "frame"),
    [
        ({"obs_include_velocities": False}, [0.1, 0, 1, 0.5]),
        ({"obs_include_prev_action": False}, [0.1, 0, 1, 1, 2]),
    ],
)
def test_observation_options(keys, frame):
    builder = TransitionBuilder(Contract(obs_history_len=2, **keys), 1)
    builder.start(ROW, sample())
    observation = builder.advance(np.array([0.5]), sample(0.1, 0, 1, 2)).next_observation
    assert observation.reshape(2, -1)[1] == pytest.approx(frame)


@given(*[st.floats(-limit, limit) for limit in (2.3, 3.1, 5, 30, 1)])
def test_the_reward_is_the_formula(arm, theta, arm_speed, speed, action):
    expected = 15 - (
        theta**2 + 0.001 * speed**2 + 0.5 * arm**2 + 0.005 * arm_speed**2 + 0.05 * action**2
    )
    expected += 5 * (abs(theta) <= math.pi / 12 and abs(speed) <= 2)
    result = reward(Contract(), sample(arm, theta, arm_speed, speed), np.array([action]), False)
    assert result[0] == pytest.approx(expected)


def test_a_hard_stop_terminates_and_time_truncates():
    builder = TransitionBuilder(Contract(episode_length_s=0.1, control_freq_hz=20), 1)
    builder.start(ROW, sample())
    stop = builder.advance(np.zeros(1), sample(arm=600 * 2 * math.pi / 1600))
    assert (stop.terminated[0], stop.truncated[0]) == (True, False)
    assert stop.reward[0] == pytest.approx(20 - 0.5 * math.radians(135) ** 2 - 5)
    end = builder.advance(np.zeros(1), sample())
    assert (end.terminated[0], end.truncated[0], end.reward[0]) == (False, True, 20)


@pytest.mark.parametrize("action", [[math.nan], [math.inf], [0.0, 0.0], []])
def test_a_bad_action_is_an_error(action):
    with pytest.raises(ValueError, match="action"):
        clip_action(action, 1)


def test_accel_mode_and_smoothing():
    assert clip_action([1e300], 1)[0] == 1
    assert commands([1, -0.5]) == [150, -75]
    assert commands([1, 1, 1, -1], action_smooth_window=3) == pytest.approx([50, 100, 150, 50])


def test_position_delta_starts_where_the_arm_stands_and_stops_at_the_limit():
    targets = commands([1, 1, 1, -1], sample(arm=2.1), action_mode="position_delta")
    limit = math.radians(125)
    assert targets == pytest.approx([2.14, 2.18, limit, limit - 0.04])


def test_velocity_mode_by_hand():
    # v goes 0 → 1.5 → 1.45 after blending with the measured 1.0, then to 2.0 → 1.9.
    accels = commands([1, 0.4, 0.4], sample(arm_speed=1.0), action_mode="velocity")
    assert accels == pytest.approx([150, 55, 10])


def test_the_filter_is_a_20_hz_low_pass_of_the_difference():
    speeds, low_pass = 0.0, VelocityFilter(1)
    gain = 0.01 / (0.01 + 1 / (2 * math.pi * 20))
    for tick in range(1, 6):
        speeds += gain * (3.0 - speeds)
        result = low_pass.update(np.array([tick / 100]), np.array([[0.03, -0.03]]) * tick)
        assert result[0] == pytest.approx([speeds, -speeds])
