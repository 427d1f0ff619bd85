"""Users' controllers in the graph: their state, their gains, and nodes of their own."""

import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data

from furuta_ros.msg import Action, Observation
from furuta_ros.nodes import topics
from furuta_ros.recordings.reading import read_recording

COUNTER = """
from furuta_ros.policy import Gain
class Counter:
    step = Gain(0.001, -1, 1, "What each tick adds.")
    def reset(self):
        self.total = 0
    def __call__(self, observations):
        self.total += self.step
        return [[self.total]]
class Constant(Counter):
    def __call__(self, observations):
        return [[self.step]]
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "mine.py").write_text(COUNTER)
    return tmp_path / "mine.py"


@pytest.mark.long
def test_state_lasts_an_episode_and_every_node_has_the_same_settings(launch, code, tmp_path):
    values = {"duration": 0.1, "episodes": 2, "record": tmp_path / "bag", "gains.step": "0.125"}
    assert launch("sim", policy=f"{code}:Counter", lockstep=True, **values).wait() == 0
    run = read_recording(tmp_path / "bag")
    assert [list(8 * each.actions[:-1]) for each in run.episodes] == [[1, 2, 3, 4, 5]] * 2
    assert run.contract.episode_length_s == 0.1


def test_a_gain_is_a_parameter_that_keeps_to_its_range(launch, probe, code):
    actions = probe.listen(topics.ACTION)
    launch("sim", policy=f"{code}:Constant", lockstep=True)
    probe.wait_until(lambda: actions)
    names = {"names": ["gains.step"]}
    (described,) = probe.request(
        DescribeParameters, "policy/describe_parameters", **names
    ).descriptors
    span = described.floating_point_range[0]
    assert (span.from_value, span.to_value, described.read_only) == (-1, 1, False)
    assert described.description == "What each tick adds."

    def set_gain(value):
        change = [Parameter("gains.step", value=value).to_parameter_msg()]
        return probe.request(SetParameters, "policy/set_parameters", parameters=change).results[0]

    for value in (0.25, -1, 0):
        assert set_gain(value).successful
        probe.wait_until(lambda v=value: actions[-1].action == v)
    for value in (1.5, 2, float("nan")):
        assert "Min: -1.0, Max: 1.0" in set_gain(value).reason
    assert not set_gain("much").successful
    assert (
        probe.request(GetParameters, "policy/get_parameters", **names).values[0].double_value == 0
    )


def test_a_gain_acts_on_the_next_observation(run_node, probe, code):
    actions = probe.listen(topics.ACTION)
    run_node("policy", policy=f"{code}:Constant")
    observations = probe.publisher(topics.OBSERVATION)
    probe.diagnosis("policy")
    for sample in range(1, 6):
        change = [Parameter("gains.step", value=sample / 8).to_parameter_msg()]
        probe.request(SetParameters, "policy/set_parameters", parameters=change)
        observations.publish(Observation(sample=sample, values=[0.0] * 24))
        probe.wait_until(lambda n=sample: len(actions) == n)
        assert actions[-1].action == sample / 8


def test_a_controller_is_reset_once_an_episode(run_node, probe, code):
    """An episode's first sample may be offered many times, and a reset may be slow."""
    actions = probe.listen(topics.ACTION)
    run_node("policy", policy=f"{code}:Counter", **{"gains.step": 0.125})
    observations = probe.publisher(topics.OBSERVATION)
    probe.diagnosis("policy")
    for sample, (episode, step) in enumerate([(1, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 0)], 1):
        observations.publish(
            Observation(sample=sample, episode=episode, step=step, values=[0.0] * 24)
        )
    probe.wait_until(lambda: len(actions) == 6)
    assert [8 * each.action for each in actions] == [1, 2, 3, 1, 2, 1]


@pytest.mark.long
def test_the_default_policy_s_findings_are_in_the_diagnostics(launch, probe):
    launch("sim", lockstep=True, rig="qube-servo-2", domain_randomization=False)
    probe.diagnosis("policy", lambda values: values["swing_freq_rad_s"])
    values = probe.diagnosis("policy")
    assert float(values["swing_freq_rad_s"]) == pytest.approx(10.68, rel=0.03)
    assert float(values["coupling"]) == pytest.approx(0.99, rel=0.15)
    assert abs(float(values["balance_offset_rad"])) < 0.02


@pytest.mark.long
def test_too_much_friction_and_a_fall_are_said_in_words(launch, probe, tmp_path):
    (tmp_path / "stiff.yaml").write_text("viscous_friction_nm_s: 4e-4")
    stiff = launch("sim", lockstep=True, rig=tmp_path / "stiff.yaml", duration=7, namespace="stiff")
    seen, graph = probe.listen(topics.OBSERVATION), launch("sim", lockstep=True)
    probe.wait_until(lambda: seen and seen[-1].step > 200)
    assert probe.call("sim/poke").success
    probe.wait_until(lambda: max(abs(each.theta) for each in seen[-50:]) > 2)
    until = seen[-1].step + 400
    probe.wait_until(lambda: seen[-1].step > until)
    assert graph.interrupt() == 0 and "fell and recovered" in graph.output
    assert "back up after" in graph.output and "success" not in graph.output
    assert stiff.wait() == 0 and stiff.output.count("friction is too high") == 1


@pytest.mark.long
def test_the_rig_says_why_it_ignores_answers(launch, probe):
    graph = launch("sim", policy="external", lockstep=True)
    seen = probe.listen(topics.OBSERVATION)
    probe.wait_until(lambda: seen)
    unreliable = probe.node.create_publisher(Action, "action", qos_profile_sensor_data)
    graph.wait_for_output("publish them with reliable QoS")
    probe.node.destroy_publisher(unreliable)
    actions, first = probe.publisher(topics.ACTION, subscribers=2), seen[0]

    def is_told(words, **fields):
        actions.publish(Action(**fields))
        probe.diagnosis("sim_twin", lambda values: words in values["message"])
        graph.wait_for_output(words)

    is_told("copy `header` and `sample` to each", sample=first.sample)
    actions.publish(Action(sample=first.sample, header=first.header))
    probe.wait_until(lambda: seen[-1].step == 1)
    is_told("come late: each must arrive within 20 ms", sample=first.sample, header=first.header)
    is_told("copy `header` and `sample` to each", header=seen[-1].header)
    assert seen[-1].step == 1
    probe.publisher(topics.ACTION)
    graph.wait_for_output("several nodes publish actions")


@pytest.mark.long
def test_the_arm_s_target_is_set_at_launch_and_while_it_runs(launch, probe):
    seen = probe.listen(topics.OBSERVATION)
    launch("sim", lockstep=True, arm_target_rad=1, domain_randomization=False)

    def rests_at(angle_rad):
        return len(seen) > 50 and all(
            abs(each.motor_pos - angle_rad) < 0.15 and abs(each.theta) < 0.1 for each in seen[-50:]
        )

    probe.wait_until(lambda: rests_at(1))
    for value, is_taken in ((2.0, False), (-1, True)):
        given = [Parameter("arm_target_rad", value=value).to_parameter_msg()]
        answer = probe.request(SetParameters, "/policy/set_parameters", parameters=given)
        assert answer.results[0].successful == is_taken
    probe.wait_until(lambda: rests_at(-1))
