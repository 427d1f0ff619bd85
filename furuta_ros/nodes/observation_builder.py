"""`observation_builder`: from samples to observations, transitions and episode scores."""

import array
import math
from functools import partial
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from furuta_ros.analysis.verdict import NextSteps, judge_history
from furuta_ros.contract import Array, Sample
from furuta_ros.contract.scores import caveats, describe_episode, summarize
from furuta_ros.msg import Action, Episode, Observation, RigStatus, Transition
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.frames import Frames
from furuta_ros.nodes.runtime.pairing import Pairing, SequenceFilter, as_tick
from furuta_ros.recordings.history import LAST_MINUTE_S, History
from furuta_ros.recordings.recording import Recording
from furuta_ros.recordings.tick import Tick
from furuta_ros.runner.episode_tracker import EpisodeTracker

_SWAP_GRACE_S = 0.5


class ObservationBuilder(GraphNode):
    """The node that pairs each joint state with the status of its stamp, in either order."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._observations = self.create_publisher(*topics.OBSERVATION)
        self._transitions = self.create_publisher(*topics.TRANSITION)
        self._episodes = self.create_publisher(*topics.EPISODE)
        self._pairing, self._frames = Pairing(self, self._on_sample), Frames(self, self.setup.rig)
        self.subscribe(topics.STATUS, self._on_status)
        self.subscribe(topics.JOINT_STATES, self._on_joint_state)
        self.subscribe(topics.ACTION, self._on_action)
        self._tracker: EpisodeTracker | None = None
        self._sequence, self._last = SequenceFilter(), Observation()
        period_s = 1 / self.setup.contract.control_freq_hz
        self._history = History(Recording.of_setup(self.setup), period_s, LAST_MINUTE_S)
        self._version = self._explored_episode = self._mixed_episode = 0
        self.counts.update(lost_samples=0, doubled_samples=0, late_transitions=0)

    def _on_status(self, status: RigStatus) -> None:
        if status.contract_id != self.contract_id:
            self.refuse("foreign_statuses", "Ignoring a rig node that runs another contract")
        elif not all(map(math.isfinite, (status.applied_action, status.tick_s))):
            self.refuse("bad_statuses", "Ignoring a status that is not finite")
        else:
            if status.state in (RigStatus.READY, RigStatus.RUNNING):
                self._pairing.add_status(status)
            elif status.ended and self._sequence.admits(status):
                self._finish(status.header, status.ended)
            self._history.add_status(as_tick(status))

    def _on_joint_state(self, message: JointState) -> None:
        self._pairing.add_joint_state(message)
        self._frames.publish(message)

    def _on_action(self, message: Action) -> None:
        is_under_way = self._tracker and self._tracker.stats.duration_s > _SWAP_GRACE_S
        if is_under_way and message.policy_version != self._version:
            self._mixed_episode = message.episode
        self._version = message.policy_version
        if message.exploring:
            self._explored_episode = message.episode

    def _on_sample(self, status: RigStatus, sample: Sample) -> None:
        if not self._sequence.admits(status):
            self.counts["doubled_samples"] += 1
            if status.sample == self._last.sample and status.header == self._last.header:
                self._observations.publish(self._last)  # In lock-step the rig is still waiting.
            return
        tracker, tick = self._tracker, as_tick(status, sample)
        if tracker and status.episode == tracker.episode and status.step > tracker.step:
            self._advance(tracker, status, tick, sample)
        else:
            self._finish(status.header, "interrupted")
            if not status.ended:
                self._tracker = EpisodeTracker(
                    self.setup.contract, tick, self.setup.rig.hard_stop_rad
                )
                self._publish_observation(status, sample, self._tracker.observation)
        self._history.add_sample(tick)

    def _advance(
        self, tracker: EpisodeTracker, status: RigStatus, tick: Tick, sample: Sample
    ) -> None:
        self.counts["lost_samples"] += status.step - tracker.step - 1
        send = None if status.ended else partial(self._publish_observation, status, sample)
        result = tracker.advance(tick, send)
        self.counts["late_transitions"] += tracker.flaw == "late"
        terminated = bool(result.terminated[0])
        transition = Transition(
            **_sample_name(status),
            contract_id=self.contract_id,
            observation=_floats(result.observation),
            action=status.applied_action,
            reward=float(result.reward[0]),
            next_observation=_floats(result.next_observation),
            terminated=terminated,
            truncated=bool(status.ended) and not terminated,
            flaw=tracker.flaw,
        )
        self._transitions.publish(transition)
        if status.ended:
            self._finish(status.header, status.ended)

    def _publish_observation(self, status: RigStatus, sample: Sample, values: Array) -> None:
        self._last = Observation(
            **_sample_name(status),
            values=_floats(values),
            motor_pos=float(sample.motor_pos[0]),
            theta=float(sample.theta[0]),
            motor_vel=float(sample.motor_vel[0]),
            pendulum_vel=float(sample.pendulum_vel[0]),
        )
        self._observations.publish(self._last)

    def _finish(self, header: Header, ended: str) -> None:
        tracker, self._tracker = self._tracker, None
        if not (tracker and tracker.transitions):
            return
        stats = tracker.stats
        summary = summarize([stats])
        scores = summary._asdict()
        fields = scores.keys() & Episode.get_fields_and_field_types().keys()
        episode = Episode(
            header=header,
            episode=tracker.episode,
            steps=tracker.step,
            flawed_steps=tracker.step - tracker.transitions + tracker.flawed,
            ended=ended,
            policy_version=0 if self._mixed_episode == tracker.episode else self._version,
            exploring=self._explored_episode == tracker.episode,
            duration_s=stats.duration_s,
            mean_reward=tracker.total_reward / tracker.transitions,
            success=stats.success,
            **{key: math.nan if scores[key] is None else scores[key] for key in fields},
        )
        self._episodes.publish(episode)
        if not self.setup.arguments.learn:
            self.get_logger().info(describe_episode(episode.episode, ended, stats))
        elif notes := caveats(summary):  # The learner, which logs the rest, cannot know these.
            self.get_logger().info(f"episode {episode.episode}: {'; '.join(notes)}")

    def close(self) -> None:
        self._finish(self._last.header, "interrupted")
        # While it learns, a policy is meant to fail at first, and the learner says how it went.
        steps = NextSteps.for_setup(self.setup, self.setup.arguments.address)
        if not self.setup.arguments.learn and (verdict := judge_history(self._history, steps)):
            self.get_logger().info(f"Verdict: {verdict}")


def _sample_name(status: RigStatus) -> dict[str, Any]:
    """The fields by which a message says which sample it is about."""
    return {key: getattr(status, key) for key in ("header", "sample", "episode", "step")}


def _floats(values: Array) -> "array.array[float]":
    """The form that a message takes without checking each element."""
    return array.array("f", values.tobytes())
