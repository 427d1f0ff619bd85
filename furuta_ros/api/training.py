"""Training a policy in the twin."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from furuta_ros.api.policies import RigArgument
from furuta_ros.contract import Contract, RigParams, Scores, observation_fields, warn_of_lower_caps
from furuta_ros.contract.settings import (
    DEFAULT_PRESET,
    find_settings,
    read_config,
    read_settings,
    split_settings,
)
from furuta_ros.contract.training_settings import SETTINGS_FILE, TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.recipe import recipe_for
from furuta_ros.learning.training.course import course_for
from furuta_ros.learning.training.run import CHECKPOINT_FILE, Checkpoint, inherit_rig
from furuta_ros.learning.training.schedule import GOOD_SUCCESS_RATE
from furuta_ros.policy import saved
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.choice import ChosenRig, choose_rig
from furuta_ros.policy.user_code import UserRewardTerm
from furuta_ros.storage import holding, require_unlocked, require_vacant

if TYPE_CHECKING:
    from furuta_ros.learning.training.trainer import RoundReport

# The stored experience and networks hold only for these values.
_FIXED_KEYS = ("adaptive", "hidden", "discount", "return_steps", "optimizer")
OnRound = Callable[["RoundReport"], bool | None]


class Training(NamedTuple):
    """What a run of training came to."""

    folder: Path
    """It holds the best policy, so `load_policy` and `evaluate` take it."""
    scores: Scores | None
    """The best policy's in its check. None if no check of this run beat the saved policy."""
    is_reliable: bool
    steps: int
    elapsed_s: float
    was_stopped: bool


@dataclass(frozen=True)
class TrainingPlan:
    """A run whose settings are checked and complete."""

    out: Path
    contract: Contract
    rig: ChosenRig
    settings: TrainingSettings
    resume: Path | None = None
    device: str = "cpu"
    checkpoint: Checkpoint | None = field(default=None, repr=False)

    def for_seed(self, seed: int) -> "TrainingPlan":
        """The same run with another seed, in a folder of its own inside `out`."""
        return replace(
            self, out=self.out / f"seed-{seed}", settings=self.settings.replace(seed=seed)
        )

    def run(self, on_round: OnRound | None = None) -> Training:
        """Train. `on_round` hears of each round, and stops the run by returning True."""
        from furuta_ros.learning.training.trainer import Trainer

        started_s, settings, was_stopped = time.monotonic(), self.settings, False
        what = self.out, self.contract, self.rig.params, settings.seed
        is_in_place = self.resume and self.resume.resolve() == self.out.resolve()
        with (
            holding(self.out, None if is_in_place else "choose another --out"),
            closing(Trainer(*what, self.device, self.checkpoint, settings)) as trainer,
        ):
            if self.resume and not is_in_place:
                saved.save(self.out, self.contract, saved.read_policy_tensors(self.resume))
            best, steps = None, 0
            for report in trainer.run(settings.steps):
                best, steps = report.best, report.position.steps
                if was_stopped := bool(on_round and on_round(report)):
                    break
        is_reliable = best is not None and trainer.course.pass_rate(best) >= GOOD_SUCCESS_RATE
        return Training(
            self.out, best, is_reliable, steps, time.monotonic() - started_s, was_stopped
        )


def train(
    out: str | Path | None = None, *, on_round: OnRound | None = None, **arguments: Any
) -> Training:
    """Train a policy with SAC, and keep the best in `out`. `plan_training` has the arguments."""
    return plan_training(out, **arguments).run(on_round)


