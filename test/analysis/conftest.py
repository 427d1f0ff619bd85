"""Bags written as `ros2 bag record` lays them out, and the real rig's recordings."""

from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from furuta_ros.recordings.bag.tables import typestore

RESETTING, READY, RUNNING, STOPPED = range(4)
EPOCH_NS = 1_800_000_000 * 10**9


def message(type_name, stamp_ns, **fields):
    """A message whose other fields are zero or empty."""
    types = typestore().types
    stamp = types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    blank = {
        name: "" if kind == ("string", 0) else 0 if node.name == "BASE" else np.zeros(0, "f4")
        for name, (node, kind) in typestore().fielddefs[type_name][1]
    }
    header = types["std_msgs/msg/Header"](stamp, "")
    return types[type_name](**blank | {"header": header} | fields)


def graph_messages(episodes, contract_id=""):
    """(topic, message) as the graph publishes `episodes`, with a reset before each."""
    start_ns, number = EPOCH_NS, 0
    for episode, trajectory in enumerate(episodes, 1):
        time_s, *state = trajectory.samples
        rows = [(-0.06, RESETTING, 0), (-0.02, READY, 0), (0.0, READY, 0)]
        rows += [(time_s[row] - time_s[0], RUNNING, row) for row in range(1, len(time_s))]
        rows += [(rows[-1][0] + 0.02, STOPPED, len(time_s) - 1)]
        for offset_s, phase, row in rows:
            stamp_ns, number = start_ns + round(offset_s * 1e9), number + 1
            arm, pendulum, *speeds = (float(column[row]) for column in state)
            ids = {"sample": number, "episode": episode}
            joints = {
                "name": ["arm_joint", "pendulum_joint"],
                "position": np.array([arm, pendulum]),
                "velocity": np.array(speeds),
                "effort": np.zeros(0),
            }
            yield "joint_states", message("sensor_msgs/msg/JointState", stamp_ns, **joints)
            tick = {"state": phase, "contract_id": contract_id}
            if phase == RUNNING:
                tick |= {"answered": True, "latency_s": 0.003}
                tick |= {"applied_action": trajectory.actions[row - 1]}
            yield "rig/status", message("furuta_ros/msg/RigStatus", stamp_ns, **ids, **tick)
            if offset_s < 0 or phase == STOPPED:
                continue
            seen = {"motor_pos": arm, "theta": pendulum % (2 * np.pi) - np.pi}
            seen |= {"motor_vel": speeds[0], "pendulum_vel": speeds[1]}
            yield "observation", message("furuta_ros/msg/Observation", stamp_ns, **ids, **seen)
            if row < len(time_s) - 1:
                answer = {"action": trajectory.actions[row]}
                yield "action", message("furuta_ros/msg/Action", stamp_ns, **ids, **answer)
        start_ns = stamp_ns + 10**9


def write_bag(path, messages, storage="MCAP", compression="NONE", store=None):
    store = store or typestore()
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    if compression != "NONE":
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for index, (topic, content) in enumerate(messages):
            type_name = content.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(f"/{topic}", type_name, typestore=store)
            serialised = store.serialize_cdr(content, type_name)
            writer.write(connections[topic], EPOCH_NS + index, serialised)
    return path


@pytest.fixture(scope="session")
def bags():
    """The helpers above, as attributes."""
    helpers = {"message": message, "messages": graph_messages, "write": write_bag}
    return type("Bags", (), helpers)


@pytest.fixture(scope="session")
def rig_data():
    folder = Path(__file__).resolve().parents[3] / "shared" / "rig-data"
    if not folder.is_dir():
        pytest.skip("the real rig's recordings are not beside the checkout")
    return folder
