"""A policy as the firmware reads it from flash. Mirrors `firmware/core/standalone/program.h`."""

import math
import struct
import zlib

import numpy as np

from furuta_ros.contract import Contract, RigParams, observation_fields
from furuta_ros.contract.frame import HARD_STOP_DEG, SOFT_LIMIT_RAD
from furuta_ros.contract.rig_file import require_board_rate, require_stock_parts
from furuta_ros.drivers.firmware.messages import pack_config
from furuta_ros.drivers.rest import REST_SWINGS
from furuta_ros.errors import UserError
from furuta_ros.policy.student import Student

FORMAT, TRIMMED_FORMAT = 1, 2
MAX_HISTORY, MAX_WIDTH = 4, 22
MAX_MULTIPLIES = 656  # Those of 24-16-16-1, which leave room within 3 ms.
KNOWN_ANSWERS = 3
ACTION_MODES = ("accel", "position_delta", "velocity")
SEAL = struct.Struct("<IH")
_SETTINGS = struct.Struct("<B15sHHBBBBBffff")
# After the program, for the board's first move. Firmware 2 does not read it.
RIG_NOTE_FORMAT, _RIG_NOTE = 1, struct.Struct("<Bf")
_KNOWN_INPUT_BOUND = 1024  # Within the bounds of every input.


def widest_network(contract: Contract) -> int:
    """The hidden width that the board can afford. Refuses, by name, a contract it cannot run."""
    if contract.obs_history_len > MAX_HISTORY:
        raise UserError(
            f"obs_history_len is {contract.obs_history_len}, but the board stacks at most "
            f"{MAX_HISTORY} frames; train with --obs-history-len {MAX_HISTORY}"
        )
    inputs = len(observation_fields(contract))
    return max(w for w in range(1, MAX_WIDTH + 1) if w * (inputs + w + 1) <= MAX_MULTIPLIES)


def require_standalone(contract: Contract, rig: RigParams) -> None:
    """Refuse a rig that a board cannot run alone."""
    require_stock_parts(rig)
    require_board_rate(contract)
    if rig.soft_limit_rad < SOFT_LIMIT_RAD:
        raise UserError(
            f"arm_limit_deg is {rig.arm_limit_deg:g}, but a board that runs alone needs at least "
            f"{HARD_STOP_DEG:g}"
        )


def pack_program(contract: Contract, rig: RigParams, network: Student) -> bytes:
    """All that the board needs to run alone. Raises `UserError` if it cannot."""
    require_standalone(contract, rig)
    inputs, width = network.layers[0][0].shape
    if width > (widest := widest_network(contract)):
        raise UserError(
            f"the student does not fit the board: its layers have {width} units, and {widest} is "
            "the most for its observation; make a student of it with "
            "`furuta distill POLICY --out DIR`"
        )
    trim_gain = getattr(network, "trim_gain", 0)
    body = _SETTINGS.pack(
        TRIMMED_FORMAT if trim_gain else FORMAT,
        pack_config(contract, rig),
        round(1e6 / contract.control_freq_hz),
        min(round(1000 * REST_SWINGS * math.tau / rig.swing_freq_rad_s), 30_000),
        contract.obs_history_len,
        contract.obs_include_velocities
        | contract.obs_include_prev_action << 1
        | (contract.velocity_source == "filtered") << 2,
        ACTION_MODES.index(contract.action_mode),
        contract.action_smooth_window,
        width,
        contract.control_freq_hz,
        contract.max_accel_rad_s2,
        contract.max_velocity_rad_s,
        contract.position_step_rad,
    )
    body += bytes([trim_gain]) if trim_gain else b""
    for weight, bias in network.layers:
        for unit in range(len(bias)):
            body += struct.pack(f"<i{len(weight)}h", bias[unit], *weight[:, unit])
    # Not from a random generator, whose stream may change: a program's checksum is its name.
    count = np.arange(1, KNOWN_ANSWERS * inputs + 1).reshape(KNOWN_ANSWERS, inputs)
    questions = 397 * count**2 % (2 * _KNOWN_INPUT_BOUND + 1) - _KNOWN_INPUT_BOUND
    body += np.column_stack((questions, network.outputs(questions))).astype("<i2").tobytes()
    return seal(body) + seal(_RIG_NOTE.pack(RIG_NOTE_FORMAT, rig.coupling))


def seal(body: bytes) -> bytes:
    """`body` behind its CRC-32 and its length."""
    return SEAL.pack(zlib.crc32(body), len(body)) + body


def checksum(program: bytes) -> int:
    """The number by which a board names the program that it holds."""
    return int(SEAL.unpack_from(program)[0])