def plan_training(
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    rig: RigArgument = None,
    resume: str | Path | None = None,
    reward_terms: Sequence[str] = (),
    device: str = "cpu",
    **keys: Any,
) -> TrainingPlan:
    """Check a run before it starts. `keys`, of the contract or of training, override `config`."""
    run, config = Path(resume).expanduser() if resume else None, str(config or "")
    folder = Path(out).expanduser() if out else run
    if folder is None:
        raise UserError("name a folder for the run with --out DIR")
    require_unlocked(folder)
    if not run or run.resolve() != folder.resolve():
        is_run = os.path.exists(folder / CHECKPOINT_FILE)  # noqa: PTH110
        or_resume = f", or go on with it: furuta train --resume {shlex.quote(str(folder))}"
        require_vacant(folder, "choose another --out" + or_resume * is_run)
    given = _keys_of(config, is_resumed=bool(run))
    contract, settings = split_settings(given | keys)
    source = find_settings(config or DEFAULT_PRESET)
    is_remake = source.name == SETTINGS_FILE and source.with_name(saved.TENSOR_FILE).exists()
    if is_remake and not run and keys.keys() & {"control_freq_hz", "adaptive"}:
        raise UserError(
            f"the recipe in {source} was made for its own control_freq_hz and adaptive; to change "
            "one of those, start from a preset"
        )
    chosen = choose_rig(rig, run or (source.parent.absolute() if is_remake else None))
    checkpoint = Checkpoint.load(run) if run else None
    if run:
        contract, settings = _inherit(run, contract, settings)
        inherit_rig(run, rig)
    elif settings.adaptive and rig:
        raise UserError("the adaptive policy is trained for all rigs, so it takes no --rig")
    settings = _with_reward_terms(contract, settings, reward_terms, is_fixed=bool(run))
    settings = course_for(contract, chosen.params, settings.adaptive).adopt(settings)
    warn_of_lower_caps(contract, chosen.params)
    return TrainingPlan(folder, contract, chosen, settings, run, device, checkpoint)


def _keys_of(config: str, is_resumed: bool) -> dict[str, Any]:
    """The keys that `config` sets. A file with only a recipe goes with the default preset."""
    if is_resumed and not config:
        return {}
    parts = read_settings(config or DEFAULT_PRESET)
    contract, recipe = (part.model_dump(exclude_unset=True) for part in parts)
    if recipe and not contract and not is_resumed:
        contract = read_config(DEFAULT_PRESET)
    return contract | recipe


def _inherit(
    run: Path, contract: Contract, settings: TrainingSettings
) -> tuple[Contract, TrainingSettings]:
    """A run's own contract and settings, with those that are given and do not contradict them."""
    policy = saved.load(run)
    contract = policy.contract.inherit(
        contract.model_dump(exclude_unset=True), run / saved.CONFIG_FILE
    )
    own = TrainingSettings.parse({"adaptive": isinstance(policy.controller, Adaptive)})
    if (run / SETTINGS_FILE).exists():
        own = read_settings(str(run / SETTINGS_FILE))[1]
    else:  # The first release saved none, and its stored returns have this discount.
        own = own.replace(discount=recipe_for(contract).discount)
    own = course_for(contract, RigParams.parse({}), own.adaptive).adopt(own.replace(steps=None))
    changed = own.replace(**settings.model_dump(exclude_unset=True, exclude={"reward_terms"}))
    for key in _FIXED_KEYS:
        if getattr(changed, key) != getattr(own, key):
            raise UserError(
                f"{run} was trained with {key} {getattr(own, key)}, so it cannot go on with "
                f"{getattr(changed, key)}"
            )
    return contract, changed


def _with_reward_terms(
    contract: Contract, settings: TrainingSettings, names: Sequence[str], is_fixed: bool
) -> TrainingSettings:
    """A file never causes code to run, so the terms that it names must be named again."""
    names = [names] if isinstance(names, str) else names
    stored, now = (
        [name.rpartition(":")[2] for name in each] for each in (settings.term_names, names)
    )
    if sorted(stored) != sorted(now) and (is_fixed or stored):
        words = (
            " ".join(f"--reward-term {name}" for name in settings.term_names) or "no --reward-term"
        )
        raise UserError(f"those settings go with {words}; give the same, if you trust that code")
    for name in names:
        UserRewardTerm(name, contract)(
            np.zeros((2, len(observation_fields(contract)))), np.zeros(2)
        )
    return settings.replace(reward_terms=";".join(names))
