"""What a study asks for, and the conditions that it comes to."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from furuta_ros import api
from furuta_ros.api.policies import EPISODES, MAX_EPISODES
from furuta_ros.contract import Contract, RigParams, read_rig
from furuta_ros.contract.keys import read_yaml, require_version
from furuta_ros.contract.rig_file import RANDOMISATION_KEYS
from furuta_ros.contract.settings import FREE_KEYS, REWARD_KEYS, read_settings
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError, reading, unknown_name
from furuta_ros.learning.training.schedule import ROWS_PER_ROUND
from furuta_ros.learning.training.task import TrainingTask, task_for

DESIGN_VERSION, MAX_RUNS = 1, 10_000
USUAL_STEPS = TrainingTask.first_pass_rounds * ROWS_PER_ROUND
_RIG_PREFIX = "rig."  # It is needed only for a key that the contract has too.
_PLAN_KEYS = {"config", "rig", *Contract.model_fields, *TrainingSettings.model_fields}
_PLAN_KEYS -= {"seed", "reward_terms"}
_KEYS = _PLAN_KEYS | {*RigParams.model_fields, *(_RIG_PREFIX + k for k in RigParams.model_fields)}
# These shape the training alone. All conditions are scored with the same values of them.
_UNSCORED_KEYS = FREE_KEYS | REWARD_KEYS | RANDOMISATION_KEYS


class Condition(NamedTuple):
    """One combination of the varied keys."""

    values: dict[str, Any]
    plan: api.TrainingPlan
    """Its `out` is the folder that holds the seeds."""
    scoring: dict[str, Any]
    """The arguments of `api.evaluate`."""

    @property
    def title(self) -> str:
        return ", ".join(f"{key}={value}".lower() for key, value in self.values.items())


@dataclass(frozen=True)
class Design:
    """Every combination of the values in `vary` is trained with each of the `seeds`."""

    seeds: list[int]
    fixed: dict[str, Any]
    vary: dict[str, list[Any]] = field(default_factory=dict)
    episodes: int = EPISODES

    def conditions(self, out: Path, reward_terms: Sequence[str] = ()) -> list[Condition]:
        """Check all of them. Raises `UserError`."""
        if twice := sorted(self.fixed.keys() & self.vary.keys()):
            raise UserError(f"{twice[0]} is both fixed and varied")
        if (count := len(self.seeds) * math.prod(map(len, self.vary.values()))) > MAX_RUNS:
            raise UserError(f"that makes {count:,} runs, and a study has at most {MAX_RUNS:,}")
        found: dict[Path, Condition] = {}
        scoring: dict[str, Any] = {}
        for combination in product(*self.vary.values()):
            given = dict(zip(self.vary, combination, strict=True))
            plan = _plan(out, self.fixed | given, reward_terms)
            scored = {k: v for k, v in given.items() if _bare(k) not in _UNSCORED_KEYS}
            base = plan if scored == given else _plan(out, self.fixed | scored, reward_terms)
            scoring = scoring or base.contract.model_dump(include=set(FREE_KEYS | REWARD_KEYS))
            scoring |= {"domain_randomization": True, "episodes": self.episodes}
            values = {key: _checked_value(key, text, plan) for key, text in given.items()}
            folder = out / ",".join(f"{k}={_for_a_name(v)}" for k, v in sorted(values.items()))
            plan = replace(plan, out=folder, is_in_study=True)
            condition = Condition(values, plan, scoring | {"rig": base.rig.params})
            if found.setdefault(folder, condition) is not condition:
                raise UserError(f"the condition {condition.title} is given twice")
        return self._with_one_recipe(list(found.values()))

    def _with_one_recipe(self, conditions: list[Condition]) -> list[Condition]:
        """The recipe's unset keys follow the contract. All get the first values that suit all."""
        own_keys, problem = {*self.vary, "adaptive"}, UserError()
        for name in self.vary.get("config", ()):
            own_keys |= read_settings(name)[1].model_fields_set
        recipes = (each.plan.settings.model_dump(exclude=own_keys) for each in conditions)
        for recipe in {str(each): each for each in recipes}.values():
            plans = (
                replace(c.plan, settings=c.plan.settings.replace(**recipe)) for c in conditions
            )
            shared = [c._replace(plan=plan) for c, plan in zip(conditions, plans, strict=True)]
            try:
                for _, plan, _ in shared:
                    task_for(plan.contract, plan.rig.params, plan.settings)
                return shared
            except UserError as error:
                problem = error
        raise UserError(f"no one recipe suits all conditions: {problem}")


