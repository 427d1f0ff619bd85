import os
import random
import shutil
import signal
import sqlite3
import struct
import warnings
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import lz4.frame
import numpy as np
import pytest
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader
from mcap_ros2.decoder import DecoderFactory
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from furuta_ros import api
from furuta_ros.contract.frame import Sample
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.nodes import topics
from furuta_ros.recordings import recording
from furuta_ros.recordings.bag.tables import typestore
from furuta_ros.recordings.recording import Trajectory

load_recording = partial(api.load_recording, pendulum_zero="hanging")  # Made-up motion shows none.


def made_up(seed, count=120):
    rng = np.random.default_rng(seed)
    time_s = np.cumsum(rng.integers(15, 25, count)) / 1000
    arm, swing, *speeds, actions = rng.uniform(-0.3, 0.3, (5, count)).astype("f4").astype("f8")
    actions[-1] = np.nan
    return Trajectory(
        Sample(time_s, arm, np.pi + swing, *speeds), actions, *np.full((5, count), np.nan)
    )


EPISODES = [made_up(0), made_up(1)]


@pytest.fixture(scope="module")
def messages(bags):
    return list(bags.messages(EPISODES))


def assert_holds_the_episodes(run):
    assert len(run.episodes) == len(EPISODES)
    for found, written in zip(run.episodes, EPISODES, strict=True):
        ticks_s = np.diff(written.samples.time_s)
        np.testing.assert_allclose(np.diff(found.samples.time_s), ticks_s, atol=1e-8)
        np.testing.assert_allclose(found.samples[1:], written.samples[1:], atol=1e-6)
        np.testing.assert_array_equal(found.actions, written.actions)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [("MCAP", mode) for mode in ("NONE", "FILE", "MESSAGE", "STORAGE")]
    + [("SQLITE3", mode) for mode in ("NONE", "FILE", "MESSAGE")],
)
def test_every_storage_gives_the_episodes(bags, messages, tmp_path, storage, compression):
    bag = bags.write(tmp_path / "run é", messages, storage, compression)
    bag = bag.rename(tmp_path / "mon essai é #1?")
    before = sorted(bag.iterdir())
    run = load_recording(bag)
    assert_holds_the_episodes(run)
    assert run.timing()["latency_median_ms"] == 3
    assert sorted(bag.iterdir()) == before


@pytest.mark.parametrize("checksum", ["none", "right", "wrong"])
def test_lz4_chunks_and_their_checksums(messages, tmp_path, checksum):
    def record(opcode, body):
        return struct.pack("<BQ", opcode, len(body)) + body

    def text(word):
        return struct.pack("<I", len(word)) + word.encode()

    types = {topic: content.__msgtype__ for topic, content in messages}
    keys = {topic: struct.pack("<H", index) for index, topic in enumerate(types, 1)}
    records = b""
    for topic, key in keys.items():
        records += record(3, key + text(types[topic]) + text("ros2msg") + text(""))
        records += record(4, key + key + text(f"/{topic}") + text("cdr") + text(""))
    for topic, content in messages:
        serialised = typestore().serialize_cdr(content, types[topic])
        records += record(5, keys[topic] + bytes(20) + serialised)
    crc = {"none": 0, "right": zlib.crc32(records), "wrong": zlib.crc32(records[1:])}[checksum]
    packed = lz4.frame.compress(records)
    chunk = struct.pack("<QQQI", 0, 0, len(records), crc) + text("lz4")
    chunk += struct.pack("<Q", len(packed)) + packed
    file = tmp_path / "run.mcap"
    file.write_bytes(b"\x89MCAP0\r\n" + record(6, chunk) + record(15, bytes(4)))
    if checksum == "wrong":
        with pytest.raises(UserError, match="damaged"):
            load_recording(file)
    else:
        assert_holds_the_episodes(load_recording(file))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_split_bag_without_metadata(bags, messages, tmp_path, storage):
    (tmp_path / "run").mkdir()
    for index, start in enumerate(range(0, len(messages), 85)):
        part = bags.write(tmp_path / f"run_{index}", messages[start : start + 85], storage)
        shutil.move(next(part.glob("run_*")), tmp_path / "run")
    assert_holds_the_episodes(load_recording(tmp_path / "run"))


