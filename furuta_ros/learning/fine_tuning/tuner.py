"""Learning on a running rig, episode by episode: what to run next, what is best, what is saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, Transitions
from furuta_ros.contract.settings import FREE_KEYS
from furuta_ros.learning.curves import Curves
from furuta_ros.learning.fine_tuning.online_sac import OnlineSac
from furuta_ros.learning.fine_tuning.run import BestScore, FineTuningRun
from furuta_ros.learning.fine_tuning.selector import PolicySelector, Verdict, trial_score
from furuta_ros.learning.sac.recipe import new_actor
from furuta_ros.policy import saved

TRIAL_INTERVAL = 3


class Plan(NamedTuple):
    """The policy for the next episode, as a saved policy's tensors, and the episode's purpose."""

    tensors: Mapping[str, Array]
    purpose: Literal["explore", "trial", "trial of best"]


class Outcome(NamedTuple):
    """How an episode went."""

    mean_reward: float
    success: bool
    hard_stop: bool
    is_fair: bool
    """It ran the planned policy to its end, without exploration and with sound timing."""


class FineTuner:
    """A fine-tuning session: `add` transitions, call `learner.work`, `conclude` each episode."""

    def __init__(
        self,
        run: FineTuningRun,
        contract: Contract,
        origin: Path | None,
        seed: int,
        mirrors: bool = True,
    ) -> None:
        """Continues `run` if it exists. Otherwise starts from the policy in `origin`, if any.

        `mirrors` says that the rig is symmetric, so that each transition also counts mirrored.
        """
        self._run = run
        self._contract = contract = Contract.parse(contract.model_dump(exclude=set(FREE_KEYS)))
        if not run.exists():
            _create(run, contract, origin, seed)
        self.selector = PolicySelector(run.read_best_score())
        self._best: Mapping[str, Array] = saved.read_policy_tensors(run.folder)
        latest = saved.read_policy_tensors(run.latest)
        self.learner = OnlineSac(contract, latest, seed, self.selector.best.from_nothing, mirrors)
        self.episodes = 0
        """In the whole run, earlier launches included."""
        for steps, data in run.read_episodes(contract):
            self.learner.add_stored(steps, data)
            self.episodes += 1
        self.save_error: OSError | None = None
        self._curves = Curves(run.folder)
        self._episode: list[tuple[int, Transitions]] = []
        self._unsaved: list[list[tuple[int, Transitions]]] = []
        self._best_is_saved = True
        self._since_trial = TRIAL_INTERVAL
        self.plan = self._next_plan(is_last=False)

    def is_best(self, plan: Plan) -> bool:
        """Whether a plan, this one or an earlier one, holds the best policy."""
        return plan.tensors is self._best

    def add(self, step: int, transition: Transitions) -> None:
        """Take a true transition of the current episode."""
        self._episode.append((step, transition))
        self.learner.add(step, transition)

    def close_episode(self) -> None:
        """No more transitions of this episode will come: put them on disk."""
        self.learner.break_off()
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
        self.plan = self._next_plan(next_is_last)
        self.save(curves)
        return note

    def save(self, curves: Mapping[str, float] | None = None) -> None:
        """Write all that is unsaved. After a failure it stays in memory for the next try."""
        try:
            while self._unsaved:
                steps, data = zip(*self._unsaved[0], strict=True)
                self._run.write_episode(self._contract, np.array(steps), data)
                del self._unsaved[0]
            if not self._best_is_saved:
                saved.save(self._run.folder, self._contract, self._best)
                self._best_is_saved = True
            self._run.write_best_score(self.selector.best)
            saved.save(self._run.latest, self._contract, self.learner.sac.policy_tensors())
            if curves:
                best = {"guard/best_score": self.selector.best_score}
                self._curves.add(self.episodes, {**curves, **best, **self.learner.sac.curves()})
            self.save_error = None
        except OSError as error:
            self.save_error = error

    def _judge(self, score: float, success: bool) -> Verdict:
        verdict = self.selector.judge(score, success)
        if verdict is Verdict.PROMOTE:
            self._best, self._best_is_saved = self.plan.tensors, False
        elif verdict is Verdict.ROLL_BACK:
            self.learner.restart_from(self._best)
        return verdict

    def _next_plan(self, is_last: bool) -> Plan:
        if not all(np.isfinite(t).all() for t in self.learner.sac.policy_tensors().values()):
            self.learner.restart_from(self._best)
        latest = self.learner.sac.policy_tensors()
        if self._since_trial < TRIAL_INTERVAL and not is_last:
            return Plan(latest, "explore")
        if self.selector.wants_best_tried and not (is_last and self.selector.best.best_trials):
            return Plan(self._best, "trial of best")
        return Plan(latest, "trial")


def _create(run: FineTuningRun, contract: Contract, origin: Path | None, seed: int) -> None:
    if origin:
        tensors = saved.read_policy_tensors(origin)
    else:
        tensors = new_actor(contract, np.random.default_rng(seed)).to_tensors()
    saved.save(run.folder, contract, tensors)
    saved.save(run.latest, contract, tensors)
    run.write_best_score(BestScore(best_is_original=bool(origin), from_nothing=not origin))