def read_design(path: Path) -> Design:
    """A study's file. Raises `UserError`."""
    root = read_yaml(path)
    with reading(path, "use"):
        parts = _section(root, "it")
        if version := parts.pop("format_version", None):
            require_version(_text(version), DESIGN_VERSION, "it")
        for name in parts.keys() - (names := {"seeds", "episodes", "fixed", "vary"}):
            raise unknown_name("section", name, names)
        sections = [_section(parts.get(name), name) for name in ("fixed", "vary")]
        for key in (key for section in sections for key in section if key not in _KEYS):
            raise unknown_name("key", key, (k for k in _KEYS if not k.startswith(_RIG_PREFIX)))

        def value(key: str, node: yaml.Node) -> str:
            text, names_a_file = _text(node), key in ("config", "rig")
            if names_a_file and not text:
                raise UserError(f"{key} has no value")
            return str(beside) if names_a_file and (beside := path.parent / text).exists() else text

        fixed: dict[str, Any] = {} if "steps" in sections[1] else {"steps": USUAL_STEPS}
        fixed |= {key: value(key, node) for key, node in sections[0].items()}
        for key, node in sections[1].items():
            if not (isinstance(node, yaml.SequenceNode) and node.value):
                raise UserError(f"{key} is varied, so it needs a list of values, such as [1, 4]")
        vary = {key: [value(key, each) for each in node.value] for key, node in sections[1].items()}
        episodes = _text(parts["episodes"]) if "episodes" in parts else str(EPISODES)
        if not (re.fullmatch(r"[0-9]{1,9}", episodes) and 0 < int(episodes) <= MAX_EPISODES):
            raise UserError(f"episodes must be a whole number from 1 to {MAX_EPISODES:,}")
        seeds = parse_seeds(_text(parts["seeds"]) if "seeds" in parts else "0")
        return Design(seeds, fixed, vary, int(episodes))


def parse_seeds(text: str) -> list[int]:
    """The seeds in a text such as `0-4` or `1,5,9`."""
    seeds: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?", part)
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not 0 < len(span) <= MAX_RUNS - len(seeds) or set(span) & set(seeds):
            raise UserError(
                f"the seeds are {text[:80]!r}, but they must be up to {MAX_RUNS:,} different "
                "seeds, as in 0-4 or 1,5,9"
            )
        seeds += span
    return seeds


def _section(node: yaml.Node | None, name: str) -> dict[str, yaml.Node]:
    if node is None or not node.value:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise UserError(f"{name} should hold lines of `key: value`, with a space after the colon")
    keys: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if keys.setdefault(word := _text(key).lower().replace("-", "_"), value) is not value:
            raise UserError(f"line {key.start_mark.line + 1}: {word} is given twice")
    return keys


def _text(node: yaml.Node) -> str:
    """A list is taken as its values between commas, as for `hidden` and the seeds."""
    parts: Sequence[Any] = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(each, yaml.ScalarNode) for each in parts):
        raise UserError(f"line {node.start_mark.line + 1}: expected a plain value")
    return ",".join(each.value.strip() for each in parts)


def _bare(key: str) -> str:
    return key.removeprefix(_RIG_PREFIX)


def _plan(out: Path, keys: Mapping[str, Any], reward_terms: Sequence[str]) -> api.TrainingPlan:
    own = {key: value for key, value in keys.items() if key in _PLAN_KEYS}
    if of_rig := {_bare(key): value for key, value in keys.items() if key not in own}:
        own["rig"] = read_rig(own.get("rig")).replace(**of_rig)
    return api.plan_training(out / ".vacant", reward_terms=reward_terms, **own)


def _checked_value(key: str, text: str, plan: api.TrainingPlan) -> Any:
    """So that `1e-3` and `0.001` are one condition."""
    if key in ("config", "rig"):
        return Path(text).stem
    owners = (plan.contract, plan.settings) if key in _PLAN_KEYS else (plan.rig.params,)
    return next(getattr(each, _bare(key)) for each in owners if hasattr(each, _bare(key)))


def _for_a_name(value: object) -> str:
    return re.sub(r"[^\w.+-]", "x", str(value).lower())
