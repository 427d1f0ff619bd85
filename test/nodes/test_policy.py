"""The policy node alone, with the test as its builder and its learner."""

import array
import itertools

import numpy as np

from furuta_ros.contract.observation import observation_fields
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.msg import Observation, PolicyWeights
from furuta_ros.nodes import topics
from furuta_ros.policy.actor import untrained_actor
from furuta_ros.policy.tensor_file import encode_tensors


def test_weights_are_swapped_between_ticks_and_bad_ones_are_refused(run_node, probe):
    policy, rng = resolve_arguments({"policy": "robust"}).policy, np.random.default_rng(0)
    width = len(observation_fields(policy.contract))
    values = rng.normal(0, 0.3, (1, width)).astype("f4")
    actors = [policy, *(untrained_actor(np.ones(width, "f4"), [32], rng) for _ in range(11))]
    actions, samples = probe.listen(topics.ACTION), itertools.count(1)
    node = run_node("policy", policy="robust")
    observations, weights = probe.publisher(topics.OBSERVATION), probe.publisher(topics.WEIGHTS)
    probe.diagnosis("policy")

    def observe(count, episode=1):
        for sample in itertools.islice(samples, count):
            observations.publish(
                Observation(sample=sample, episode=episode, values=values[0].tolist())
            )
        probe.wait_until(lambda: actions and actions[-1].sample == sample)
        return actions[-count:]

    def send(version, tensors, **changes):
        content = array.array("B", encode_tensors(tensors))
        fields = {"contract_id": policy.contract.identity, "actor": content} | changes
        weights.publish(PolicyWeights(version=version, **fields))

    observe(1)
    for version in range(1, 11):
        send(version, actors[version].to_tensors())
        while observe(5)[-1].policy_version != version:
            pass

    good = actors[11].to_tensors()
    narrow = untrained_actor(np.ones(width - 1, "f4"), [32], rng).to_tensors()
    refusals = [
        (good | {"actor.0.bias": good["actor.0.bias"] * np.nan}, {}),
        (good, {"contract_id": "another"}),
        (narrow, {}),
        (good, {"actor": array.array("B", encode_tensors(good)[:-9])}),
    ]
    for count, (tensors, changes) in enumerate(refusals, start=1):
        send(11, tensors, **changes)
        probe.diagnosis("policy", lambda values, n=count: values["refused_weights"] == str(n))
        assert observe(1)[0].policy_version == 10
    assert "Refusing weights 11: tensor actor.0.bias is not finite" in node.output
    assert [action.sample for action in actions] == list(range(1, len(actions) + 1))
    for action in actions:
        assert action.action == actors[action.policy_version](values)[0, 0]

    send(11, good, episode=2, explore=True)
    while observe(1)[0].policy_version != 11:
        pass
    for episode, explores in ((1, False), (2, True), (3, False)):
        answers = observe(5, episode)
        assert {answer.exploring for answer in answers} == {explores}
        assert len({answer.action for answer in answers}) == (5 if explores else 1)

    # Once their episode is over, weights give way to those that were last named the best.
    for version, best_version, after in ((12, 0, 0), (13, 12, 12), (14, 5, 12), (15, 15, 15)):
        send(version, actors[version - 10].to_tensors(), episode=4, best_version=best_version)
        while observe(1, episode=4)[0].policy_version != version:
            pass
        answer = observe(1, episode=5)[0]
        assert answer.policy_version == after
        assert answer.action == actors[max(0, after - 10)](values)[0, 0]
