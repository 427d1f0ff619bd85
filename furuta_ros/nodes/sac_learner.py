"""`sac_learner`: learns from transitions, and publishes weights for the policy node."""

import array
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus

from furuta_ros.contract import Transitions, observation_fields
from furuta_ros.errors import UserError
from furuta_ros.learning.fine_tuning.model_free import FineTuner
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.learning.fine_tuning.tuner import Outcome
from furuta_ros.learning.fine_tuning.twin_tuner import TwinFineTuner
from furuta_ros.msg import Episode, Observation, PolicyWeights, Transition
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.pairing import SequenceFilter
from furuta_ros.nodes.runtime.process import give_way
from furuta_ros.policy.choice import Kind, kind_of
from furuta_ros.policy.saved import find_policy
from furuta_ros.policy.tensor_file import encode_tensors

_STRAGGLER_S = 1.0
_NO_SCORES_S = 3.0
_FAIR_FLAW_SHARE = 0.2
_CURVES = ("mean_reward", "success", "upright_fraction", "balanced_fraction", "flawed_steps")


class SacLearner(GraphNode):
    """The learner's node. It concludes an episode once its scores and transitions are here."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        arguments = self.setup.arguments
        if not arguments.out:
            raise UserError("set the parameter `out` to the learner's folder")
        run = FineTuningRun(Path(arguments.out).expanduser())
        run.claim()
        setup, kind = self.setup, TwinFineTuner if self.setup.learns_in_twin else FineTuner
        is_saved = kind_of(setup.policy_name) is Kind.SAVED
        origin = find_policy(setup.policy_name) if is_saved else None
        self._tuner = kind(run, setup.contract, origin, arguments.seed, setup.rig)
        self._width = len(observation_fields(self.setup.contract))
        self._episode = self._step = self._version = self._concluded = 0
        self._planned_episode = self._awaited_episode = self._best_version = 0
        self._sent_plan, self._best_name = self._tuner.plan, "the one it started with"
        self._sequence, self._last_scores = SequenceFilter(), Episode()
        self._scores: Episode | None = None
        self._heard_s = 0.0
        self.counts.update(transitions=0, faults=0)
        self.counts.update(dropped_late=0, dropped_lost=0, dropped_doubled=0)
        self._weights = self.create_publisher(*topics.WEIGHTS)
        self.subscribe(topics.TRANSITION, self._on_transition)
        self.subscribe(topics.EPISODE, self._on_episode)
        if arguments.lockstep or setup.learns_in_twin:
            self.subscribe(topics.OBSERVATION, self._on_observation)
        self._due_episode = 1
        """The episode whose plan is yet to be published, or 0."""
        self._publish_due_plan()
        if not arguments.lockstep:
            give_way(only_when_idle=True)
        stored = len(self._tuner.learner.replay)
        self.get_logger().info(f"Learning in {run.folder}, from {stored} transitions")

    def _on_transition(self, message: Transition) -> None:
        self._heard_s = time.monotonic()
        if message.contract_id != self.contract_id:
            self.refuse("refused", "Refusing data from another contract: use the rig's policy here")
            return
        before = np.array([message.observation], np.float32)
        after = np.array([message.next_observation], np.float32)
        is_finite = all(np.isfinite(values).all() for values in (before, after, message.reward))
        is_sound = is_finite and abs(message.action) <= 1
        if not (is_sound and before.size == after.size == self._width):
            self.refuse("refused", f"Refusing transitions that are not {self._width} finite values")
            return
        if not self._sequence.admits(message):
            self.counts["dropped_doubled"] += 1
            return
        if message.episode != self._episode or message.step <= self._step:
            self._tuner.close_episode()
            if self._last_scores.episode == self._episode:
                self.counts["dropped_lost"] += max(0, self._last_scores.steps - self._step)
            self._episode, self._step = message.episode, 0
        self.counts["dropped_lost"] += message.step - self._step - 1
        self._step = message.step
        if message.flaw:
            self.counts["dropped_late" if message.flaw == "late" else "dropped_lost"] += 1
        else:
            self.counts["transitions"] += 1
            action, reward = np.array([[message.action], [message.reward]])
            ends = np.array([[message.terminated], [message.truncated]])
            self._tuner.add(message.step, Transitions(before, action, reward, after, *ends))
        if message.terminated or message.truncated:
            self._tuner.close_episode()

    def _on_episode(self, message: Episode) -> None:
        if not (message.steps and math.isfinite(message.mean_reward)):
            self.refuse("refused", "Refusing scores of no steps, or that are not finite")
            return
        last = self._last_scores
        if (message.episode, message.header) == (last.episode, last.header):
            return
        self._conclude()
        self._scores = self._last_scores = message
        self._heard_s = time.monotonic()

    def _on_observation(self, message: Observation) -> None:
        self._awaited_episode = message.episode if message.step == 0 else 0

    def work(self) -> bool:
        if self.has_heard:  # Getting data to disk comes first.
            return True
        scores = self._scores
        is_busy = not self._is_complete and self._tuner.work()
        self._publish_due_plan()
        # In lock-step the rig waits, so every update that is owed comes before the next episode.
        if is_busy and self.setup.arguments.lockstep and not self._tuner.is_planning:
            return True
        silence_s = time.monotonic() - self._heard_s
        if scores:
            is_whole = (self._episode, self._step) >= (scores.episode, scores.steps)
            if is_whole or silence_s > _STRAGGLER_S:
                if self._episode == scores.episode:
                    self._tuner.close_episode()
                self._conclude()
                return True
        elif self._awaited_episode > self._planned_episode and silence_s > _NO_SCORES_S:
            # The episode before ended unheard: it had no step, or this learner came after it.
            self._due_episode = self._awaited_episode
        return is_busy

    def _conclude(self) -> None:
        scores, self._scores = self._scores, None
        if scores is None:
            return
        self.counts["faults"] += scores.ended == "fault"
        self._concluded += scores.ended != "interrupted"
        is_fair = (
            scores.ended in ("time", "hard stop", "spinning")
            and (scores.policy_version, scores.exploring) == (self._version, False)
            and scores.flawed_steps <= _FAIR_FLAW_SHARE * scores.steps
        )
        outcome = Outcome(scores.mean_reward, scores.success, scores.ended == "hard stop", is_fair)
        curves = {f"episode/{key}": float(getattr(scores, key)) for key in _CURVES}
        plan, was_best = self._tuner.plan, self._tuner.is_best(self._tuner.plan)
        next_is_last = self._concluded + 1 == self.setup.plan.episodes
        note = self._tuner.conclude(outcome, curves, next_is_last)
        if self._tuner.is_best(plan) and not was_best:
            self._best_name = f"that of episode {scores.episode}"
        if note == "explore" and not scores.exploring:
            note += ", but the weights came too late"
        self._due_episode = scores.episode + 1
        dropped = f", {scores.flawed_steps} steps dropped" if scores.flawed_steps else ""
        result = "success" if scores.success else "no success"
        result += f", upright {scores.upright_fraction:.0%}"
        early = "" if scores.ended == "time" else f", {scores.ended}"
        length = f"{scores.duration_s:.1f} s{early}"
        self.get_logger().info(f"episode {scores.episode} ({length}): {result}{dropped} [{note}]")
        self._publish_due_plan()
        if self._tuner.save_error:
            self.get_logger().error(self._save_trouble())
        if self._is_complete:
            self.exit_status = 0

    @property
    def _is_complete(self) -> bool:
        return self._concluded == self.setup.plan.episodes

    def _publish_due_plan(self) -> None:
        """Say what the tuner has found out, and send its plan if that is due and ready."""
        while self._tuner.news:
            self.get_logger().info(self._tuner.news.pop(0))
        if self._tuner.is_planning or not self._due_episode:
            return
        plan, episode, self._due_episode = self._tuner.plan, self._due_episode, 0
        actor = {k: t for k, t in plan.tensors.items() if k.startswith(("actor.", "adaptive."))}
        for version, each in enumerate((self._sent_plan, plan), start=self._version):
            if self._tuner.is_best(each):
                self._best_version = version
        self._version, self._planned_episode, self._sent_plan = self._version + 1, episode, plan
        weights = PolicyWeights(
            version=self._version,
            contract_id=self.contract_id,
            episode=episode,
            best_version=self._best_version,
            explore=plan.purpose == "explore",
            actor=array.array("B", encode_tensors(actor)),
        )
        weights.header.stamp = self.get_clock().now().to_msg()
        self._weights.publish(weights)

    def _save_trouble(self) -> str:
        error = self._tuner.save_error
        return f"Cannot save ({error}). Saved files are whole; new data waits in memory"

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        tuner = self._tuner
        counts = {"updates": tuner.learner.sac.updates, "episodes": tuner.episodes}
        values: dict[str, Any] = {**counts, "best": self._best_name}
        if self._tuner.save_error:
            return DiagnosticStatus.ERROR, self._save_trouble(), values
        doing = "practising in the twin" if self._tuner.is_planning else self._tuner.plan.purpose
        return DiagnosticStatus.OK, doing, values

    def close(self) -> None:
        self._tuner.close_episode()
        # In lock-step the result must not depend on when the graph ended.
        while self.setup.arguments.lockstep and not self._tuner.is_planning and self._tuner.work():
            pass
        self._conclude()
        self._tuner.finish()
        self._publish_due_plan()
        if self._tuner.save_error:
            raise self._tuner.save_error
