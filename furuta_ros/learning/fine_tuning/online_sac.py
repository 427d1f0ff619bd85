"""Model-free learning: SAC on one stream of transitions, with a budget of updates for each."""

from collections import deque
from collections.abc import Mapping

from furuta_ros.contract import Array, Contract, Transitions, observation_fields
from furuta_ros.learning.sac import recipe
from furuta_ros.learning.sac.algorithm import Sac
from furuta_ros.learning.sac.networks import generator_on
from furuta_ros.learning.sac.replay import ReplayBuffer
from furuta_ros.learning.sac.returns import Returns, episode_rows
from furuta_ros.policy.actor import Actor

REPLAY_CAPACITY = 200_000
UPDATES_PER_TRANSITION = 3
MIN_ROWS = 200
CRITIC_WARM_UP_UPDATES = 3000
MAX_OWED_UPDATES = 20_000
# In fine-tuning, the learning rate falls to this share over so many seconds of the rig's data.
FINAL_RATE_SHARE, RATE_FALL_S = 1 / 30, 160.0


class OnlineSac:
    """A learner whose result depends on the order of transitions, not on when `work` is called."""

    def __init__(
        self,
        contract: Contract,
        tensors: Mapping[str, Array],
        seed: int,
        from_nothing: bool,
        mirrors: bool,
    ) -> None:
        self._contract, self._from_nothing = contract, from_nothing
        self._recipe = (
            recipe.recipe_for(contract) if from_nothing else recipe.fine_tuning_recipe(contract)
        )
        self._generator = generator_on("cpu", seed)
        self.restart_from(tensors)
        if from_nothing:
            self._warm_up = 0
        scale = self.sac.current_actor().input_scale
        signs = recipe.mirror_signs(contract) if mirrors else None
        self.replay = ReplayBuffer(REPLAY_CAPACITY, scale, signs, self._generator)
        self._returns = Returns(self._recipe.return_steps, self._recipe.discount)
        self._expected_step = 0
        self._queue: deque[Array] = deque()

    def restart_from(self, tensors: Mapping[str, Array]) -> None:
        """Take a saved policy's actor and critics. Fresh critics learn alone at first."""
        actor = Actor.from_tensors(tensors, len(observation_fields(self._contract)))
        self.sac = Sac(self._recipe, actor, self._generator)
        self._warm_up = 0 if self.sac.load_critics(tensors) else CRITIC_WARM_UP_UPDATES

    def add(self, step: int, transition: Transitions) -> None:
        """Take an episode's transition number `step`. No return reaches across a missing one."""
        if step != self._expected_step:
            self.break_off()
        self._expected_step = step + 1
        self._queue += self._returns.push(
            recipe.for_learning(self._contract, self._recipe, transition)
        )
        # A learner that cannot keep up skips updates, never data.
        while len(self._queue) * UPDATES_PER_TRANSITION > MAX_OWED_UPDATES:
            self.replay.add(self._queue.popleft())

    def break_off(self) -> None:
        """The stream ends here, with an episode or in a gap."""
        self._queue += self._returns.flush()
        self._expected_step = 0

    def add_stored(self, steps: Array, data: Transitions) -> None:
        """Take an episode that was learned from before, so that it is owed no updates."""
        data = recipe.for_learning(self._contract, self._recipe, data)
        self.replay.add(episode_rows(steps, data, self._recipe.return_steps, self._recipe.discount))

    def policy_tensors(self) -> Mapping[str, Array]:
        """The latest policy, as a saved policy's tensors."""
        return self.sac.policy_tensors()

    def work(self) -> bool:
        """Learn for one transition. False if none is waiting."""
        if not self._queue:
            return False
        self.replay.add(self._queue.popleft())
        if len(self.replay) >= MIN_ROWS:
            for _ in range(UPDATES_PER_TRANSITION):
                batch = self.replay.sample(self._recipe.batch_size)
                self.sac.update(batch, self._rate(), self.sac.updates < self._warm_up)
        return True

    def _rate(self) -> float:
        if self._from_nothing:
            return self._recipe.learning_rate
        data_s = self.replay.added / self._contract.control_freq_hz
        return self._recipe.learning_rate * max(FINAL_RATE_SHARE, 1 - data_s / RATE_FALL_S)
