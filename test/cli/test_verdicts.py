"""What a failed run says of itself, and that the commands which it prints do what it says."""

import json
from pathlib import Path

import pytest

from furuta_ros import api
from furuta_ros.contract import read_rig


@pytest.fixture
def long_pendulum(launch):
    """The launch of a policy for the stock rig on a pendulum twice as long, recorded in `first`."""
    Path("long one.yaml").write_text("pendulum_com_m: 0.11")
    values = {"policy": "robust", "rig": "long one.yaml", "duration": 8, "record": "first"}
    graph = launch("sim", lockstep=True, domain_randomization=False, **values)
    graph.wait()
    return graph


@pytest.mark.long
def test_an_unlike_rig_is_named_and_the_next_command_measures_it(long_pendulum, call, printed):
    assert "Verdict:" in long_pendulum.output and "its pendulum is longer" in long_pendulum.output
    figures = json.loads(call("report", "first", "--json", "--rig", "rig.yaml")[1])
    assert (figures["verdict"], figures["twin_fits"]) == ("unlike_rig", False)
    status, out, _ = call(*printed(call("report", "first")[1]))
    assert status == 0 and printed(out)[:3] == ["train", "--rig", "my_rig.yaml"]
    assert read_rig("my_rig.yaml").swing_freq_rad_s == pytest.approx(9.3, rel=0.06)
    assert "The twin fits." in call("report", "first", "--rig", "my_rig.yaml")[1]


@pytest.mark.long
@pytest.mark.parametrize("by_way_of", ["launch", "report"])
def test_the_next_commands_lead_to_a_policy_that_balances(
    long_pendulum, call, printed, launch, by_way_of
):
    text = long_pendulum.output
    if by_way_of == "report":
        text = call(*printed(call("report", "first")[1]))[1]
    status, out, _ = call(*printed(text))
    true = api.evaluate("my_policy", rig="long one.yaml", domain_randomization=False)
    assert status == 0 and true.scores.held_rate > 0.9
    _, graph, policy = printed(out)
    again = launch(graph, policy=policy.removeprefix("policy:="), duration=10, lockstep=True)
    assert again.wait() == 0 and "stayed balanced" in again.output


@pytest.mark.parametrize(("duration_s", "is_told"), [(3, True), (5, True), (8, False)])
def test_scores_state_their_window(call, duration_s, is_told):
    out = call("eval", "robust", "--duration", duration_s, "--episodes", 2)[1]
    assert "of its last 4 s" in out
    assert (f"an episode of {duration_s}.0 s leaves" in out) == is_told
