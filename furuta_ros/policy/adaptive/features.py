"""What the adaptive policy's network sees: the rig as estimated, and its state after the delay."""

from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.contract.frame import theta_of
from furuta_ros.model.dynamics import clip, maths
from furuta_ros.policy.adaptive.change import ChangeFollower
from furuta_ros.policy.adaptive.delay import DelayEstimator
from furuta_ros.policy.adaptive.inputs import EstimatorInput
from furuta_ros.policy.adaptive.kalman import SPEED_AGE_S, PendulumFilter

# Each feature, and the sign that it takes on the mirror image of the rig. The last six follow
# the order of the contract's frame, so that the trim and the learner find their values there.
MIRROR_SIGNS = {
    **dict.fromkeys(("frequency", "coupling", "delay", "damping", "energy", "energy_gap"), 1),
    **dict.fromkeys(("momentum", "lean", "catch", "speed_after_catch"), -1),
    **{"motor_pos": -1, "sin_theta": -1, "cos_theta": 1},
    **dict.fromkeys(("motor_vel", "pendulum_vel", "prev_action"), -1),
}
_WEAKEST_COUPLING = 0.1
# A motor that is overpowered loses the pendulum energy, as friction does. The network is told so,
# and then swings harder.
_WEAK_DAMPING_PER_S = 3.6


class RigEstimator:
    """All that has been worked out about N rigs. Call it once a tick."""

    def __init__(self, contract: Contract, count: int, like: Any = None) -> None:
        self.pendulum = PendulumFilter(contract, count, like)
        self.delay = DelayEstimator(contract, count, like)
        self._change = ChangeFollower(contract, count, like)
        self._contract, self._is_first = contract, np.ones(count, dtype=bool)

    def forget(self, rows: Array) -> None:
        """The rigs that the mask picks are new ones, whose episodes start with the next call."""
        self._is_first |= rows
        self.pendulum.forget(rows)
        self.delay.forget(rows)

    def start_episode(self, rows: Array, observations: Array) -> Array:
        """Put the rigs that the mask picks into a new state, with no tick passing for the rest."""
        reading = EstimatorInput.of(observations)
        self.pendulum.place(rows, reading)
        self.delay.place(rows, reading)
        self._change.forget(rows)
        self._is_first &= ~rows
        return self._features(reading)

    def __call__(self, observations: Array) -> Array:
        """The features (N, 16), each about ±1, after taking in this tick's observations."""
        reading = EstimatorInput.of(observations)
        self.pendulum.update(reading)
        self._change.update(reading, self.pendulum)
        self.delay.update(reading)
        if np.count_nonzero(self._is_first):
            # A new rig had no state to update, so it starts afresh from this reading.
            self.forget(self._is_first)
            return self.start_episode(self._is_first, observations)
        return self._features(reading)

    def _features(self, reading: EstimatorInput) -> Array:
        cap = self._contract.max_velocity_rad_s
        belief, arm = self.pendulum.belief, reading.arm
        delay_s, mean_speed, arm_speed = self.delay.ahead(reading)
        swing, slope = belief.swing(), belief.slope(arm)
        span_s = delay_s - SPEED_AGE_S
        swing.advance(span_s, mean_speed, slope)
        theta, omega, xp = theta_of(swing.angle - slope), belief.frequency, maths(arm)
        cos, half_sin = xp.cos(theta), xp.sin(theta / 2)
        speed = swing.momentum + belief.coupling * arm_speed * cos
        energy = (speed / (2 * omega)) ** 2 - half_sin**2  # 0 upright at rest, and -1 hanging.
        # Rigs differ most in what their arm can do, so these are in units of its top speed.
        reach = clip(belief.coupling, _WEAKEST_COUPLING, np.inf) * cap
        catch, nearness = (speed + 2 * omega * half_sin) / reach, xp.cos(theta / 2)
        features = (
            2.5 * (belief.log_frequency - 2.4),
            1.5 * xp.log(reach / cap),
            5 * omega * span_s - 1,
            clip(belief.damping + _WEAK_DAMPING_PER_S * self.delay.weakness, 0.0, 4.0) - 0.6,
            clip(energy, -1.0, 2.0) + 0.5,
            xp.tanh(2 * energy * omega / reach),
            swing.momentum / omega / 1.5,
            nearness * xp.tanh(2 * theta * omega / reach),
            nearness * xp.tanh(2 * catch),
            nearness * xp.tanh(arm_speed / cap - catch),
            arm + mean_speed * span_s,
            xp.sin(theta),
            cos,
            1.5 * arm_speed / cap,
            speed / omega / 1.5,
            reading.actions[-1],
        )
        bounded: Array = clip(np.array(features, np.float32, like=self.pendulum.means), -5, 5)
        return bounded.reshape(len(features), -1).T
