"""What a policy is trained for: one rig, or all rigs. The trainer and its worker both ask here."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Scores
from furuta_ros.contract.observation import FRAME, frame_fields
from furuta_ros.contract.scores import summarize
from furuta_ros.contract.settings import DEFAULT_PRESET, read_config
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.sac import recipe
from furuta_ros.learning.training import schedule
from furuta_ros.learning.training.rewards import Rewards
from furuta_ros.policy import centring
from furuta_ros.policy.actor import Actor, untrained_actor
from furuta_ros.policy.adaptive import controller as adaptive
from furuta_ros.policy.adaptive.features import MIRROR_SIGNS

if TYPE_CHECKING:
    from furuta_ros.learning.training.adaptive import AdaptiveCollector
    from furuta_ros.learning.training.collector import Collector

CHECK_EPISODE_S = 8.0
_COURSE_KEYS = ("updates_per_round", "replay_capacity")


class TrainingTask:
    """Training for one rig. MuJoCo is imported only when needed, so the trainer starts fast."""

    first_pass_rounds, check_interval_rounds = (
        schedule.FIRST_PASS_ROUNDS,
        schedule.CHECK_INTERVAL_ROUNDS,
    )
    replay_capacity, max_passes = schedule.REPLAY_CAPACITY, schedule.MAX_PASSES

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        self.contract, self.rig, self.recipe = contract, rig, recipe.training_recipe(contract)
        self.updates_per_round = schedule.usual_updates(self.recipe.optimizer)
        self.mirror_signs = recipe.mirror_signs(contract) if rig.is_symmetric else None
        self.label: dict[str, Array] = {}
        """Tensors that are saved beside the actor's."""
        self.is_strict = recipe.has_long_memory(contract)
        """A good policy must also be calm, and cope with a late rig."""

    def adopt(self, settings: TrainingSettings) -> TrainingSettings:
        """Take the values that are set. Returns the settings with all the others filled in."""
        if settings.optimizer:
            self.updates_per_round = schedule.usual_updates(settings.optimizer)
        own = vars(self.recipe) | {key: getattr(self, key) for key in _COURSE_KEYS}
        whole = settings.replace(**{k: v for k, v in own.items() if getattr(settings, k) is None})
        if whole.upright_smoothness and len(frame_fields(self.contract)) != FRAME:
            raise UserError("upright_smoothness needs both speeds and the action in each frame")
        values = whole.model_dump(include=set(own))
        values["hidden"] = tuple(map(int, values["hidden"].split(",")))
        self.updates_per_round, self.replay_capacity = map(values.pop, _COURSE_KEYS)
        self.recipe = recipe.Recipe(**values)
        return whole

    def new_actor(self, rng: np.random.Generator) -> Actor:
        return recipe.new_actor(self.contract, rng, self.recipe.hidden)

    def pass_rate(self, scores: Scores) -> float:
        """The share of a check's episodes that went well."""
        return scores.success_rate

    def collector(
        self, rng: np.random.Generator, rewards: Rewards
    ) -> "Collector | AdaptiveCollector":
        from furuta_ros.learning.training.collector import FROM_NOTHING, Collector, wider_rig

        rig = wider_rig(self.rig)
        return Collector(
            self.contract, rig, rng, self.recipe, rewards, is_coarse=True, mix=FROM_NOTHING
        )

    def check(self, actor: Actor, episodes: int, seed: int, late: bool) -> Scores:
        """The scores of an actor, on the rig as it is or with its delay held long."""
        from furuta_ros.learning.training.collector import late_rig
        from furuta_ros.sim.evaluation import evaluate

        contract = self.contract.replace(episode_length_s=CHECK_EPISODE_S)
        return evaluate(actor, contract, late_rig(self.rig) if late else self.rig, episodes, seed)


class PracticeTask(TrainingTask):
    """Going on with a policy in a fitted twin, in small steps."""

    first_pass_rounds = 168

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        super().__init__(contract, rig)
        self.recipe, self.updates_per_round = recipe.recipe_for(contract), 44


class AdaptiveTask(TrainingTask):
    """Training for all rigs, in one long pass. docs/adaptive.md describes it."""

    first_pass_rounds, check_interval_rounds = 1500, 250
    replay_capacity, max_passes = 400_000, 1

    def __init__(self, contract: Contract, rig: RigParams) -> None:
        adaptive.require_adaptive_contract(contract)
        super().__init__(contract, rig)
        self.recipe = replace(
            recipe.recipe_for(contract),
            hidden=(96, 96),
            batch_size=256,
            learning_rate=4e-3,
            upright_smoothness=1.0,
        )
        self.updates_per_round = schedule.usual_updates(self.recipe.optimizer)
        # Each rig is lopsided, but its mirror image is a rig too, with the mirrored estimates.
        self.mirror_signs = np.array(list(MIRROR_SIGNS.values()))
        self.label, self.is_strict = adaptive.LABEL, False

    def new_actor(self, rng: np.random.Generator) -> Actor:
        actor = untrained_actor(np.ones(len(MIRROR_SIGNS), np.float32), self.recipe.hidden, rng)
        # The estimator finds the balance offset, which leaves the trim little to do.
        gain = centring.GAIN_PER_S / 3 / self.contract.control_freq_hz
        return replace(actor, centring=centring.Trim(gain, centring.LIMIT, FRAME))

    def pass_rate(self, scores: Scores) -> float:
        return scores.held_rate

    def collector(self, rng: np.random.Generator, rewards: Rewards) -> "AdaptiveCollector":
        from furuta_ros.learning.training.adaptive import AdaptiveCollector

        return AdaptiveCollector(self.contract, self.recipe, rng, rewards=rewards)

    def check(self, actor: Actor, episodes: int, seed: int, late: bool) -> Scores:
        from furuta_ros.sim import population
        from furuta_ros.sim.evaluation import run_episodes

        rigs = population.POPULATIONS["wide"].draw_many(episodes, seed)
        contract = self.contract.replace(episode_length_s=population.EPISODE_S)
        return summarize(run_episodes(adaptive.Adaptive(contract, actor), contract, rigs, seed))


def check_seed(rng: np.random.Generator) -> int:
    """One above 2³² is out of `furuta eval`'s range, whose episodes are therefore always fresh."""
    return int(rng.integers(2**32, 2**63))


def task_for(contract: Contract, rig: RigParams, is_adaptive: bool) -> TrainingTask:
    return (AdaptiveTask if is_adaptive else TrainingTask)(contract, rig)


def default_settings() -> TrainingSettings:
    """The recipe that `furuta train` follows unasked."""
    contract = Contract.parse(read_config(DEFAULT_PRESET))
    return TrainingTask(contract, RigParams.parse({})).adopt(TrainingSettings.parse({}))