def test_order_and_repeats_do_not_matter(bags, messages, tmp_path):
    shuffled = random.Random(0).sample(messages * 2, 2 * len(messages))
    assert_holds_the_episodes(load_recording(bags.write(tmp_path / "bag", shuffled)))


def test_a_lost_status_pairs_no_action_wrongly(bags, messages, tmp_path):
    kept = [
        (topic, content)
        for topic, content in messages
        if topic == "joint_states" or (topic == "rig/status" and content.sample != 40)
    ]
    actions = load_recording(bags.write(tmp_path / "bag", kept)).episodes[0].actions
    known = np.isfinite(actions)
    assert known.sum() == len(actions) - 3
    np.testing.assert_array_equal(actions[known], EPISODES[0].actions[known])


@pytest.mark.parametrize(
    "topics",
    [
        ("joint_states", "rig/status"),
        ("joint_states", "observation", "action"),
        ("observation", "action"),
    ],
)
def test_some_topics_are_enough(bags, messages, tmp_path, topics):
    kept = [pair for pair in messages if pair[0] in topics]
    assert_holds_the_episodes(load_recording(bags.write(tmp_path / "bag", kept)))


def test_joint_states_alone_give_scores(bags, messages, tmp_path):
    kept = [pair for pair in messages if pair[0] == "joint_states"]
    run = load_recording(bags.write(tmp_path / "bag", kept))
    upright = [abs(content.position[1] - np.pi) <= np.radians(15) for _, content in kept]
    assert run.scores().upright_fraction == pytest.approx(np.mean(upright))
    assert run.scores().mean_abs_action_change is None
    assert run.timing()["latency_max_ms"] is None


def test_namespaces_and_other_robots(bags, messages, tmp_path):
    wheel = {"name": ["wheel"], "position": np.zeros(1)}
    wheel |= {"velocity": np.zeros(0), "effort": np.zeros(0)}
    others = [("rover/joint_states", bags.message("sensor_msgs/msg/JointState", 5, **wheel))]
    left = [(f"lab/left/{topic}", content) for topic, content in messages]
    right = [(f"right/{topic}", content) for topic, content in bags.messages([made_up(2)])]
    assert_holds_the_episodes(load_recording(bags.write(tmp_path / "one", others + left)))
    both = bags.write(tmp_path / "two", left + right)
    with pytest.raises(UserError, match="/lab/left, /right; pick one with --namespace"):
        load_recording(both)
    assert_holds_the_episodes(load_recording(both, namespace="/lab/left"))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_bag_cut_short_gives_its_beginning(bags, messages, tmp_path, storage):
    bag = bags.write(tmp_path / "run", messages, storage)
    (bag / "metadata.yaml").unlink()
    file = next(bag.iterdir())
    file.write_bytes(file.read_bytes()[: int(0.6 * file.stat().st_size)])
    with pytest.warns(UserNotice, match="cut short"):
        arm = load_recording(bag).episodes[0].samples.motor_pos
    assert len(arm) > 30
    np.testing.assert_array_equal(arm, EPISODES[0].samples.motor_pos[: len(arm)])


