"""DAgger: the student drives the randomised twins, and the teacher says what it would have done."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from furuta_ros.contract import Array, RigParams, Scores, speed_cap
from furuta_ros.drivers.firmware.messages import pack_config
from furuta_ros.drivers.firmware.program import widest_network
from furuta_ros.learning.distill.fit import Fit
from furuta_ros.policy import Policy
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.student import Student, trim_gain_for
from furuta_ros.sim.batch import StaggeredBatch

TWINS = 128
EPISODE_S = 3.0
ROUNDS = 12
FIRST_STEPS, STEPS_PER_ROUND, UPDATES_PER_ROUND = 200, 60, 2500
FIRST_RATE, LAST_RATE = 6e-3, 1e-4
# Some episodes start anywhere, as after a knock.
KNOCKED_SHARE, KNOCKED_RAD_S = 0.4, 12.0
MAX_SUCCESS_LOSS = 0.05
MAX_CHATTER_RATIO, NO_CHATTER = 2.0, 0.02


class Distillation:
    """One distillation. It keeps each observation that was met, with the teacher's action."""

    def __init__(self, teacher: Policy, rig: RigParams, seed: int) -> None:
        """Raises `UserError` if the board cannot run the teacher's contract."""
        width = widest_network(teacher.contract)
        pack_config(teacher.contract, rig)

        # The student gets a trim of its own, so it copies the teacher without one.
        controller = teacher.controller
        if isinstance(controller, Actor):
            controller = dataclasses.replace(controller, centring=None)
        elif isinstance(controller, Student):
            controller = dataclasses.replace(controller, trim_gain=0)
        elif isinstance(controller, Adaptive):
            actor = dataclasses.replace(controller.actor, centring=None)
            controller = Adaptive(teacher.contract, actor)
        self._teacher = Policy(teacher.contract, controller)
        keys = {"episode_length_s": EPISODE_S, "domain_randomization": True}
        self._contract = teacher.contract.replace(**keys)
        self._arm_rad_s = speed_cap(teacher.contract, rig)
        self._rng = np.random.default_rng([seed, 1])
        self._batch = StaggeredBatch(self._contract, rig, TWINS, self._rng)
        self._batch.begin(self._start_states)
        self._observations: list[Array] = []
        self._actions: list[Array] = []
        self._collect(None, FIRST_STEPS)
        self._fit = Fit(self._contract, width, np.concatenate(self._observations), seed)

    def rounds(self) -> Iterator[Student]:
        """The student after each of the ROUNDS rounds."""
        progress = np.linspace(0, np.pi, ROUNDS * UPDATES_PER_ROUND)
        rates = LAST_RATE + (FIRST_RATE - LAST_RATE) * (1 + np.cos(progress)) / 2
        for number, round_rates in enumerate(np.split(rates, ROUNDS)):
            if number:
                self._collect(self._fit, STEPS_PER_ROUND)
            observations = np.concatenate(self._observations)
            self._fit.learn(observations, np.concatenate(self._actions), round_rates)
            student = self._fit.student(observations)
            yield dataclasses.replace(student, trim_gain=trim_gain_for(self._contract))

    def _collect(self, student: Callable[[Array], Array] | None, steps: int) -> None:
        """With no student yet, the teacher drives."""
        for _ in range(steps):
            observation = self._batch.observation
            self._observations.append(observation)
            self._actions.append(self._teacher(observation).astype(np.float32))
            step = self._batch.step(student(observation) if student else self._actions[-1])
            self._teacher.reset(step.terminated | step.truncated)

    def _start_states(self, count: int) -> Array:
        states = self._batch.twin.hanging_states(count)
        knocked = self._rng.random(count) < KNOCKED_SHARE
        reach = np.array([np.pi, self._arm_rad_s / 2, KNOCKED_RAD_S])
        states[knocked, 1:] = self._rng.uniform(-reach, reach, (knocked.sum(), 3))
        return states


def shortcoming(teacher: Scores, student: Scores) -> str:
    """Why the student is much worse than its teacher. Empty if it is not."""
    if student.success_rate < teacher.success_rate - MAX_SUCCESS_LOSS:
        return f"its success_rate is {student.success_rate:.3f} against {teacher.success_rate:.3f}"
    chatter, usual = student.mean_abs_action_change or 0.0, teacher.mean_abs_action_change
    if usual is not None and chatter > max(MAX_CHATTER_RATIO * usual, NO_CHATTER):
        return f"its mean_abs_action_change is {chatter:.3f} against {usual:.3f}"
    return ""
