"""What the motor was told during a recording."""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Sample
from furuta_ros.contract.action import ActionMapper
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.settings import preset_files, read_config
from furuta_ros.errors import UserError, warn
from furuta_ros.recordings.recording import Recording, Trajectory

# Where the contract is not known, any cap that shows is taken to be the rig's.
_NO_SPEED_CAP = Contract.parse({"max_velocity_rad_s": 20})


class Run(NamedTuple):
    """A recording, and what its actions meant."""

    recording: Recording
    contract: Contract

    @property
    def has_voltages(self) -> bool:
        """The motor's voltage is known, from a log's column or from the actions."""
        is_logged = any(np.isfinite(each.voltage_v).any() for each in self.recording.episodes)
        return (
            is_logged and not self.recording.rig.has_stepper
        ) or self.contract.action_mode == "voltage"


def known_contract(recording: Recording, given: Contract | None) -> Contract | None:
    """The contract is `given`, or the bag's own, or the preset whose identity the bag names."""
    if given and recording.contract_id not in ("", given.identity):
        raise UserError(f"{recording.name} was recorded under another contract than the one named")
    presets = (Contract.parse(read_config(name)) for name in preset_files())
    preset = next((each for each in presets if each.identity == recording.contract_id), None)
    return given or recording.contract or preset


def with_contract(recording: Recording, given: Contract | None) -> Run:
    """The recording with its contract. If that is not known, its actions mean nothing, and go."""
    if known := known_contract(recording, given):
        return Run(recording, known)
    if any(
        np.isnan([each.accel_rad_s2, each.voltage_v]).all() and np.nan_to_num(each.actions).any()
        for each in recording.episodes
    ):
        warn(
            f"{recording.name} does not say what its actions mean, so they are left out, and no "
            "delay is measured; give the policy that ran as --policy DIR"
        )
    bare = recording.transformed(lambda each: each._replace(actions=np.nan * each.actions))
    return Run(bare, _NO_SPEED_CAP)


def commands_of(trajectory: Trajectory, contract: Contract, rig: RigParams) -> Array:
    """The command that answered each sample, (3, T), as the twin's motor takes it.

    The rows are the acceleration or voltage, and the lowest and highest angle to stop at.
    """
    limit = np.full_like(trajectory.actions, rig.soft_limit_rad)
    for logged in (trajectory.voltage_v, trajectory.accel_rad_s2)[rig.has_stepper :]:
        if not np.isnan(logged).all():
            return np.array([_held(logged), -limit, limit])
    mapper = ActionMapper(contract, 1, rig.soft_limit_rad)
    samples = [Sample(*row) for row in np.transpose(trajectory.samples)[:, :, None]]
    mapper.reset(ONLY_ROW, samples[0])
    values = np.concatenate(list(map(mapper.command, _held(trajectory.actions)[:, None], samples)))
    if contract.action_mode == "voltage" and rig.supply_v:
        values = values.clip(-rig.supply_v, rig.supply_v)
    rows = [0 * values, values, values] if mapper.gives_position else [values, -limit, limit]
    return np.array(rows)


def _held(values: Array) -> Array:
    """Each missing value replaced by the one before, as a command stays in force."""
    known = np.isfinite(values)
    held: Array = np.where(known, values, 0.0)[np.maximum.accumulate(np.arange(len(known)) * known)]
    return held