def test_messages_left_in_the_write_ahead_log_are_read(bags, messages, tmp_path):
    bag = bags.write(tmp_path / "run", messages, "SQLITE3")
    database = sqlite3.connect(bag / "run.db3", isolation_level=None)
    database.executescript(
        """CREATE TABLE later AS SELECT * FROM messages; DELETE FROM messages;
        PRAGMA journal_mode = WAL; INSERT INTO messages SELECT * FROM later;"""
    )
    crashed = shutil.copytree(bag, tmp_path / "crashed")
    database.close()
    assert_holds_the_episodes(load_recording(crashed))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_random_damage_is_read_or_refused_in_words(bags, messages, tmp_path, storage):
    file = next(bags.write(tmp_path / "run", messages[:120], storage).glob("run.*"))
    whole, rng, outcomes = file.read_bytes(), random.Random(0), set()
    for _ in range(150):
        content = bytearray(whole[: rng.choice([None, rng.randrange(1, len(whole))])])
        for _ in range(rng.choice([0, 3, 100])):
            content[rng.randrange(len(content))] = rng.randrange(256)
        file.write_bytes(content)
        with warnings.catch_warnings(action="ignore"):
            try:
                outcomes.add(load_recording(file).scores().episodes > 0)
            except UserError:
                outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.mcap", b"", "empty"),
        ("a.db3", b"", "empty"),
        ("a.db3.zstd", b"hello", "damaged"),
        ("a.mcap", b"PK\x03\x04 a zip", "not an MCAP"),
        ("a.mcap", b"\x89MCAP1\r\n", "version '1'"),
        ("a.mcap", b"\x89MCAP0\r\n\x06" + struct.pack("<Q", 2**40), "over the limit"),
        ("metadata.yaml", b"rosbag2_bagfile_information:\r\n  version: 10\r\n", "version 10"),
        ("notes.txt", b"hello", "no .mcap or .db3"),
    ],
)
def test_refusals(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=words):
        load_recording(tmp_path)


def test_too_many_samples(bags, messages, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_SAMPLES", 100)
    bag = bags.write(tmp_path / "bag", messages)
    with pytest.raises(UserError, match="over 100 samples"):
        load_recording(bag / "bag.mcap")
    (bag / "bag.mcap").unlink()  # The metadata alone is enough to refuse it.
    with pytest.raises(UserError, match="over 100 samples"):
        load_recording(bag)


def test_the_recorders_bag_gives_its_contract_and_episodes(launch, tmp_path):
    keys = {"policy": "classical", "control_freq_hz": 40, "lockstep": True, "namespace": "left"}
    graph = launch("sim", duration=0.5, episodes=2, record=tmp_path / "bag", **keys)
    assert graph.wait() == 0
    run = load_recording(tmp_path / "bag")
    assert (run.contract.control_freq_hz, run.contract.identity) == (40, run.contract_id)
    assert [np.isfinite(episode.actions).sum() for episode in run.episodes] == [20, 20]
    with Reader(tmp_path / "bag") as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count > 100
        quality = {each.topic: each.ext.offered_qos_profiles[0] for each in reader.connections}
    assert quality["/left/robot_description"].durability.name == "TRANSIENT_LOCAL"
    assert quality["/left/tf"].durability.name == "VOLATILE"
    assert_shows_the_rig(tmp_path / "bag" / "bag.mcap", "/left")


def assert_shows_the_rig(file, namespace=""):
    """As the `mcap` libraries read it, which share no code with our writer. Returns the samples."""
    messages, factory = defaultdict(list), DecoderFactory()
    with file.open("rb") as stream, suppress(EndOfFile):
        reader = NonSeekingReader(stream, decoder_factories=[factory])
        for _, channel, _, message in reader.iter_decoded_messages(log_time_order=False):
            messages[channel.topic.removeprefix(namespace)].append(message)
    assert '<link name="pendulum">' in messages["/robot_description"][0].data
    assert len(messages["/tf"]) >= len(messages["/joint_states"]) - 1 > 20
    for poses, joints in zip(messages["/tf"], messages["/joint_states"], strict=False):
        arm, pendulum = (each.transform.rotation for each in poses.transforms)
        assert (arm.z, pendulum.x) == pytest.approx(np.sin(np.array(joints.position) / 2))
    assert messages["/rig/status"][-1].sample > 20
    return len(messages["/joint_states"])


def rewritten(bags, messages, path, storage, change):
    """A bag from a release whose RigStatus has other lines than ours."""
    name, store = "furuta_ros/msg/RigStatus", get_typestore(Stores.ROS2_JAZZY)
    ours = typestore().generate_msgdef(name, ros_version=2)[0].split("\n===")[0].splitlines()
    store.register(get_types_from_msg("\n".join(change(ours)), name))
    store.register({k: v for k, v in typestore().fielddefs.items() if k not in store.fielddefs})

    def converted(message):
        fields = {key: getattr(message, key, 7.0) for key, _ in store.fielddefs[name][1]}
        return store.types[name](**fields) if message.__msgtype__ == name else message

    return bags.write(path, [(topic, converted(m)) for topic, m in messages], storage, store=store)


def without(word):
    return lambda lines: [line for line in lines if not line.endswith(f" {word}")]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize(
    ("change", "latency_ms"),
    [
        (lambda lines: lines[::-1], 3),
        (lambda lines: ["float64 temperature", *lines], 3),
        (without("latency_s"), None),
    ],
)
def test_fields_are_read_by_their_stored_names(
    bags, messages, tmp_path, storage, change, latency_ms
):
    run = load_recording(rewritten(bags, messages, tmp_path / "bag", storage, change))
    assert_holds_the_episodes(run)
    assert run.timing()["latency_median_ms"] == latency_ms


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (without("state"), "has no field state"),
        (lambda lines: [line.replace("RUNNING=2", "RUNNING=9") for line in lines], "RUNNING"),
    ],
)
def test_a_type_that_means_something_else_is_refused(bags, messages, tmp_path, change, words):
    with pytest.raises(UserError, match=words):
        load_recording(rewritten(bags, messages, tmp_path / "bag", "MCAP", change))


