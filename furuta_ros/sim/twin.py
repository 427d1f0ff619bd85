"""N simulated rigs, from commands to samples."""

import math

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Sample, speed_cap
from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.sim.model import TIMESTEP_S
from furuta_ros.sim.physics import Physics
from furuta_ros.sim.randomization import SENSOR_NOISE, TICK_SPREAD, nominal, randomized
from furuta_ros.sim.sensors import Sensors
from furuta_ros.sim.stepper import Stepper

# The largest α, φ and speeds with which an episode starts.
START_RANGE = np.array([0.7 * SOFT_LIMIT_RAD, 0.05, 0.0, 0.0])
_STANDING_RAD = 1e-4  # A driver goes off once its ramp moves the arm by less than this in a tick.


class Twin:
    """N simulated rigs. Command `stepper`, then call `advance`. Randomness comes from `rng`."""

    def __init__(
        self, contract: Contract, rig: RigParams, count: int, rng: np.random.Generator
    ) -> None:
        self.rng = rng
        self.physics = Physics(rig, count)
        self.stepper = Stepper(count, 0)
        self.rigs = [rig] * count
        self.variations = [nominal(rig)] * count
        """Each rig's parameters in its current episode."""
        self.vibration_rad = np.zeros((count, 1))
        self._jitter_s, self._missed_share = np.zeros((2, count))
        self._contract = contract
        self._sensors = Sensors(contract, rig, count)
        self._reading = np.zeros((count, 4))
        self._now_ms = np.zeros(count, dtype=np.int64)
        self._due_ms = np.zeros(count)  # Keeps the fractions, so that any rate averages exactly.
        self._can_slip = False
        self._equip(slice(None), rig)

    def change_rig(self, row: int, rig: RigParams) -> None:
        """Make one twin that of another rig, but for its step size. Call `reset` on it next."""
        self.rigs[row], self.variations[row] = rig, nominal(rig)
        self.physics.change_rig(row, rig)
        self._equip(row, rig)

    def alter_rig(self, row: int, rig: RigParams) -> None:
        """Change a rig while it moves. What differs takes its new value, with no randomisation."""
        old, new = nominal(self.rigs[row])._asdict(), nominal(rig)._asdict()
        changes = {name: value for name, value in new.items() if value != old[name]}
        self.rigs[row], self.variations[row] = rig, self.variations[row]._replace(**changes)
        self.physics.change_rig(row, rig)
        self.stepper.allow_delay(round((rig.delay_s + rig.delay_above_s) / TIMESTEP_S))
        self._apply_variation(row)

    def missed_ticks(self) -> Array:
        """A mask of the rigs on which this tick's action comes too late. Draw it once a tick."""
        if not self._missed_share.any():
            return np.zeros(len(self.rigs), dtype=bool)
        return self.rng.random(len(self.rigs)) < self._missed_share

    def _equip(self, rows: int | slice, rig: RigParams) -> None:
        self.stepper.allow_delay(round((rig.delay_s + rig.delay_above_s) / TIMESTEP_S))
        self.stepper.speed_cap[rows] = speed_cap(self._contract, rig)
        self.stepper.skip_rad[rows] = rig.ramp_skip_steps * 2 * math.pi / rig.steps_per_rev
        self.vibration_rad[rows], self._jitter_s[rows] = rig.vibration_rad, rig.tick_jitter_s
        self._can_slip |= rig.can_slip
        self._missed_share[rows] = rig.missed_tick_share
        self._sensors.magnet[rows] = rig.magnet_bend_rad, rig.magnet_phase_rad

    def hanging_states(self, count: int) -> Array:
        """True states (count, 4) as the contract's reset draws them."""
        return self.rng.uniform(-START_RANGE, START_RANGE, (count, 4))

    def reset(self, rows: Array, states: Array | None = None) -> Sample:
        """Start an episode on the rigs that the mask `rows` picks, hanging or from `states`."""
        indices = np.flatnonzero(rows).tolist()
        for row in indices:
            if self._contract.domain_randomization:
                self.variations[row] = randomized(self.rigs[row], self.rng)
            self._apply_variation(row)
        state = self.physics.state
        state[rows] = self.hanging_states(len(indices)) if states is None else states
        self.stepper.reset(rows, state[:, 0], state[:, 2])
        self._now_ms[rows] = self._due_ms[rows] = 0
        self._reading = self._reading.copy()  # Earlier samples are views of it.
        self._reading[rows] = self._noisy(self._sensors.reset(rows, self._time_s, state))
        if self._can_slip:
            self.physics.misplace(rows)
        return Sample(self._time_s, *self._reading.T)

    def advance(self) -> Sample:
        """Run every rig for one tick, and read its sensors."""
        steps = self._next_tick_ms()
        profile = self.stepper.advance(steps)
        if self._can_slip:
            is_on = (self.stepper.speed_cap > 0) | (np.ptp(profile, axis=1) > _STANDING_RAD)
            trace = self.physics.follow_loosely(profile, steps, is_on)
            trace[:, :, 0] = profile[:, 1:]  # The step count is all that can be read.
        else:
            trace = self.physics.follow(profile, steps)
        self._now_ms += steps
        time_s = self._time_s
        if self.vibration_rad.any():
            trace[:, :, 1] += self.vibration_rad * self.rng.standard_normal(trace.shape[:2])
        self._reading = self._noisy(self._sensors.read(time_s, trace, steps))
        return Sample(time_s, *self._reading.T)

    @property
    def _time_s(self) -> Array:
        return self._now_ms * TIMESTEP_S

    def _next_tick_ms(self) -> Array:
        period_ms = 1 / (self._contract.control_freq_hz * TIMESTEP_S)
        self._due_ms += period_ms
        if self._contract.domain_randomization:
            spread_ms = TICK_SPREAD * period_ms
            self._due_ms += self.rng.uniform(-spread_ms, spread_ms, len(self._due_ms))
        due_ms = self._due_ms
        if self._jitter_s.any():
            # Each sample misses its time by a uniform error. A tick is the difference of two.
            reach_ms = math.sqrt(1.5) * self._jitter_s / TIMESTEP_S
            due_ms = due_ms + self.rng.uniform(-reach_ms, reach_ms, len(due_ms))
        steps: Array = np.maximum(np.rint(due_ms).astype(np.int64) - self._now_ms, 1)
        return steps

    def _noisy(self, reading: Array) -> Array:
        if not self._contract.domain_randomization:
            return reading
        noisy: Array = reading + SENSOR_NOISE * self.rng.standard_normal(reading.shape)
        return noisy

    def _apply_variation(self, row: int) -> None:
        drawn = self.variations[row]
        self.physics.vary(row, drawn)
        self.stepper.accel_cap[row] = min(drawn.max_accel_rad_s2, self._contract.max_accel_rad_s2)
        self.stepper.delay_ms[row] = round(drawn.delay_s / TIMESTEP_S)
        self.stepper.lag_s[row] = drawn.motor_lag_s
        self._sensors.bias_rad[row, 1] = drawn.sensor_bias_rad
