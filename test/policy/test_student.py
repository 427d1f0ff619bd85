"""The student's stored format, and its integer arithmetic."""

import numpy as np
import pytest

from furuta_ros.contract.rig_file import RigParams
from furuta_ros.drivers.firmware.program import checksum, pack_program
from furuta_ros.errors import UserError
from furuta_ros.policy import load, saved
from furuta_ros.policy.student import ACTION_ONE, FORMAT_TENSOR

KNOWN_ACTIONS = [
    ([0, 0, 1, 0, 0, 0], -9),
    ([0.1, 0.05, 0.9987, -0.5, 0.3, 0.1], -488),
    ([-1, 0, -1, 2, 9, -0.5], -734),
    ([0.3, -0.02, 1, 0.2, -0.1, 0], 250),
    ([0, 0, -1, 0, 0, 0], -187),
]


def test_a_student_of_format_1_opens_and_gives_known_actions(student_folder):
    policy, (frames, steps) = load(student_folder), zip(*KNOWN_ACTIONS, strict=True)
    actions = policy(np.tile(frames, 4))
    assert actions.dtype == np.float32 and actions.shape == (5, 1)
    assert tuple(actions[:, 0] * ACTION_ONE) == steps


def test_a_board_that_an_earlier_release_flashed_is_still_recognised(student_folder):
    policy = load(student_folder)
    assert checksum(pack_program(policy.contract, RigParams(), policy.controller)) == 0x94D1A19E


def test_values_beyond_the_contracts_bounds_act_as_the_bounds(student_folder):
    policy = load(student_folder)
    signs = np.random.default_rng(0).choice([-1, 1], (100, 24))
    bounds = policy.controller.bounds / policy.controller.ones
    assert np.array_equal(policy(signs * 1e30), policy(signs * bounds))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        (FORMAT_TENSOR, np.array([2], np.int32), "format 2, not 1"),
        ("student.trim", np.array([2, 49], np.uint8), "trim has format 2, not 1"),
        ("student.0.weight", np.zeros((24, 16), np.float32), "should be int16"),
        ("student.0.weight", np.zeros((18, 16), np.int16), r"shape \(24, 16\)"),
        ("student.1.weight", np.full((16, 16), 32767, np.int16), "do not fit the board's 32 bits"),
        ("student.2.bias", np.array([-(2**31)], np.int32), "do not fit the board's 32 bits"),
    ],
)
def test_a_student_that_the_board_would_get_wrong_is_refused(
    student_folder, tmp_path, name, value, message
):
    policy = load(student_folder)
    saved.save(tmp_path, policy.contract, policy.controller.to_tensors() | {name: value})
    with pytest.raises(UserError, match=message):
        load(tmp_path)
