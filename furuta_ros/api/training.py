"""Training a policy in the twin."""

import hashlib
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Contract, RigParams, Scores, check_pairing, observation_fields
from furuta_ros.contract.rig_file import require_twin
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
from furuta_ros.learning.training.folder import Checkpoint, inherit_rig, is_run
from furuta_ros.learning.training.provenance import require_same_terms, save_provenance
from furuta_ros.learning.training.run import RoundReport, TrainingRun
from furuta_ros.learning.training.task import GOOD_SUCCESS_RATE, task_for
from furuta_ros.policy import saved
from furuta_ros.policy.rig_choice import ChosenRig, RigArgument, choose_rig
from furuta_ros.policy.user_code import UserRewardTerm
from furuta_ros.resources import as_typed
from furuta_ros.storage import (
    begin_job,
    finish_job,
    holding,
    require_available,
    require_unlocked,
    unfinished_job,
)

# The stored experience and networks hold only for these values.
_FIXED_KEYS = ("adaptive", "hidden", "discount", "return_steps", "optimizer", "delay_practice")
_ADVICE = "choose another --out"
OnRound = Callable[[RoundReport], bool | None]


class Training(NamedTuple):
    """What a run of training came to."""

    folder: Path
    """It holds the best policy, so `load_policy` and `evaluate` take it."""
    scores: Scores | None
    """The best policy's in its check. None if the run was stopped before any check."""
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
    checkpoint: Checkpoint | None = field(default=None, repr=False)
    command: str = field(default_factory=lambda: as_typed([Path(sys.argv[0]).name, *sys.argv[1:]]))
    is_in_study: bool = False
    """It then has one core. If its steps are fixed, it makes no tests and no checkpoint."""

    def for_seed(self, seed: int) -> "TrainingPlan":
        """The same run with another seed, in a folder of its own inside `out`."""
        settings = self.settings.replace(seed=seed)
        return replace(self, out=self.out / f"seed-{seed}", settings=settings)

    @property
    def job(self) -> str:
        """A text that is equal for two plans exactly when they ask for the same training."""
        parts = self.contract, self.rig.params, self.settings
        asked = [each.model_dump_json(exclude_defaults=True) for each in parts]
        asked += [str(self.resume.resolve())] if self.resume else []
        return f"train {hashlib.sha256(ascii(asked).encode()).hexdigest()[:16]}"

    @property
    def terms(self) -> list[UserRewardTerm]:
        """The user's reward terms, as their files are now."""
        return [UserRewardTerm(name, self.contract) for name in self.settings.term_names]

    @property
    def resume_command(self) -> str:
        """The command that goes on with this run."""
        return _resume_command(self.out, self.settings)

    def run(self, on_round: OnRound | None = None) -> Training:
        """Train. `on_round` hears of each round, and stops the run by returning True.

        If the same plan was stopped or killed before its end, this goes on from there.
        """
        started_s, best, steps_done, was_stopped = time.monotonic(), None, 0, False
        with holding(self.out):
            task = task_for(self.contract, self.rig.params, self.settings)
            task.is_tested = not (self.is_in_study and self.settings.steps)
            checkpoint, task.steps = self._begin()
            source = self.out if (self.out / saved.TENSOR_FILE).exists() else self.resume
            best_policy = saved.read_policy_tensors(source) if source else None
            arguments = checkpoint, best_policy, self.is_in_study
            with closing(TrainingRun(self.out, task, *arguments)) as run:
                save_provenance(self.out, self.command, self.terms)
                for report in run.rounds():
                    best, steps_done = report.best, report.position.steps
                    if was_stopped := bool(on_round and on_round(report)):
                        break
            if not was_stopped:
                finish_job(self.out)
        is_reliable = best is not None and task.pass_rate(best) >= GOOD_SUCCESS_RATE
        elapsed_s = time.monotonic() - started_s
        return Training(self.out, best, is_reliable, steps_done, elapsed_s, was_stopped)

    @property
    def _is_in_place(self) -> bool:
        return self.resume is not None and self.resume.resolve() == self.out.resolve()

    def _begin(self) -> tuple[Checkpoint | None, int | None]:
        """Take the folder. Returns what to go on from, and any number of steps that are left."""
        given, steps = self.checkpoint, self.settings.steps
        if self._is_in_place:
            return given, steps
        begin_job(self.out, self.job, _ADVICE)
        if not (own := Checkpoint.load(self.out)):
            return given, steps
        done = own.position.steps - (given.position.steps if given else 0)
        return own, steps and max(steps - done, 1)


