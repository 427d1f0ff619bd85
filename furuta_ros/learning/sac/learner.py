"""A policy that learns: SAC, with the experience that it learns from."""

from dataclasses import replace

import numpy as np

from furuta_ros.contract import Array, Contract, Transitions
from furuta_ros.contract.observation import FRAME
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.sac.algorithm import Sac
from furuta_ros.learning.sac.recipe import for_learning, mirror_signs
from furuta_ros.learning.sac.replay import Batch, ReplayBuffer
from furuta_ros.learning.sac.returns import episode_rows
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.controller import ADAPTIVE_LABEL, Adaptive
from furuta_ros.policy.adaptive.features import MIRROR_SIGNS
from furuta_ros.policy.centring import Centring, Trim
from furuta_ros.policy.saved import controller_from
from furuta_ros.policy.tensor_file import Tensors

RIG_CAPACITY = 200_000
CRITIC_WARM_UP_UPDATES = 3000
GENTLE_UPDATES = 60  # A new optimiser's first steps are so large that they can wreck a policy.
# The rig's transitions make up this share of a batch, once there are so many of them.
RIG_SHARE, RIG_ROWS_FOR_FULL_SHARE = 0.25, 3000


class Learner:
    """Learns from the twins' `rollouts`, from the rig's transitions in `replay`, or from both."""

    uses_trim = True
    """It gives an actor's centring a state, as a `Trim`, which does not mind missed ticks."""

    def __init__(
        self,
        contract: Contract,
        recipe: TrainingSettings,
        tensors: Tensors,
        rng: np.random.Generator,
        from_nothing: bool,
    ) -> None:
        """Start from a saved policy's tensors. `from_nothing` says that they are untrained."""
        self.contract, self.recipe, self.from_nothing = contract, recipe, from_nothing
        self.mirrors, self._rng = False, rng
        """`mirrors` says that the rig is symmetric, so that mirrored experience is true too."""
        self.doubts_twins = False
        """Then the rig's transitions join the twins'. Otherwise they would mislead the critics,
        since their actions hold a trim that the observations do not show."""
        self.restart_from(tensors)
        # Each rig is lopsided, but its mirror image is a rig too, with the mirrored estimates.
        signs = np.array([*MIRROR_SIGNS.values()]) if self._adaptive else mirror_signs(contract)
        inputs = self.sac.current_actor().input_scale, signs, rng
        self.rollouts = ReplayBuffer(recipe.replay_capacity, *inputs)
        self.replay = ReplayBuffer(RIG_CAPACITY, *inputs)

    def restart_from(self, tensors: Tensors) -> None:
        """Take a saved policy's actor and critics. Fresh critics learn alone at first."""
        controller = controller_from(tensors, self.contract)
        self._adaptive = controller if isinstance(controller, Adaptive) else None
        actor = self._adaptive.actor if self._adaptive else controller
        assert isinstance(actor, Actor)
        if self.uses_trim and isinstance(actor.centring, Centring):
            actor = replace(actor, centring=Trim(*actor.centring, FRAME))
        self.sac, self._start = Sac(self.recipe, actor, self._rng), tensors
        is_ready = self.sac.load_critics(tensors) or self.from_nothing
        self.warm_up_updates = 0 if is_ready else CRITIC_WARM_UP_UPDATES

    def policy_tensors(self) -> Tensors:
        """The latest policy, as a saved policy's tensors."""
        label = ADAPTIVE_LABEL if self._adaptive else {}
        return self.sac.policy_tensors() | label if self.sac.updates else self._start

    def add_episode(self, steps: Array, data: Transitions) -> None:
        """Take the true transitions of one of the rig's episodes, with their step numbers."""
        if self._adaptive:  # Its network sees what its estimator made of the episode so far.
            self._adaptive.reset()
            seen = np.concatenate((data.observation[:1], data.next_observation))
            features = np.concatenate([self._adaptive.features(row[None]) for row in seen])
            data = data._replace(observation=features[:-1], next_observation=features[1:])
        data = for_learning(self.contract, self.recipe, data)
        self.replay.add(episode_rows(steps, data, self.recipe.return_steps, self.recipe.discount))

    def learn(self, updates: int, rate_share: float) -> None:
        """Make some updates, at this share of the recipe's learning rate."""
        for _ in range(updates):
            is_warming_up = bool(self.warm_up_updates) and self.sac.updates < self.warm_up_updates
            ease = 1.0 if self.from_nothing else min(1.0, (self.sac.updates + 1) / GENTLE_UPDATES)
            rate = self.recipe.learning_rate * rate_share * ease
            self.sac.update(self._batch(), rate, is_warming_up)

    def _batch(self) -> Batch:
        size = self.recipe.batch_size
        from_rig = round(size * RIG_SHARE * min(1, len(self.replay) / RIG_ROWS_FOR_FULL_SHARE))
        if not (self.doubts_twins and from_rig and len(self.rollouts)):
            return (self.rollouts or self.replay).sample(size, self.mirrors)
        sources = (self.rollouts, size - from_rig), (self.replay, from_rig)
        parts = [buffer.sample(count, self.mirrors) for buffer, count in sources]
        return Batch(*(np.hstack(columns) for columns in zip(*parts, strict=True)))
