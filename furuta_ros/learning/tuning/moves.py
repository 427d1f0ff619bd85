"""The two uses of the motor: a gentle move that shows the rig, and a trial of a policy.

Both run in the rig node's own loop, so they stop on the same faults, and end by parking the arm.
"""

import math
import threading
from contextlib import closing

import numpy as np

from furuta_ros.contract import Array, Contract, RigFault, RigParams, Sample
from furuta_ros.contract.observation import Observations
from furuta_ros.contract.scores import EpisodeStats
from furuta_ros.graph.arguments import NodeParameters
from furuta_ros.graph.resolution import GraphSetup
from furuta_ros.learning.tuning.station import Station
from furuta_ros.policy import Controller, Policy
from furuta_ros.recordings.recording import Trajectory
from furuta_ros.runner.episode_tracker import EpisodeTracker
from furuta_ros.runner.runner import RigState, Runner, Tick

GENTLE_S, TRIAL_S, PASSING_S = 2.0, 8.0, 3.0
_SWAY_RAD, _SWAY_RAD_S = 0.16, (6.0, 16.0)  # The frequency sweeps past that of any usual pendulum.
_WIDE_SWING_RAD = 0.9
_SHAKE_RAD_S2 = 30.0 * np.array([1, 1, -1, -1, -1, -1, 1, 1])  # It ends where it began, at rest.
_STIFFNESS, _DAMPING = 40.0, 8.0
_READY_PATIENCE_S = 90.0
_PLAIN = {"obs_history_len": 1, "obs_include_velocities": True, "velocity_source": "firmware"}
_PLAIN |= {"action_mode": "accel", "action_smooth_window": 1, "episode_length_s": GENTLE_S}


class Sway(Controller):
    """Sways the arm by 10° to swing the pendulum, and shakes it a little to show the delay."""

    def __init__(self, contract: Contract) -> None:
        self._contract, self._rng = contract, np.random.default_rng(0)
        self._time_s, self._size_rad, self._centre_rad = 0.0, _SWAY_RAD, math.nan
        self._shake: list[float] = []

    def __call__(self, observations: Array) -> Array:
        seen, (lowest, highest) = Observations(observations, self._contract), _SWAY_RAD_S
        if not self._time_s:
            self._centre_rad = seen.motor_pos[0]
        if abs(seen.theta[0]) < math.pi - _WIDE_SWING_RAD:
            self._size_rad = 0.0
        frequency = lowest + (highest - lowest) * self._time_s / GENTLE_S
        phase = (lowest + frequency) / 2 * self._time_s
        self._time_s += 1 / self._contract.control_freq_hz
        aim_rad = self._size_rad * math.sin(phase)
        accel = _STIFFNESS * (self._centre_rad + aim_rad - seen.motor_pos) - frequency**2 * aim_rad
        accel += _DAMPING * (self._size_rad * frequency * math.cos(phase) - seen.motor_vel)
        self._shake = self._shake or (self._rng.choice([-1, 1]) * _SHAKE_RAD_S2).tolist()
        accel += self._shake.pop()
        actions: Array = (accel / self._contract.max_accel_rad_s2).clip(-1, 1)[:, None]
        return actions


def gentle_move(contract: Contract) -> Policy:
    """The gentle move, at the rate and within the caps of a policy's contract."""
    plain = contract.replace(**_PLAIN)
    return Policy(plain, Sway(plain))


class Move:
    """One episode on the rig. What it has recorded can be read, however `run` ends."""

    def __init__(self, policy: Policy, rig: RigParams) -> None:
        self._policy, self._rig = policy, rig
        self._rows: list[list[float]] = []
        self._stats = EpisodeStats()
        self.motor_on_s = 0.0

    @property
    def has_passed(self) -> bool:
        """The pendulum has stood upright for long enough, without a break."""
        return self._stats.longest_upright_s >= PASSING_S

    @property
    def episode(self) -> Trajectory | None:
        """What was recorded, without the parking. None if the motor hardly came on."""
        if len(self._rows) < 2:
            return None
        *samples, actions = np.transpose(self._rows)
        contract, unknown = self._policy.contract, np.full(len(actions), np.nan)
        is_plain = contract.action_mode == "accel" and contract.action_smooth_window == 1
        accel_rad_s2 = actions * contract.max_accel_rad_s2 if is_plain else unknown
        return Trajectory(Sample(*samples), actions, unknown, accel_rad_s2)

    def run(self, station: Station, stop: threading.Event) -> None:
        """Run until the time is up, the trial is passed or `stop` is set. Raises `RigFault`."""
        contract = self._policy.contract.replace(reset_settle_s=0)
        # With a second episode to come, a spinning pendulum is parked instead of being a fault.
        arguments = NodeParameters.parse({"episodes": 2})
        setup = GraphSetup(arguments=arguments, contract=contract, rig=self._rig, policy_name="")
        with closing(station.connect(contract, self._rig)) as rig:
            self._station, self._loop = station, Runner(rig, setup, keeps_zero=True)
            loop, tick = self._loop, self._await_rest(stop)
            if loop.awaits_answer:
                tick = self._drive(tick, stop)
            if tick.ended in ("fault", "hard stop") or loop.state is RigState.FAULT:
                raise RigFault(loop.reason)
            loop.finish("parked")
            while loop.is_parking:
                self._tick()
            if loop.reason != "parked":
                raise RigFault(loop.reason.removeprefix("parked; "))

    def _tick(self) -> Tick:
        tick_s = self._station.await_tick(1 / self._policy.contract.control_freq_hz)
        self.motor_on_s += tick_s * self._loop.engaged
        return self._loop.tick(tick_s)

    def _await_rest(self, stop: threading.Event) -> Tick:
        for _ in range(round(_READY_PATIENCE_S * self._policy.contract.control_freq_hz)):
            if (tick := self._tick()).state is not RigState.RESETTING or stop.is_set():
                return tick
        raise RigFault("the pendulum does not hang still; steady it, and see that it swings freely")

    def _drive(self, tick: Tick, stop: threading.Event) -> Tick:
        assert tick.sample
        tracker = EpisodeTracker(self._policy.contract, tick.episode, 0, tick.sample)
        self._policy.reset()
        while tick.sample:
            self._rows.append([*np.ravel(tick.sample), math.nan])
            self._stats.add(tick.sample, np.array([math.nan]))
            if tick.ended or self.has_passed or stop.is_set():
                break
            self._loop.answer(float(self._policy(tracker.observation)[0, 0]))
            tick = self._tick()
            self._rows[-1][-1] = tick.applied_action
            if tick.sample:
                tracker.advance(tick.step, tick.applied_action, tick.sample)
        return tick
