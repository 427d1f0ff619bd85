"""N simulated rigs, from commands to samples."""

import math

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Sample, speed_cap
from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.contract.rig_file import require_action, require_twin
from furuta_ros.sim.model import TIMESTEP_S
from furuta_ros.sim.physics import Physics
from furuta_ros.sim.randomization import nominal, randomized
from furuta_ros.sim.sensors import Sensors
from furuta_ros.sim.servo_motor import ServoMotor
from furuta_ros.sim.stepper import Stepper

# The largest α, φ and speeds with which an episode starts.
START_RANGE = np.array([0.7 * SOFT_LIMIT_RAD, 0.05, 0.0, 0.0])
UPRIGHT_STARTS = ("upright", "lifted")


class Twin:
    """N simulated rigs. Command `motor`, then call `advance`. Randomness comes from `rng`."""

    def __init__(
        self, contract: Contract, rig: RigParams, count: int, rng: np.random.Generator
    ) -> None:
        require_action(contract, rig)
        require_twin(rig)
        self.rng = rng
        self.physics = Physics(rig, count)
        self.motor = (Stepper if rig.has_stepper else ServoMotor)(rig, count)
        self.rigs = [rig] * count
        self.variations = [nominal(rig)] * count
        """Each rig's parameters in its current episode."""
        self.vibration_rad = np.zeros((count, 1))
        self._jitter_s, self._missed_share, self._tick_spread = np.zeros((3, count))
        self._noise = np.zeros((count, 4))
        self._contract = contract
        self._sensors = Sensors(contract, count)
        self._reading = np.zeros((count, 4))
        self._now_ms = np.zeros(count, dtype=np.int64)
        self._due_ms = np.zeros(count)  # Keeps the fractions, so that any rate averages exactly.
        self._can_slip = False
        self._equip(slice(None), rig)

    def coarsen(self) -> None:
        """Step by 2 ms from now on, which nearly halves the work, unless a motor can slip."""
        if not self._can_slip:
            self.physics.coarsen()
        if isinstance(self.motor, ServoMotor):
            self.motor.coarsen()

    def change_rig(self, row: int, rig: RigParams) -> None:
        """Make one twin that of another rig, with a like motor and stops. Call `reset` next."""
        require_action(self._contract, rig)
        self.rigs[row], self.variations[row] = rig, nominal(rig)
        self.physics.change_rig(row, rig)
        self._equip(row, rig)

    def alter_rig(self, row: int, rig: RigParams) -> None:
        """Change a rig while it moves. What differs takes its new value, with no randomisation."""
        old, new = nominal(self.rigs[row])._asdict(), nominal(rig)._asdict()
        changes = {name: value for name, value in new.items() if value != old[name]}
        self.rigs[row], self.variations[row] = rig, self.variations[row]._replace(**changes)
        self.physics.change_rig(row, rig)
        self.motor.equip(row, rig)
        self._apply_variation(row)

    def missed_ticks(self) -> Array:
        """A mask of the rigs on which this tick's action comes too late. Draw it once a tick."""
        if not self._missed_share.any():
            return np.zeros(len(self.rigs), dtype=bool)
        return self.rng.random(len(self.rigs)) < self._missed_share

    def _equip(self, rows: int | slice, rig: RigParams) -> None:
        self.motor.equip(rows, rig)
        self.motor.speed_cap[rows] = speed_cap(self._contract, rig)
        self.vibration_rad[rows], self._jitter_s[rows] = rig.vibration_rad, rig.tick_jitter_s
        self._can_slip |= rig.can_slip
        self._missed_share[rows] = rig.missed_tick_share
        self._tick_spread[rows] = rig.tick_spread
        self._noise[rows] = np.repeat([rig.angle_noise_rad, rig.speed_noise_rad_s], 2)
        self._sensors.equip(rows, rig)

    def hanging_states(self, count: int) -> Array:
        """True states (count, 4) as the contract's reset draws them."""
        reach = START_RANGE * [min(self.rigs[0].soft_limit_rad / SOFT_LIMIT_RAD, 1), 1, 1, 1]
        return self.rng.uniform(-reach, reach, (count, 4))

    def first_states(self, start: str) -> Array | None:
        """What `reset` takes for this kind of start: states near upright, or None for hanging."""
        if start not in UPRIGHT_STARTS:
            return None
        states = np.zeros((len(self.rigs), 4))
        states[:, 1] = np.pi + START_RANGE[1] * self.rng.uniform(-1, 1, len(states))
        return states

    def reset(self, rows: Array, states: Array | None = None) -> Sample:
        """Start an episode on the rigs that the mask `rows` picks, hanging or from `states`."""
        indices = np.flatnonzero(rows).tolist()
        for row in indices:
            if self._contract.domain_randomization:
                self.variations[row] = randomized(self.rigs[row], self.rng)
            self._apply_variation(row)
        state = self.physics.state
        state[rows] = self.hanging_states(len(indices)) if states is None else states
        self.motor.reset(rows, state[:, 0], state[:, 2])
        self._now_ms[rows] = self._due_ms[rows] = 0
        self._reading = self._reading.copy()  # Earlier samples are views of it.
        self._reading[rows] = self._noisy(self._sensors.reset(rows, self._time_s, state), rows)
        if self._can_slip:
            self.physics.misplace(rows)
        return Sample(self._time_s, *self._reading.T)

    def advance(self) -> Sample:
        """Run every rig for one tick, and read its sensors."""
        steps = self._next_tick_ms()
        trace = self.motor.run(self.physics, steps)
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
            self._due_ms += period_ms * self._tick_spread * self.rng.uniform(-1, 1, len(self.rigs))
        due_ms = self._due_ms
        if self._jitter_s.any():
            # Each sample misses its time by a uniform error. A tick is the difference of two.
            reach_ms = math.sqrt(1.5) * self._jitter_s / TIMESTEP_S
            due_ms = due_ms + self.rng.uniform(-reach_ms, reach_ms, len(due_ms))
        least_ms = self.motor.period_ms
        end_ms = least_ms * np.rint(due_ms / least_ms).astype(np.int64)
        steps: Array = np.maximum(end_ms - self._now_ms, least_ms)
        return steps

    def _noisy(self, reading: Array, rows: Array | slice = slice(None)) -> Array:
        if not self._contract.domain_randomization:
            return reading
        noisy: Array = reading + self._noise[rows] * self.rng.standard_normal(reading.shape)
        return noisy

    def _apply_variation(self, row: int) -> None:
        drawn = self.variations[row]
        self.physics.vary(row, drawn)
        self.motor.accel_cap[row] = min(drawn.max_accel_rad_s2, self._contract.max_accel_rad_s2)
        self.motor.set_timing(row, drawn.delay_s, drawn.motor_lag_s)
        self._sensors.bias_rad[row, 1] = drawn.sensor_bias_rad
