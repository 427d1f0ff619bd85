"""A policy's folder: the contract in `config.json`, and tensors in `policy.safetensors`."""

from collections.abc import Mapping
from pathlib import Path

from furuta_ros.contract import Array, Contract, observation_fields
from furuta_ros.contract.keys import read_keys, write_json
from furuta_ros.errors import UserError
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive import controller as adaptive
from furuta_ros.policy.controller import Policy
from furuta_ros.policy.student import FORMAT_TENSOR, Student
from furuta_ros.policy.tensor_file import read_tensors, write_tensors
from furuta_ros.resources import bundled_policy

CONFIG_FILE = "config.json"
TENSOR_FILE = "policy.safetensors"
MAX_POLICY_MIB = 64


def find_policy(path: str | Path) -> Path:
    """The folder `path`. If there is none, `NAME` or `policies/NAME` may name a bundled policy."""
    folder = Path(path).expanduser()
    bundled = bundled_policy(folder.name.lower())
    is_bundled = folder.name and folder.parent in (Path(), Path("policies")) and bundled.is_dir()
    return bundled if is_bundled and not folder.exists() else folder


def load(path: str | Path) -> Policy:
    """The policy in a folder. For a training run, that is its best. Raises `UserError`."""
    folder = find_policy(path)
    contract = read_contract(folder)
    tensors = read_policy_tensors(folder)
    try:
        if adaptive.FORMAT_TENSOR in tensors:
            return Policy(contract, adaptive.Adaptive.from_tensors(tensors, contract))
        if FORMAT_TENSOR in tensors:
            return Policy(contract, Student.from_tensors(tensors, contract))
        return Policy(contract, Actor.from_tensors(tensors, len(observation_fields(contract))))
    except UserError as error:
        raise UserError(f"{folder / TENSOR_FILE} does not fit {CONFIG_FILE}: {error}") from None


def read_contract(folder: Path) -> Contract:
    """The contract of the policy in `folder`."""
    folder = find_policy(folder)
    if not folder.is_dir():
        what = "is a file" if folder.exists() else "does not exist"
        raise UserError(
            f"{folder} {what}; a policy is a folder with {CONFIG_FILE} in it, "
            "and the bundled ones are adaptive and robust"
        )
    keys = read_keys(folder / CONFIG_FILE)
    if keys.get("task") == "cartpole":
        raise UserError(f"{folder} was trained on CartPole, so it cannot drive a pendulum")
    return Contract.parse(keys, folder / CONFIG_FILE)


def read_policy_tensors(folder: Path) -> dict[str, Array]:
    """All of a policy's tensors. A trained one has its critics beside the actor."""
    return read_tensors(folder / TENSOR_FILE, MAX_POLICY_MIB)


def save(folder: Path, contract: Contract, tensors: Mapping[str, Array]) -> None:
    """Write a policy. A folder keeps one contract for life, so the two files always agree."""
    write_json(folder / CONFIG_FILE, contract.model_dump())
    write_tensors(folder / TENSOR_FILE, tensors)
