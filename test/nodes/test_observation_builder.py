"""The builder alone, with the test as its rig."""

import pytest
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from furuta_ros.contract.frame import JOINTS
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.msg import RigStatus
from furuta_ros.nodes import topics

VALUES = {"policy": "classical", "config": "classic"}


def test_late_lost_and_doubled_samples_are_counted_and_never_paired_wrongly(run_node, probe):
    transitions, scores = probe.listen(topics.TRANSITION), probe.listen(topics.EPISODE)
    run_node("observation_builder", **VALUES)
    statuses, joints = probe.publisher(topics.STATUS), probe.publisher(topics.JOINT_STATES)
    probe.diagnosis("observation_builder")
    contract_id = resolve_arguments(VALUES).contract.identity

    def header(episode, step):
        return Header(stamp=Time(nanoseconds=(100 * episode + step) * 10**7).to_msg())

    def send_status(episode, step, **changes):
        fields = {"sample": 100 * episode + step, "episode": episode, "step": step}
        fields |= {"state": RigStatus.RUNNING if step else RigStatus.READY, "answered": True}
        fields |= {"contract_id": contract_id, "tick_s": 0.01, "applied_action": step / 16}
        statuses.publish(RigStatus(header=header(episode, step), **fields | changes))

    def send_joints(episode, step):
        state = {"position": [step / 8, 0.0], "velocity": [0.0, 0.0]}
        joints.publish(JointState(header=header(episode, step), name=JOINTS, **state))

    def send(episode, step, **changes):
        send_joints(episode, step)
        send_status(episode, step, **changes)

    send(1, 0)
    send(1, 1, ended="time")
    for send_half in (send_joints, send_status):  # One topic runs ahead of the other.
        for step in range(3):
            send_half(2, step)
    probe.wait_until(lambda: len(transitions) == 3)
    send(2, 2)  # Doubled.
    send(1, 1, ended="time")  # Doubled, from the episode before.
    send_status(2, 3)  # Its joint state comes late.
    send(2, 4)
    probe.wait_until(lambda: len(transitions) == 4)
    send_joints(2, 3)
    send(2, 5, answered=False)
    send(2, 6, contract_id="another")
    send_status(2, 6, applied_action=float("nan"))
    send_status(2, 6, ended="time")
    probe.wait_until(lambda: len(scores) == 2 and len(transitions) == 6)

    assert [(t.episode, t.step, t.flaw, t.truncated) for t in transitions] == [
        (1, 1, "", True),
        (2, 1, "", False),
        (2, 2, "", False),
        (2, 4, "lost", False),
        (2, 5, "late", False),
        (2, 6, "", True),
    ]
    for each in (transition for transition in transitions if not transition.flaw):
        paired = (each.observation[0] * 8 + 1, each.action * 16, each.next_observation[0] * 8)
        assert paired == pytest.approx([each.step] * 3)
    assert (scores[1].steps, scores[1].flawed_steps, scores[1].ended) == (6, 3, "time")
    counts = probe.diagnosis("observation_builder", lambda values: values["bad_statuses"])
    keys = ("lost_samples", "doubled_samples", "late_transitions", "foreign_statuses")
    assert [counts[key] for key in keys] == ["1", "3", "1", "1"]
