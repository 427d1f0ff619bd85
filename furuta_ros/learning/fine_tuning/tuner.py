"""Learning on a running rig, episode by episode: what to run next, what is best, what is saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Transitions, read_rig
from furuta_ros.contract.settings import FREE_KEYS
from furuta_ros.learning.curves import TensorBoardLog
from furuta_ros.learning.fine_tuning.run import BestScore, FineTuningRun
from furuta_ros.learning.fine_tuning.selector import Decision, PolicySelector, trial_score
from furuta_ros.learning.sac.learner import Learner
from furuta_ros.learning.sac.recipe import new_actor
from furuta_ros.policy import saved
from furuta_ros.policy.tensor_file import Tensors
from furuta_ros.storage import write_atomically

TRIAL_INTERVAL = 3


class Plan(NamedTuple):
    """The policy for the next episode, as a saved policy's tensors, and the episode's purpose."""

    tensors: Tensors
    purpose: Literal["explore", "trial", "trial of best"]
    twin_lead: float | None = None
    """By how much this policy beat the best one in the rig's twin, if there is a twin."""


class Outcome(NamedTuple):
    """How an episode went."""

    mean_reward: float
    success: bool
    hard_stop: bool
    is_fair: bool
    """It ran the planned policy to its end, without exploration and with sound timing."""


class Session:
    """What both ways of fine-tuning share: `add` transitions, `work`, `conclude` each episode."""

    learner: Learner
    plan: Plan
    is_planning = False
    """`work` has yet to make the next episode's plan."""

    def __init__(
        self, run: FineTuningRun, contract: Contract, origin: Path | None, seed: int, rig: RigParams
    ) -> None:
        """Continues `run` if it exists. Otherwise starts from the policy in `origin`, if any.

        `rig` is what is known of the rig beforehand.
        """
        self._run, self._rig = run, rig
        self._contract = contract = Contract.parse(contract.model_dump(exclude=set(FREE_KEYS)))
        if not run.exists():
            best = BestScore(best_is_original=bool(origin), from_nothing=not origin)
            run.create(contract, _first_policy(contract, origin, seed), self._rig, best)
        run.take_rewards(contract)
        own = run.folder / saved.RIG_FILE
        self._unsaved_rig: bytes | None = None
        if not own.exists() or read_rig(own).wiring != self._rig.wiring:
            known = read_rig(own) if own.exists() else self._rig
            saved.save_rig(run.folder, known.replace(**self._rig.wiring))
        self.selector = PolicySelector(run.read_best_score())
        self._best: Tensors = saved.read_policy_tensors(run.folder)
        self.learner = self._new_learner(saved.read_policy_tensors(run.latest), seed)
        self.news: list[str] = []
        """What `work` has found out. The reader empties the list."""
        self.episodes = 0
        """In the whole run, earlier launches included."""
        for steps, data in run.read_episodes(contract):
            self._take_stored(steps, data)
            self.episodes += 1
        self.save_error: OSError | None = None
        self._curves = TensorBoardLog(run.folder)
        self._episode: list[tuple[int, Transitions]] = []
        self._unsaved: list[list[tuple[int, Transitions]]] = []
        self._best_is_saved = True
        self._since_trial = TRIAL_INTERVAL
        self._plan_next(went_well=False, is_last=False)

    def work(self) -> bool:
        """Learn a little. False if there is nothing to do."""
        raise NotImplementedError

    def finish(self) -> None:
        """Save all that is unsaved, at the end of the session."""
        self.save()

    def is_best(self, plan: Plan) -> bool:
        """Whether a plan, this one or an earlier one, holds the best policy."""
        return plan.tensors is self._best

    def add(self, step: int, transition: Transitions) -> None:
        """Take a true transition of the current episode."""
        self._episode.append((step, transition))

    def close_episode(self) -> None:
        """No more transitions of this episode will come: put them on disk."""
        if self._episode:
            self._unsaved.append(self._episode)
            self._episode, self.episodes = [], self.episodes + 1
            self.save()

    def conclude(self, outcome: Outcome, curves: Mapping[str, float], next_is_last: bool) -> str:
        """Judge the episode if it was a trial, save, and plan the next. Returns what happened."""
        note: str = self.plan.purpose
        self._since_trial += 1
        if self.plan.purpose != "explore" and outcome.is_fair:
            self._since_trial = 1
            score = trial_score(self._contract, *outcome[:3])
            note += f", score {score:.2f}"
            if self.plan.purpose == "trial":
                note += f": {self._judge(score, outcome.success).value}"
            else:
                self.selector.note_best(score)
        elif self.plan.purpose != "explore":
            note += ", not counted"
        self._plan_next(outcome.success, next_is_last)
        self.save(curves)
        return note

    def save(self, curves: Mapping[str, float] | None = None) -> None:
        """Write all that is unsaved. After a failure it stays in memory for the next try."""
        try:
            while self._unsaved:
                steps, data = zip(*self._unsaved[0], strict=True)
                self._run.write_episode(self._contract, np.array(steps), data)
                del self._unsaved[0]
            # The mark goes first. A new best policy beside the old mark could lose to a worse one.
            self._run.write_best_score(self.selector.best)
            if not self._best_is_saved:
                saved.save(self._run.folder, self._contract, self._best)
                self._best_is_saved = True
            if self._unsaved_rig:
                write_atomically(self._run.folder / saved.RIG_FILE, self._unsaved_rig)
                self._unsaved_rig = None
            saved.save(self._run.latest, self._contract, self.learner.policy_tensors())
            rig_file = (self._run.folder / saved.RIG_FILE).read_bytes()
            write_atomically(self._run.latest / saved.RIG_FILE, rig_file)
            if curves:
                best = {"guard/best_score": self.selector.best_score}
                self._curves.add(self.episodes, {**curves, **best, **self.learner.sac.curves()})
            self.save_error = None
        except OSError as error:
            self.save_error = error

    def _judge(self, score: float, success: bool) -> Decision:
        decision = self.selector.judge(score, success, self.plan.twin_lead)
        if decision is Decision.PROMOTE:
            self._best, self._best_is_saved = self.plan.tensors, False
        elif decision is Decision.ROLL_BACK:
            self.learner.restart_from(self._best)
        return decision

    def _latest(self) -> Tensors:
        """The latest policy. If learning has diverged, it starts again from the best."""
        if not all(np.isfinite(t).all() for t in self.learner.policy_tensors().values()):
            self.learner.restart_from(self._best)
        return self.learner.policy_tensors()

    def _take_stored(self, steps: Array, data: Transitions) -> None:
        self.learner.add_episode(steps, data)

    def _new_learner(self, tensors: Tensors, seed: int) -> Learner:
        raise NotImplementedError

    def _plan_next(self, went_well: bool, is_last: bool) -> None:
        raise NotImplementedError


def _first_policy(contract: Contract, origin: Path | None, seed: int) -> Tensors:
    if origin:
        return saved.read_policy_tensors(origin)
    return new_actor(contract, np.random.default_rng(seed)).to_tensors()
