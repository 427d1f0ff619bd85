import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.drivers.detect import HELLO_FRAME
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.link import Decoder, encode
from furuta_ros.drivers.lowlevel.wire import pack_acceleration
from furuta_ros.errors import UserError

seeded = settings(derandomize=True, deadline=None, database=None)
marker_rich = st.lists(st.integers(0, 255) | st.integers(0xA5, 0xA7), min_size=1, max_size=32).map(
    bytes
)


def test_the_documented_hello():
    assert HELLO_FRAME.hex(" ") == "a5 48 00 f2 d7 79 79 a6"
    assert not set(HELLO_FRAME) & set(range(1, 9))


@seeded
@given(st.lists(st.tuples(marker_rich, marker_rich)), st.integers(1, 90))
def test_messages_survive_any_noise_between_frames_and_any_cuts(pairs, piece):
    stream, decoder, found = b"".join(noise + encode(m) for noise, m in pairs), Decoder(), []
    for start in range(0, len(stream), piece):
        found += decoder.feed(stream[start : start + piece])
    assert found == [message for _, message in pairs]


@seeded
@given(st.floats(-1000, 1000))
def test_no_byte_of_a_lowlevel_payload_is_a_command(accel):
    payload = pack_acceleration(accel)[1:]
    assert not set(payload) & set(range(1, 9))
    assert struct.unpack("<f", payload)[0] == pytest.approx(accel, rel=0.04, abs=1.1e-3)


@pytest.mark.parametrize(
    ("contract", "rig", "named"),
    [
        ({"max_velocity_rad_s": 7}, {"steps_per_rev": 12800, "max_velocity_rad_s": 7}, "12000"),
        ({}, {"max_accel_rad_s2": 50}, "within 60 ms"),
        ({"max_accel_rad_s2": 0.1}, {}, "max_accel_rad_s2 is 0.1"),
    ],
)
def test_limits_that_the_board_would_refuse_are_named(contract, rig, named):
    with pytest.raises(UserError, match=named):
        messages.pack_config(Contract(**contract), RigParams(**rig))
