"""A policy's folder: its contract, its tensors, and the rig that it was made for, if any."""

from pathlib import Path

from furuta_ros.contract import Array, Contract, RigParams, observation_fields
from furuta_ros.contract.keys import read_keys, write_json
from furuta_ros.errors import UserError
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive import controller as adaptive
from furuta_ros.policy.controller import Controller, Policy
from furuta_ros.policy.student import FORMAT_TENSOR, Student
from furuta_ros.policy.tensor_file import Tensors, read_tensors, write_tensors
from furuta_ros.resources import bundled_policy
from furuta_ros.storage import write_atomically

POLICY_VERSION = 1
CONFIG_FILE = "config.json"
TENSOR_FILE = "policy.safetensors"
RIG_FILE = "rig.yaml"
MAX_POLICY_MIB = 64


def find_policy(path: str | Path) -> Path:
    """The folder `path`. If there is none, `NAME` or `policies/NAME` may name a bundled policy."""
    folder = Path(path).expanduser()
    bundled = bundled_policy(folder.name.lower())
    is_bundled = folder.name and folder.parent in (Path(), Path("policies")) and bundled.is_dir()
    return bundled if is_bundled and not folder.exists() else folder


def load(path: str | Path) -> Policy:
    """Load a saved policy. It runs on NumPy alone.

    Args:
        path: Its folder, or `adaptive` or `robust`. A training run's folder holds its best policy.

    Returns:
        A policy that maps observations (N, D) to actions (N, 1).

    Raises:
        UserError: The folder is missing, damaged or from a newer release.
    """
    folder = find_policy(path)
    contract = read_contract(folder)
    tensors = read_policy_tensors(folder)
    try:
        return Policy(contract, controller_from(tensors, contract), str(folder.absolute()))
    except UserError as error:
        raise UserError(f"{folder / TENSOR_FILE} does not fit {CONFIG_FILE}: {error}") from None


def controller_from(tensors: Tensors, contract: Contract) -> Controller:
    """The controller that a policy's tensors describe. Raises `UserError`."""
    if adaptive.FORMAT_TENSOR in tensors:
        return adaptive.Adaptive.from_tensors(tensors, contract)
    if FORMAT_TENSOR in tensors:
        return Student.from_tensors(tensors, contract)
    return Actor.from_tensors(tensors, len(observation_fields(contract)))


def read_contract(folder: Path) -> Contract:
    """The contract of the policy in `folder`."""
    folder = find_policy(folder)
    if not folder.is_dir():
        what = "is a file" if folder.exists() else "does not exist"
        raise UserError(
            f"{folder} {what}; a policy is a folder with {CONFIG_FILE} in it, "
            "and the bundled ones are adaptive and robust"
        )
    keys = read_keys(folder / CONFIG_FILE, POLICY_VERSION)
    if keys.get("task") == "cartpole":
        raise UserError(f"{folder} was trained on CartPole, so it cannot drive a pendulum")
    return Contract.parse(keys, folder / CONFIG_FILE)


def read_policy_tensors(folder: Path) -> dict[str, Array]:
    """All of a policy's tensors. A trained one has its critics beside the actor."""
    return read_tensors(folder / TENSOR_FILE, MAX_POLICY_MIB)


def save(folder: Path, contract: Contract, tensors: Tensors) -> None:
    """Write a policy. Only rewards ever change in a folder, so its files always agree."""
    write_json(folder / CONFIG_FILE, POLICY_VERSION, contract.model_dump())
    write_tensors(folder / TENSOR_FILE, tensors)


def save_rig(run: Path, rig: RigParams) -> None:
    """Note the rig that the policy in the folder `run` is for."""
    write_atomically(run / RIG_FILE, rig.to_yaml().encode())
