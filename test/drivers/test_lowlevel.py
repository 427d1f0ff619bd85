"""What the host adds to LowLevelServer."""

import math
import struct

import numpy as np
import pytest

from furuta_ros.analysis.doctor.examination import examine
from furuta_ros.contract import RigFault
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.drivers.detect import detect_board
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.policy import load

# Replies of the first two versions' own sketches, captured on an emulated board.
AT_REST = bytes.fromhex("9cc50000 00000080 00000080 00000080 00000080")
ENCODER_PLUS_100 = bytes.fromhex("a01b0100 00000080 63141dbe 00000080 00000080")
AFTER_100_MS_AT_10 = bytes.fromhex("54c20200 bdc390bd 00000080 d1537bbf 00000080")


def detect(setup, **rig_keys):
    with pytest.warns(UserNotice, match="furuta flash"):
        return detect_board(setup.port, Contract(), RigParams(**rig_keys))


@pytest.mark.parametrize("version", ["may", "fork"])
def test_the_stand_in_gives_the_captured_replies(make_setup, version):
    board = make_setup(version, time_us=50_588).electronics

    def reply_after(ms, data, counts):
        for index in range(ms):
            board.run(1, b"" if index else data, counts)
        return board.run(1, b"\x02", counts).data

    assert reply_after(0, b"", 0) == AT_REST
    assert reply_after(20, b"", 100)[4:] == ENCODER_PLUS_100[4:]
    reply_after(20, b"", 0)
    moving = reply_after(100, bytes.fromhex("04 03 00002041"), 0)
    # To within a step, which in the speed's window of 8 ms is 0.49 rad/s.
    error = np.subtract(*(struct.unpack("<4f", r[4:]) for r in (moving, AFTER_100_MS_AT_10)))
    assert np.all(np.abs(error) <= 1.01 * math.tau / 1600 * np.array([1, 0, 125, 0]))


@pytest.mark.parametrize(("keys", "sign"), [({}, 1), ({"lowlevel_negates": False}, -1)])
def test_the_driver_reads_the_captured_replies(make_setup, keys, sign):
    setup = make_setup("may")
    board = detect(setup, **keys)
    readings = []
    for reply in (AT_REST, ENCODER_PLUS_100, AFTER_100_MS_AT_10):
        setup.electronics._state = lambda reply=reply: reply
        readings.append(board.read())
    readings = np.array(readings)
    assert readings[:, 0] == pytest.approx([0, 0.022020, 0.130232])
    expected = np.array([[0, 0, 0, 0], [0, 0.153398, 0, 0], [0.070686, 0, 0.981748, 0]])
    assert readings[:, 1:] == pytest.approx(sign * expected, abs=1e-6)


@pytest.mark.parametrize("version", ["may", "fork", "late"])
def test_a_version_is_told_without_engaging(make_setup, version):
    setup = make_setup(version)
    assert version in detect(setup).health()["firmware"].lower()
    assert not {3, 4, 6, 7} & set(setup.electronics.commands)


def test_the_version_of_2024_is_refused(make_setup):
    with pytest.raises(UserError, match="2024"):
        make_setup("2024").connect()


def test_a_board_that_stays_silent_is_explained(make_setup):
    setup = make_setup("may")
    setup.port.write = lambda data: None
    with pytest.raises(UserError, match=r"nothing answers.*magnet"):
        setup.connect()


@pytest.mark.parametrize("version", ["may", "fork", "late"])
@pytest.mark.parametrize("rate_hz", [20, 50, 200])
def test_the_host_brakes_in_time_and_keeps_the_speed_cap(make_setup, version, rate_hz):
    setup, rng = make_setup(version), np.random.default_rng(rate_hz)
    rig = setup.connect(Contract(control_freq_hz=rate_hz))
    rig.engage()
    states = [setup.drive(rig.accelerate, accel, 1.2) for accel in (1e9, -150.0)]
    states += [setup.drive(rig.accelerate, a, 0.1) for a in rng.uniform(-200, 100, 20)]
    arm_rad, speed = np.concatenate(states).T
    print(f"furthest {math.degrees(np.abs(arm_rad).max()):.1f} deg")
    assert 122 < math.degrees(arm_rad.max()) < 127 and -127 < math.degrees(arm_rad.min()) < -122
    assert np.abs(speed).max() < 6.0  # The steps ripple by 0.5 rad/s; the fork's own cap is 7.14.


@pytest.mark.parametrize("version", ["may", "late"])
def test_position_mode_arrives_without_command_07(make_setup, version):
    setup = make_setup(version)
    rig = setup.connect()
    rig.engage()
    arm_rad = setup.drive(rig.move_to, 1.0, 0.8)[:, 0]
    assert arm_rad[27:] == pytest.approx(1.0, abs=0.015)
    assert arm_rad.max() < 1.06  # At full speed the sketch obeys later than the host expects.
    assert 7 not in setup.electronics.commands


