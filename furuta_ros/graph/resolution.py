"""From launch arguments to the one value that every node works from."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from furuta_ros.analysis.verdict import NextSteps
from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.settings import RIG_EPISODE_LENGTH_S
from furuta_ros.errors import unknown_name
from furuta_ros.graph.arguments import NodeParameters
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.policy import Policy, choose_policy
from furuta_ros.policy.choice import Kind, choose_contract, choose_rig, config_keys, kind_of
from furuta_ros.policy.controller import GAIN_PREFIX
from furuta_ros.policy.saved import find_policy
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.envelope import Envelope


class GraphSetup(BaseModel):
    """The settings of one graph. The launch resolves them once, and sends them to each node."""

    arguments: NodeParameters
    contract: Contract
    rig: RigParams
    policy_name: str
    """The policy that runs. If the learner's folder holds a run, that is its best policy."""
    gains: dict[str, str] = {}
    rig_note: str = ""
    """Which rig this is, in words."""
    rig_source: str = ""
    """Its file or published name. Empty for the default rig."""
    is_real: bool = False

    @cached_property
    def policy(self) -> Policy:
        """The policy itself, which is loaded only in a process that asks for it."""
        return choose_policy(self.policy_name, self.rig, self.contract.model_dump(), self.gains)

    @cached_property
    def made_for(self) -> Envelope:
        """The rigs that the policy was made for."""
        return Envelope.of_policy(self.policy_name, self.rig)

    @property
    def next_steps(self) -> NextSteps:
        """What to advise after a run that failed."""
        if self.is_real:
            return NextSteps.for_rig(self.arguments.port, self.arguments.rig)
        return NextSteps.for_twin(self.rig_source)

    @property
    def policy_folder(self) -> Path | None:
        """None unless the policy is a saved one."""
        is_saved = kind_of(self.policy_name) is Kind.SAVED
        return find_policy(self.policy_name) if is_saved else None

    @property
    def learns_in_twin(self) -> bool:
        return self.arguments.learner == "twin"

    @property
    def episodes(self) -> int | None:
        """How many episodes to run before exiting. None: go on until Ctrl-C."""
        return self.arguments.episodes or (1 if self.arguments.duration else None)

    @property
    def episode_steps(self) -> int | None:
        """None: one episode without end."""
        return self.contract.episode_steps if self.episodes or self.arguments.learn else None


def resolve(values: Mapping[str, Any], real: bool = False) -> GraphSetup:
    """Check launch arguments or node parameters, which may be text. Raises `UserError`."""
    gains = {k[len(GAIN_PREFIX) :]: str(v) for k, v in values.items() if k.startswith(GAIN_PREFIX)}
    valid = {*NodeParameters.model_fields, *Contract.model_fields}
    if unknown := sorted(values.keys() - valid - {GAIN_PREFIX + name for name in gains}):
        raise unknown_name("argument", unknown[0], {*valid, GAIN_PREFIX + "NAME"} - {"wait_for"})
    own = {key: value for key, value in values.items() if key in NodeParameters.model_fields}
    arguments = NodeParameters.parse(own)
    if arguments.learn and not arguments.learner:
        arguments = arguments.replace(learner="twin")
    # Every way of learning can go on from a plain network, and `furuta distill` takes the result.
    default = "robust" if arguments.learn or arguments.out else "adaptive"
    name = arguments.policy or str(bundled_policy(default))
    keys = config_keys(name, arguments.config, real)
    if real or arguments.learn:
        keys.setdefault("episode_length_s", RIG_EPISODE_LENGTH_S)
    keys |= {key: value for key, value in values.items() if key in Contract.model_fields}
    if arguments.duration:
        keys["episode_length_s"] = arguments.duration

    run = FineTuningRun(Path(arguments.out).expanduser())
    if arguments.out and run.exists():
        if arguments.policy and kind_of(name) is not Kind.NONE:
            run.require_contract(choose_contract(name, keys), name)
        name = str(run.folder.absolute())
    contract, rig = choose_contract(name, keys), choose_rig(arguments.rig, name, real)
    return GraphSetup(
        arguments=arguments,
        contract=contract,
        rig=rig.params,
        policy_name=name,
        gains=gains,
        rig_note=str(rig),
        rig_source=rig.source,
        is_real=real,
    )
