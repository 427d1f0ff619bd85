"""The adaptive controller: an estimator of the rig, and a network that acts on its estimates."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from furuta_ros.contract import Array, Contract, Fault, RigParams
from furuta_ros.contract.frame import UPRIGHT_RAD
from furuta_ros.contract.observation import NEWEST
from furuta_ros.contract.rig_file import reversal_cure
from furuta_ros.contract.scores import STREAK_S
from furuta_ros.errors import UserError
from furuta_ros.model.linear_model import require_plain_actions
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.delay import DELAYS_S, rough_delay_s
from furuta_ros.policy.adaptive.features import MIRROR_SIGNS, RigEstimator
from furuta_ros.policy.adaptive.inputs import columns, rig_axis
from furuta_ros.policy.adaptive.kalman import SPEED_AGE_S, Belief
from furuta_ros.policy.adaptive.spin import SpinBrake
from furuta_ros.policy.controller import Controller, Policy
from furuta_ros.policy.tensor_file import Tensors

FORMAT_TENSOR, FORMAT = "adaptive.format", 1
ADAPTIVE_LABEL = {FORMAT_TENSOR: np.array([FORMAT], np.int32)}
"""What tells an adaptive policy's tensors from those of a plain actor."""
SHORTEST_HISTORY_S = 0.08
PATIENCE_S = 6.0  # If the pendulum has not stood by then, look for a cause.
_FIRST_LOOK_S = 1.0  # Before that, a pendulum that is stuck can look like one that is reversed.
_SURE_SIGMAS, _LEAST_COUPLING = 5.0, 0.15
_HEAVY_DAMPING_PER_S = 1.0
_RECENT_S, _ACTION_AND_SPEED = 3.0, [NEWEST["prev_action"], NEWEST["motor_vel"]]
_UPRIGHT_COS = math.cos(UPRIGHT_RAD)


class Findings(NamedTuple):
    """What the adaptive controller has worked out about one rig."""

    swing_freq_rad_s: float
    coupling: float
    balance_offset_rad: float
    """What the encoder reads, from upright, where the pendulum balances."""
    delay_s: float
    damping_per_s: float

    def __str__(self) -> str:
        return (
            f"swing frequency {self.swing_freq_rad_s:.1f} rad/s, coupling {self.coupling:.2f}, "
            f"balance offset {math.degrees(self.balance_offset_rad):+.1f} degrees, "
            f"delay {self.delay_s * 1e3:.0f} ms, damping {self.damping_per_s:.1f} /s"
        )


