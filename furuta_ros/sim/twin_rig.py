"""One twin behind the `Rig` interface."""

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Sample, speed_cap
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.drivers.interface import Rig
from furuta_ros.policy import Gain
from furuta_ros.sim.randomization import fixed_delay, stretched
from furuta_ros.sim.servo_motor import ServoMotor
from furuta_ros.sim.twin import UPRIGHT_STARTS, Twin

POKE_RAD_S = 12.0  # More than the arm can catch.


def twin_dials(rig: RigParams) -> dict[str, Gain]:
    """What can be changed on a running twin, by the name of its parameter."""
    com_m = rig.pendulum_com_m
    shortest_m, longest_m = min(com_m, 0.02), max(com_m, 0.2)
    return {
        "sim.poke_rad_s": Gain(POKE_RAD_S, -20, 20, "The speed that a push adds to the pendulum."),
        "sim.pendulum_com_m": Gain(
            com_m, shortest_m, longest_m, "From the pivot to the pendulum's centre of mass."
        ),
        "sim.delay_s": Gain(rig.delay_s, 0, 0.1, "From a sample to its command taking effect."),
        "sim.tilt_left_rad": Gain(rig.tilt_left_rad, -0.2, 0.2, "How far the base slopes left."),
    }


def with_dial(rig: RigParams, name: str, value: float) -> RigParams:
    """`rig` after a dial was set."""
    keys = {"sim.pendulum_com_m": stretched(rig, value), "sim.delay_s": fixed_delay(value)}
    return rig.model_copy(update=(keys | {"sim.tilt_left_rad": {"tilt_left_rad": value}}).get(name))


class TwinRig(Rig):
    """One twin as a `Rig`. Its time passes only in `sample`, and a reset takes none."""

    def __init__(
        self, contract: Contract, rig: RigParams, rng: np.random.Generator, start: str = "hanging"
    ) -> None:
        self.twin, self._start = Twin(contract, rig, 1, rng), start
        self._speed_cap = speed_cap(contract, rig)
        self._first: Sample | None = None
        self._is_held_up, self._first_state = False, np.zeros(4)
        self._period_s = 1 / contract.control_freq_hz

    def await_tick(self) -> float:
        """A twin's time is its own, so it never waits and is never late."""
        return self._period_s

    @property
    def state(self) -> Array:
        """The true α, φ and their speeds, (4,)."""
        state: Array = self.twin.physics.state[0].copy()
        return state

    def sample(self) -> Sample:
        first, self._first = self._first, None
        if self._is_held_up:  # As by a hand, until the motor comes on.
            self.twin.physics.state[:] = self._first_state
        sample = first or self.twin.advance()
        if isinstance(motor := self.twin.motor, ServoMotor) and motor.speed_cap[0]:
            motor.servo.check(0)
        return sample

    def misses_tick(self) -> bool:
        """Whether this tick's action comes too late, as the rig file says that some do."""
        return bool(self.twin.missed_ticks()[0])

    def accelerate(self, accel_rad_s2: float) -> None:
        self.twin.motor.accelerate(np.array([accel_rad_s2]))

    def move_to(self, position_rad: float) -> None:
        self.twin.motor.move_to(np.array([position_rad]))

    def apply_voltage(self, voltage_v: float) -> None:
        self._servo_motor.apply_voltage(np.array([voltage_v]))

    def measure_motor(self) -> None:
        self._servo_motor.servo.measure_motors()

    @property
    def _servo_motor(self) -> ServoMotor:
        assert isinstance(self.twin.motor, ServoMotor)
        return self.twin.motor

    def narrow(self, limit_rad: float) -> None:
        self.twin.motor.limit_rad = limit_rad

    def begin_reset(self) -> None:
        self.disengage()
        self.place(self.twin.first_states(self._start))
        self._is_held_up, self._first_state = self._start in UPRIGHT_STARTS, self.state

    def place(self, state: Array | None) -> None:
        """Draw a new rig, and put it in a true state (4,), or else hanging."""
        self._first = self.twin.reset(ONLY_ROW, state)

    def is_ready(self) -> bool:
        return True

    def engage(self) -> None:
        self._is_held_up = False
        self.twin.motor.switch_on(self._speed_cap)

    def disengage(self) -> None:
        self.twin.motor.speed_cap[:] = 0.0

    def set_dial(self, name: str, value: float) -> None:
        """Change the rig as it runs. `twin_dials` has the names, and `push` flicks the pendulum."""
        if name == "push":
            self.twin.physics.state[0, 3] += value
        elif (rig := with_dial(self.twin.rigs[0], name, value)) != self.twin.rigs[0]:
            self.twin.alter_rig(0, rig)

    def health(self) -> dict[str, str]:
        return {key: f"{value:.4g}" for key, value in self.twin.variations[0]._asdict().items()}

    def close(self) -> None:
        self.disengage()