def train(
    out: str | Path | None = None, *, on_round: OnRound | None = None, **arguments: Any
) -> Training:
    """Train a policy in the twin with soft actor-critic (SAC).

    Args:
        out: A new folder, which gets the best policy.
        on_round: Called with a `RoundReport` after each round. It stops the run by returning True.
        arguments: Those of `plan_training`.

    Returns:
        The folder, and the best policy's scores.
    """
    return plan_training(out, **arguments).run(on_round)


def plan_training(
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    rig: RigArgument = None,
    resume: str | Path | None = None,
    reward_terms: Sequence[str] = (),
    **keys: Any,
) -> TrainingPlan:
    """Check a run of training, without starting it.

    Args:
        out: A new folder for the run. With `resume` it may be left out.
        config: A preset, a settings file, or the folder of a run to repeat. Default: `robust`.
        rig: A rig file, a published rig's name or a `RigParams`. Default: the stock rig.
        resume: The folder of a run to go on with.
        reward_terms: Functions to add to the reward, each as `FILE.py:name`.
        keys: Keys of the contract or of the recipe. They come before `config`.

    Returns:
        The complete settings. Their `run` does the training.
    """
    run, config = Path(resume).expanduser() if resume else None, str(config or "")
    folder = Path(out).expanduser() if out else run
    if folder is None:
        raise UserError("name a folder for the run with --out DIR")
    require_unlocked(folder)
    if run and not is_run(run):
        is_begun = unfinished_job(run).startswith("train")
        cure = "; give the command that began it again" if is_begun else ""
        raise UserError(f"{run} holds no run of `furuta train` that can be resumed{cure}")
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
    settings = task_for(contract, chosen.params, settings).recipe
    plan = TrainingPlan(folder, contract, chosen, settings, run, checkpoint)
    for earlier in (folder, run or source.parent):
        require_same_terms(earlier, plan.terms)
    if not plan._is_in_place:
        require_available(folder, plan.job, _advice_for(folder))
    check_pairing(contract, chosen.params)
    require_twin(chosen.params)
    return plan


def _advice_for(folder: Path) -> str:
    """What to do about a folder that is taken."""
    if not is_run(folder):
        return _ADVICE
    return f"{_ADVICE}, or go on with it: {_resume_command(folder, _stored_settings(folder))}"


def _resume_command(run: Path, settings: TrainingSettings) -> str:
    return as_typed(["furuta", "train", "--resume", str(run), *_term_flags(settings)])


def _term_flags(settings: TrainingSettings) -> list[str]:
    return [word for name in settings.term_names for word in ("--reward-term", name)]


def _stored_settings(run: Path) -> TrainingSettings:
    if (run / SETTINGS_FILE).exists():
        return read_settings(str(run / SETTINGS_FILE))[1]
    # The first release saved none, and its stored returns have this discount.
    return TrainingSettings.parse({"discount": recipe_for(saved.read_contract(run)).discount})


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
    given = contract.model_dump(exclude_unset=True)
    contract = saved.load(run).contract.inherit(given, run / saved.CONFIG_FILE)
    own = task_for(contract, RigParams.parse({}), _stored_settings(run).replace(steps=None)).recipe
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
    stored, now = ([n.rpartition(":")[2] for n in each] for each in (settings.term_names, names))
    if sorted(stored) != sorted(now) and (is_fixed or stored):
        words = as_typed(_term_flags(settings)) or "no --reward-term"
        raise UserError(f"those settings go with {words}; give the same, if you trust that code")
    observations = np.zeros((2, len(observation_fields(contract))))
    for name in names:  # So that a mistake shows before the training begins.
        UserRewardTerm(name, contract)(observations, np.zeros(2))
    return settings.replace(reward_terms=";".join(names))