def test_another_project_s_joints_are_listed_and_can_be_named(bags, messages, tmp_path):
    theirs = [(t, replace(m, name=["rotor", "pole"])) for t, m in messages if t == "joint_states"]
    bag = bags.write(tmp_path / "bag", theirs)
    with pytest.raises(UserError, match=r"'rotor, pole'.*--joints"):
        load_recording(bag)
    with pytest.warns(UserNotice, match="a hole of"):  # The twin was reset on the way.
        run = load_recording(bag, joints={"arm": "rotor", "pendulum": "pole"})
    arm_rad = np.concatenate([each.samples.motor_pos for each in run.episodes])
    assert arm_rad.tolist() == [m.position[0] for _, m in theirs]


def test_a_bag_whose_clock_restarts_is_refused(bags, messages, tmp_path):
    with pytest.raises(UserError, match="the clock restarted"):
        load_recording(bags.write(tmp_path / "bag", [*messages, *messages]))


def test_a_killed_recorder_loses_under_a_second_and_keeps_the_contract(launch, probe, tmp_path):
    (tmp_path / "rig.yaml").write_text("steps_per_rev: 800")
    bag, heard = tmp_path / "bag", probe.listen(topics.JOINT_STATES)
    graph = launch("sim", policy="robust", rig=tmp_path / "rig.yaml", record=bag)
    probe.wait_until(lambda: len(heard) >= 125)
    os.kill(graph.nodes()["recorder"], signal.SIGKILL)
    count = len(heard)
    assert graph.wait() == 1 and not (bag / "metadata.yaml").exists()
    assert assert_shows_the_rig(bag / "bag.mcap") >= count - 50
    for path in (bag, bag / "bag.mcap"):
        with pytest.warns(UserNotice, match="cut short"):
            run = load_recording(path)
        assert run.timing()["samples"] >= count - 50
        assert run.contract.control_freq_hz == 50 and run.wiring["steps_per_rev"] == 800
        assert run.made_for


@pytest.mark.parametrize("alone", [False, True])
def test_a_bag_that_is_named_by_its_file_keeps_its_contract_and_wiring(tmp_path, alone):
    folder = Path(__file__).parents[1] / "fixtures" / "bag-wiring-v1"
    file, whole = folder / "bag-wiring-v1.mcap", load_recording(folder)
    run = load_recording(Path(shutil.copy(file, tmp_path)) if alone else file)
    assert (run.contract, run.wiring, run.made_for) == (
        whole.contract,
        whole.wiring,
        whole.made_for,
    )
    assert run.wiring["reverse_motor"]