class Adaptive(Controller):
    """A controller for any rig. It needs no rig file, and `reset` makes it forget the rig."""

    _count: int
    _ticks: Sequence[Any]
    """For each rig: the ticks for which it has been upright, those since it stood, and all."""

    def __init__(self, contract: Contract, actor: Actor) -> None:
        require_adaptive_contract(contract)
        self.actor, self._contract = actor, contract
        self._start(0)

    @classmethod
    def from_tensors(cls, tensors: Tensors, contract: Contract) -> Self:
        """Raises `UserError` unless the tensors are a whole adaptive policy."""
        if tensors[FORMAT_TENSOR].tolist() != [FORMAT]:
            raise UserError("the adaptive policy has a newer format; upgrade furuta_ros")
        return cls(contract, Actor.from_tensors(tensors, len(MIRROR_SIGNS)))

    def __call__(self, observations: Array) -> Array:
        features = self.features(observations)
        return self._brake(self.actor(features), features)

    def sample(self, observations: Array, rng: np.random.Generator) -> Array:
        """Exploratory actions (N, 1)."""
        return self.actor.sample(self.features(observations), rng)

    def features(self, observations: Array) -> Array:
        """Take in a tick's observations, and give what the network sees of them."""
        if len(observations) != self._count:
            self._start(len(observations))
        up, down, total = self._ticks
        cos = columns(observations[rig_axis(self._count)])[NEWEST["cos_theta"]]
        up = (up + 1) * (cos > _UPRIGHT_COS)
        down = (down + 1) * (up <= STREAK_S * self._contract.control_freq_hz)
        self._ticks = up, down, total + 1
        self._recent.append(observations[:, _ACTION_AND_SPEED])
        return self._estimator(observations)

    def reset(self, ended: Array | None = None) -> None:
        if ended is None:
            self._start(0)
        elif self._count and (rows := np.asarray(ended, dtype=bool)).any():
            self._estimator.forget(rows)
            self._brake.forget(rows)
            self._ticks = columns((self._tick_table() * ~rows[:, None])[rig_axis(self._count)])
            self.actor.reset(rows)

    def findings(self, row: int = 0) -> Findings | None:
        """The estimates for one of the rigs of the last call. None if there was no call."""
        if not self._count:
            return None
        belief = Belief(*self._estimator.pendulum.means[row])
        return Findings(
            swing_freq_rad_s=math.exp(belief.log_frequency),
            coupling=float(belief.coupling),
            balance_offset_rad=float(belief.tilt_left + 2 * belief.bend_cos),
            delay_s=self._delay_s(row),
            damping_per_s=float(belief.damping),
        )

    def wiring_fault(self, rig: RigParams, row: int = 0) -> str:
        """Empty, unless the motor or the encoder runs the wrong way round for `rig`'s wiring."""
        _, down, total = self._tick_table()[row]
        # A pendulum that has stood is wired rightly, whatever a hand does to it later.
        if down < total or total < _FIRST_LOOK_S * self._contract.control_freq_hz:
            return ""
        pendulum = self._estimator.pendulum
        std = math.sqrt(Belief(*pendulum.variances[row]).coupling)
        is_sure = Belief(*pendulum.means[row]).coupling < -max(_LEAST_COUPLING, _SURE_SIGMAS * std)
        return f"{Fault.REVERSED_WIRING.cause}; {reversal_cure(rig)}" if is_sure else ""

    def obstacle(self, row: int = 0) -> str:
        """Why the pendulum is not coming up, if it has long been down and a cause shows."""
        patience = PATIENCE_S * self._contract.control_freq_hz
        found, down = self.findings(row), self._count and self._tick_table()[row, 1]
        if found and down and found.delay_s > DELAYS_S[-1]:
            return (
                f"the arm answers only after about {found.delay_s * 1e3:.0f} ms, which is beyond "
                "the delays that this policy can allow for"
            )
        if not found or down < patience:
            return ""
        if abs(found.coupling) < _LEAST_COUPLING:
            return (
                "the pendulum hardly answers the arm: either friction in its bearing holds it "
                "fast, or the motor has no power"
            )
        if found.damping_per_s > _HEAVY_DAMPING_PER_S:
            return (
                f"friction is too high to swing the pendulum up: its damping is "
                f"{found.damping_per_s:.1f} /s, where a free bearing has 0.1 to 0.6. "
                "Wash the grease out of the bearing, and check that nothing rubs"
            )
        return ""

    def _delay_s(self, row: int) -> float:
        """An arm that keeps missing its predicted speed may be later than any delay considered."""
        delay, rough_s = self._estimator.delay, 0.0
        if np.ravel(delay.weakness)[row]:
            recent = np.array(self._recent)[-int(self._tick_table()[row, 2]) :, row]
            rough_s = rough_delay_s(recent[:, 0], recent[:, 1], 1 / self._contract.control_freq_hz)
        return rough_s or max(0.0, float(delay.estimates[row, 0]) - SPEED_AGE_S)

    def _tick_table(self) -> Array:
        return np.reshape(self._ticks, (3, self._count)).T

    def _start(self, count: int) -> None:
        self._count, self._estimator = count, RigEstimator(self._contract, count)
        self._ticks = columns(np.zeros((count, 3))[rig_axis(count)])
        self._brake = SpinBrake(self._contract, count)
        self._recent = deque[Array](maxlen=round(_RECENT_S * self._contract.control_freq_hz))
        self.actor.reset()


def require_adaptive_contract(contract: Contract) -> None:
    """Refuse a contract whose observations do not show enough to work the rig out."""
    require_plain_actions(contract, "the adaptive policy")
    frames = max(2, math.ceil(SHORTEST_HISTORY_S * contract.control_freq_hz))
    if contract.obs_history_len < frames or contract.velocity_source != "firmware":
        raise UserError(
            f"the adaptive policy needs velocity_source firmware, and at this control rate an "
            f"obs_history_len of {frames} or more"
        )


def insight(controller: object) -> tuple[Findings | None, str]:
    """The `findings` and the `obstacle` of an adaptive controller or policy. Others have none."""
    inner = controller.controller if isinstance(controller, Policy) else controller
    return (inner.findings(), inner.obstacle()) if isinstance(inner, Adaptive) else (None, "")