def test_a_frozen_encoder_stops_the_motor(make_setup):
    setup = make_setup("may")
    rig = setup.connect()
    rig.engage()
    setup.drive(rig.accelerate, 0.0, 1.0)  # A pendulum that merely hangs is no fault.
    setup.electronics.frozen, start_s = True, setup.port.now()
    with pytest.raises(RigFault, match="encoder frozen"):
        setup.drive(rig.accelerate, 100.0, 0.2)
    setup.port.sleep(start_s + 0.2 - setup.port.now())
    assert not setup.bench.enabled


def with_spikes(setup, share, counts=569):
    """Put this share of the encoder's samples off, by 50° unless told otherwise."""
    run, rng = setup.electronics.run, np.random.default_rng(0)
    spikes = counts * (rng.random(50_000) < share)

    def spiky(ms, data, angle):
        return run(ms, data, int(angle + spikes[setup.bench.time_ms // 2]) % 4096)

    setup.electronics.run = spiky
    return setup


@pytest.mark.parametrize("counts", [569, 100, 1500])
def test_spikes_are_named_by_the_doctor_and_do_not_reach_the_policy(make_setup, counts):
    setup = with_spikes(make_setup("may"), 0.04, counts)
    with pytest.warns(UserNotice):
        failed = [check.name for check in examine(setup.port, RigParams(), False) if check.advice]
    assert failed == ["noise at rest"]
    assert math.degrees(setup.play(load("adaptive"), seconds=5)[-100:].max()) < 15
    assert int(setup.rig.health()["rejected_readings"]) > 10


def test_a_spike_is_not_taken_as_the_zero(make_setup):
    setup = make_setup("may")
    obey, errors = setup.electronics._obey, [0, 569]

    def zero_on_a_spike(code, payload):
        reply = obey(code, payload)
        if code == 6:
            setup.electronics._zero += errors.pop()
        return reply

    setup.electronics._obey = zero_on_a_spike
    assert setup.connect().sample().pendulum_pos == 0 and not errors


def test_lasting_noise_is_named_and_stops_the_motor(make_setup):
    setup, rng = make_setup("may"), np.random.default_rng(0)
    rig, run = setup.connect(), setup.electronics.run
    rig.engage()
    setup.electronics.run = lambda ms, data, angle: run(ms, data, int(rng.integers(4096)))
    with pytest.raises(RigFault, match="encoder noisy"):
        setup.drive(rig.accelerate, 0.0, 0.1)
    setup.wait(lambda: not setup.bench.enabled, 0.01)


@pytest.mark.parametrize(
    "garble",
    [
        lambda reply: reply[1:],
        lambda reply: b"\x55" + reply,
        lambda reply: reply[1:] + b"\x55",
        lambda reply: reply[:16] + b"\xff" * 4,
        lambda reply: bytes(4) + reply[4:],
    ],
    ids=["short", "long", "shifted", "nan", "clock reset"],
)
def test_one_garbled_reply_is_asked_for_again_and_many_stop_the_motor(make_setup, garble):
    setup = make_setup("may")
    rig = setup.connect()
    rig.engage()
    state, garbled = setup.electronics._state, [True]
    setup.electronics._state = lambda: garble(state()) if garbled and garbled.pop() else state()
    assert np.ravel(setup.tick()[1:]) == pytest.approx(0)
    assert rig.health()["damaged_replies"] == "1"
    garbled += [True] * 1000
    with pytest.raises(RigFault, match="broken byte stream"):
        setup.drive(rig.accelerate, 10.0, 0.1)
    setup.port.sleep(0.002)
    assert not setup.bench.enabled


@pytest.mark.parametrize(("version", "negates"), [("may", False), ("late", True)])
def test_steps_that_oppose_the_command_stop_the_first_move(make_setup, version, negates):
    setup = make_setup(version)
    with pytest.warns(UserNotice):
        *_, last = examine(setup.port, RigParams(lowlevel_negates=negates), move=True)
    assert last.name == "steps opposed" and last.mend == (("lowlevel_negates", not negates),)
    setup.assert_is_off()
    assert math.degrees(setup.bench.furthest_rad) < 10


def test_stops_at_any_speed_leave_the_count_true(make_setup):
    setup, rng = make_setup("may"), np.random.default_rng(0)
    rig = setup.connect()
    for side in [1, -1] * 15:
        rig.engage()
        setup.drive(rig.accelerate, side * rng.uniform(20, 150), rng.uniform(0.04, 0.2))
        rig.disengage()
        setup.port.sleep(0.1)
    print(f"the board is off by {setup.electronics.miscount_rad * 1600 / math.tau:.0f} steps")
    assert abs(setup.electronics.miscount_rad) > math.tau / 1600
    assert rig.sample().motor_pos[0] == pytest.approx(setup.bench.state[0], abs=3 * math.tau / 1600)


def test_two_lost_exchanges_in_a_row_do_not_end_a_run(make_setup):
    setup = make_setup("may")
    setup.electronics.fast_reads_per_loss = 10
    assert len(setup.play(load("adaptive"), seconds=4)) == 200
    assert int(setup.rig.health()["damaged_replies"]) >= 2


def test_the_advice_to_flash_names_the_late_sketch_s_steps(make_setup):
    with pytest.warns(UserNotice, match="furuta flash.*steps_per_rev: 6400"):
        detect_board(make_setup("late").port, Contract(), RigParams())
