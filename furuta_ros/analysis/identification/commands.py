"""What the motor was told during a recording."""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, Sample
from furuta_ros.contract.action import ActionMapper
from furuta_ros.contract.frame import ONLY_ROW, SOFT_LIMIT_RAD
from furuta_ros.contract.settings import preset_files, read_config
from furuta_ros.errors import UserError, warn
from furuta_ros.recordings.recording import Recording, Trajectory

# Where the contract is not known, any cap that shows is taken to be the rig's.
_NO_SPEED_CAP = Contract.parse({"max_velocity_rad_s": 20})


class Run(NamedTuple):
    """A recording, and what its actions meant."""

    recording: Recording
    contract: Contract
    is_assumed: bool
    """The contract is a guess, so the size of a command is not known."""


def known_contract(recording: Recording, given: Contract | None) -> Contract | None:
    """The contract is `given`, or the bag's own, or the preset whose identity the bag names."""
    if given and recording.contract_id not in ("", given.identity):
        raise UserError(f"{recording.name} was recorded under another contract than the one named")
    presets = (Contract.parse(read_config(name)) for name in preset_files())
    preset = next((each for each in presets if each.identity == recording.contract_id), None)
    return given or recording.contract or preset


def with_contract(recording: Recording, given: Contract | None) -> Run:
    """The recording with its known contract, or else with a guess."""
    known = known_contract(recording, given)
    is_assumed = not known and any(
        np.isnan(each.accel_rad_s2).all() and np.nan_to_num(each.actions).any()
        for each in recording.episodes
    )
    if is_assumed:
        warn(
            f"{recording.name} does not say what its actions mean, so they are taken as "
            "accelerations; give --policy DIR to be sure"
        )
    return Run(recording, known or _NO_SPEED_CAP, is_assumed)


def commands_of(trajectory: Trajectory, contract: Contract) -> Array:
    """The command that answered each sample, (3, T), as the twin's stepper takes it.

    The rows are the acceleration, and the lowest and highest angle at which the arm may stop.
    """
    limit = np.full_like(trajectory.actions, SOFT_LIMIT_RAD)
    if not np.isnan(trajectory.accel_rad_s2).all():
        return np.array([_held(trajectory.accel_rad_s2), -limit, limit])
    mapper = ActionMapper(contract, 1)
    samples = [Sample(*row) for row in np.transpose(trajectory.samples)[:, :, None]]
    mapper.reset(ONLY_ROW, samples[0])
    values = np.concatenate(list(map(mapper.command, _held(trajectory.actions)[:, None], samples)))
    rows = [0 * values, values, values] if mapper.gives_position else [values, -limit, limit]
    return np.array(rows)


def _held(values: Array) -> Array:
    """Each missing value replaced by the one before, as a command stays in force."""
    known = np.isfinite(values)
    held: Array = np.where(known, values, 0.0)[np.maximum.accumulate(np.arange(len(known)) * known)]
    return held
