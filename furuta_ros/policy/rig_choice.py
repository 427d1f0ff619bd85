"""Which rig a command takes: the one that is named, the policy's own, or the default."""

import math
from pathlib import Path
from typing import NamedTuple

from furuta_ros.contract import RigParams, read_rig
from furuta_ros.contract.frame import HARD_STOP_DEG
from furuta_ros.contract.rig_file import COUNT_KEYS
from furuta_ros.errors import UserError
from furuta_ros.policy.choice import Kind, PolicyArgument, kind_of
from furuta_ros.policy.controller import Policy
from furuta_ros.policy.importers.onnx_model import OnnxModel
from furuta_ros.policy.saved import RIG_FILE, find_policy

RigArgument = RigParams | str | Path | None


class ChosenRig(NamedTuple):
    """A rig, and where it comes from."""

    params: RigParams
    source: str
    """Its file or published name. Empty for the default rig."""
    is_policys_own: bool = False

    def __str__(self) -> str:
        name = f"the rig {self.source}" if self.source else "the default rig"
        name += ", which is the policy's own" if self.is_policys_own else ""
        default = RigParams.parse({}).wiring
        keys = [f"{k} {v}".lower() for k, v in self.params.wiring.items() if v != default[k]]
        return f"Using {name} ({', '.join(keys)})" if keys else f"Using {name}"


def choose_rig(
    given: RigArgument, policy: PolicyArgument = None, drives_motor: bool = False
) -> ChosenRig:
    """The rig that is `given`, or else the saved policy's own, or else the default rig."""
    if isinstance(given, RigParams):
        return ChosenRig(given, "that was given")
    policy = policy.source if isinstance(policy, Policy) else policy
    own, rig = (None, None) if given or not policy else _own_rig(str(policy))
    if rig is None:
        return ChosenRig(read_rig(given, drives_motor), str(given or ""))
    usual = RigParams.parse({}).steps_per_rev
    # The folder may be someone else's. Too few steps only narrow the limits, which is harmless.
    if drives_motor and rig.steps_per_rev > usual:
        example = f", such as {own}" if kind_of(str(policy)) is Kind.SAVED else ""
        raise UserError(
            f"the policy's own rig has steps_per_rev {rig.steps_per_rev}. On a driver that is set "
            f"to fewer, such as the usual {usual}, that puts the arm's limits beyond its hard "
            f"stops. If your driver has {rig.steps_per_rev}, confirm it by naming a rig file "
            f"that says so{example}; if not, name your own"
        )
    if drives_motor:  # For the same reason it neither widens the limits, nor overrules a board.
        keys = rig.model_dump(exclude_defaults=True, exclude=set(COUNT_KEYS - {"steps_per_rev"}))
        if (rig.arm_limit_deg or math.inf) > HARD_STOP_DEG:
            del keys["arm_limit_deg"]
        rig = RigParams.parse(keys)
    return ChosenRig(rig, str(own), is_policys_own=True)


def is_taken_whole(rig: RigParams) -> bool:
    """Whether a real rig would take all of `rig` from a policy's folder, unnamed."""
    usual = RigParams.parse({})
    is_usual = rig.has_stepper and rig.pendulum_counts_per_rev == usual.pendulum_counts_per_rev
    return (
        is_usual
        and rig.steps_per_rev <= usual.steps_per_rev
        and rig.hard_stop_rad <= usual.hard_stop_rad
    )


def _own_rig(name: str) -> tuple[Path, RigParams | None]:
    if kind_of(name) is Kind.ONNX:
        return Path(name), OnnxModel(Path(name).expanduser()).rig
    path = find_policy(name) / RIG_FILE
    return path, read_rig(path) if kind_of(name) is Kind.SAVED and path.exists() else None
