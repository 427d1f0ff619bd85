"""The image's observation, network and command, held to the Python contract on made-up samples."""

import math

import numpy as np
import pytest

from furuta_ros.contract.action import ActionMapper
from furuta_ros.contract.observation import FrameStack, frame_fields
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.drivers.board import CLOCK_WRAP_US, Sampler
from furuta_ros.drivers.firmware.board import to_reading
from furuta_ros.drivers.firmware.messages import RawSample
from furuta_ros.drivers.firmware.program import pack_program
from furuta_ros.drivers.firmware.standalone import StandaloneBoard
from furuta_ros.errors import UserError
from furuta_ros.policy import load
from furuta_ros.policy.student import ACTION_ONE

TICKS, EPISODE_TICKS = 1000, 100
ONLY_ROW = np.array([True])
POSITIONS = {"obs_include_velocities": False}
PLAIN = {"obs_include_prev_action": False}
FILTERED = {"velocity_source": "filtered"}
DELTA, VELOCITY = {"action_mode": "position_delta"}, {"action_mode": "velocity"}
# Frames, steps a turn and other keys. None is the stored student. 10,000 ticks in all.
CASES = [
    (4, 1600, None),
    (1, 1600, {}),
    (1, 200, PLAIN | VELOCITY | {"control_freq_hz": 200}),
    (2, 3200, POSITIONS | {"action_smooth_window": 32}),
    (2, 6400, DELTA | FILTERED | {"control_freq_hz": 35}),
    (3, 12800, VELOCITY | FILTERED | {"action_smooth_window": 3}),
    (3, 1600, POSITIONS | PLAIN | DELTA | {"action_smooth_window": 4}),
    (4, 1600, POSITIONS | VELOCITY | {"control_freq_hz": 20}),
    (4, 3200, DELTA | {"max_action_delta_rad": 0.04}),
    (4, 12800, PLAIN | FILTERED | {"max_accel_rad_s2": 100}),
]


def made_up_samples(contract, rig, rng):
    """An episode. A tenth of the values are the ends of what a message can hold."""

    def draw(usual, limit):
        extremes = rng.choice([-limit - 1, -limit, -1, 0, 1, limit], EPISODE_TICKS)
        usuals = rng.integers(-usual, usual, EPISODE_TICKS)
        return np.where(rng.random(EPISODE_TICKS) < 0.1, extremes, usuals)

    times_us = np.cumsum(rng.uniform(0.9, 1.1, EPISODE_TICKS) * 1e6 / contract.control_freq_hz)
    # The filter remembers, so single precision bounds the jumps that it can follow to the step.
    is_filtered = contract.velocity_source == "filtered"
    arm = draw(rig.steps_per_rev * 2 // 5, 2**15 - 1)
    counts = draw(2048, 20_000 if is_filtered else 2**31 - 1)
    counts[40:80] = 2048 + rng.integers(-200, 200, 40)  # Near upright, where the trim builds up.
    arm[45:70] = rng.choice([-1, 1]) * rig.steps_per_rev // 3
    changes = draw(rig.steps_per_rev // 100, 2**15 - 1), draw(200, 2**15 - 1)
    return np.column_stack((times_us.astype(int), arm, counts, *changes)).tolist()


@pytest.mark.parametrize(("history", "steps_per_rev", "keys"), CASES)
def test_the_board_keeps_the_contract(
    make_setup, random_student, student_folder, history, steps_per_rev, keys
):
    rng, rig = (
        np.random.default_rng([history, steps_per_rev]),
        RigParams(steps_per_rev=steps_per_rev),
    )
    if keys is None:
        stored = load(student_folder)
        contract, student = stored.contract, stored.controller
    else:
        contract = Contract(obs_history_len=history, **keys)
        student = random_student(contract, rng)
    program = pack_program(contract, rig, student)
    setup = make_setup(program=program)
    setup.bench.step = lambda data: setup.electronics.run(4, data, 0).data  # No need of physics.
    setup.port.sleep(0.01)
    board, rad_per_step = StandaloneBoard(setup.port, program), math.tau / steps_per_rev
    frames, mapper = FrameStack(contract, 1), ActionMapper(contract, 1)
    length, actions, action = len(frame_fields(contract)), [], None

    for _ in range(TICKS // EPISODE_TICKS):
        for step, (time_us, *values) in enumerate(made_up_samples(contract, rig, rng)):
            raw = RawSample((time_us - 200_000) % CLOCK_WRAP_US, *values)
            trial, reading = board.trial(raw, not step), to_reading(time_us, raw, rad_per_step)
            frame = list(trial.frame[:length])
            if not step:
                student.reset()
                sampler, inputs = Sampler(contract, reading), frame * history
                mapper.reset(ONLY_ROW, sample := sampler(reading))
                observation = frames.reset(ONLY_ROW, sample)
            else:
                inputs = inputs[length:] + frame
                observation = frames.push(sample := sampler(reading), action)
            assert np.abs(inputs - observation * student.ones).max() <= 1
            action = student(np.array([inputs / student.ones], np.float32))[0].astype(float)
            assert trial.action == action[0] * ACTION_ONE
            command = mapper.command(action, sample)[0] / rad_per_step
            assert trial.command == pytest.approx(command, abs=1)
            actions.append(trial.action)

    assert len(set(actions)) > 100 and setup.electronics.counters.pulses == 0


def test_what_the_board_cannot_run_is_refused_by_name(random_student):
    contract = Contract(obs_history_len=4)
    student = random_student(contract, np.random.default_rng(0))
    with pytest.raises(UserError, match="obs_history_len is 5"):
        pack_program(contract.replace(obs_history_len=5), RigParams(), student)
    fast = {"max_velocity_rad_s": 8}
    with pytest.raises(UserError, match="max_velocity_rad_s 8 at steps_per_rev 12800"):
        pack_program(contract.replace(**fast), RigParams(steps_per_rev=12800, **fast), student)
    wide = random_student(Contract(), np.random.default_rng(0))
    with pytest.raises(UserError, match="does not fit the board"):
        pack_program(contract, RigParams(), wide)
