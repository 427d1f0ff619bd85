"""A board wired to the twin's mechanics, a millisecond at a time, and a port to it."""

import math
import re
from typing import Protocol

import numpy as np

from furuta_ros.contract import Array, RigParams
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.motor_keys import MotorFlaws
from furuta_ros.contract.rig_file import magnet_error, require_stock_parts, require_twin
from furuta_ros.drivers.firmware.link import END, START
from furuta_ros.drivers.firmware.messages import ACCELERATE, MOVE_TO
from furuta_ros.emulator.chip import Bus, Chip, Output, Wiring
from furuta_ros.emulator.flaws import ENCODER_STATUS, Adapter, Encoder, Flaws
from furuta_ros.sim.model import TIMESTEP_S
from furuta_ros.sim.physics import Physics
from furuta_ros.sim.randomization import nominal
from furuta_ros.sim.servo_motor import ServoMotor

# The raw angle of the hanging pendulum. Any would do; this one wraps during every swing.
MAGNET_OFFSET_COUNTS = 4000
_ONE_MS = np.array([1])
# The board cannot tell a late action from a lost one, so a missed tick loses its command.
_MOTION_FRAME = re.compile(b"%b[%b][^%b]*%b" % (START, ACCELERATE + MOVE_TO, END, END))


class Electronics(Protocol):
    """Turns serial bytes and an encoder angle into steps, as `Chip` does."""

    def run(self, milliseconds: int, data: bytes, angle_counts: int) -> Output: ...


class Bench:
    """The rig that a rig file describes, wiring included, hanging at rest with the arm centred.

    The `flaws` that are given take the place of the rig file's own.
    """

    def __init__(
        self, electronics: Electronics, rig: RigParams, flaws: Flaws | None = None
    ) -> None:
        self._sketch_chip = (
            electronics if isinstance(electronics, Chip) and electronics.wiring else None
        )
        (require_twin if self._sketch_chip else require_stock_parts)(rig)
        self.time_ms = 0
        self.steps = 0
        """The signed count of the pulses on STEP."""
        self.enabled = False
        self.furthest_rad = 0.0
        """The furthest that the true arm has been from the centre."""
        flaws = flaws or Flaws.parse({})
        given = flaws.model_dump(include=set(MotorFlaws.model_fields), exclude_unset=True)
        rig = rig.replace(**given)
        self._electronics, self._rig, self._rng = electronics, rig, np.random.default_rng(0)
        self._physics = Physics(rig, 1)
        self._rad_per_step = math.tau / rig.arm_counts * (-1 if rig.reverse_motor else 1)
        self._counts_per_rad = (
            rig.pendulum_counts_per_rev / math.tau * (-1 if rig.reverse_encoder else 1)
        )
        self._lag_gain = TIMESTEP_S / (rig.motor_lag_s + TIMESTEP_S)
        self._adapter, self._encoder = Adapter(flaws, self._rng), Encoder(flaws, self._rng)
        self._profile, self._motor = np.zeros((1, 2)), ServoMotor(rig, 1)
        self._motor.equip(0, rig)
        self._physics.misplace(ONLY_ROW)
        self._physics.vary(0, nominal(rig))
        if isinstance(electronics, Chip) and flaws.encoder != "good":
            electronics.magnet_status = ENCODER_STATUS.get(flaws.encoder, electronics.magnet_status)
            electronics.bus = Bus.SLOW if flaws.encoder == "slow" else Bus.CONNECTED

    @property
    def state(self) -> Array:
        """The true α, φ and their speeds, (4,). It may be written to."""
        state: Array = self._physics.state[0]
        return state

    def step(self, data: bytes) -> bytes:
        """Run for 1 ms. Takes the bytes that the host sent, and returns the board's."""
        rig, angle = self._rig, self.state[1]
        angle += magnet_error(angle, rig.magnet_bend_rad, rig.magnet_phase_rad)
        if rig.missed_tick_share:
            data = _MOTION_FRAME.sub(lambda frame: b"" if self._is_missed() else frame[0], data)
        output = self._electronics.run(1, self._adapter.carry(data), self._count(angle))
        self.steps, self.enabled = output.ticks[0]
        if rig.has_stepper:
            self._turn_stepper()
        else:
            share = np.array([output.drive[0] + output.drive[1] / (rig.supply_v or math.inf)])
            self._physics.drive(self._motor.effective(share, self.state[2:3]), 1)
        self.furthest_rad = max(self.furthest_rad, abs(self.state[0]))
        self.time_ms += 1
        return self._adapter.to_host(output.data, self.time_ms)

    def _count(self, angle: float) -> int:
        """Set the encoders for the next ms, and return the pendulum's count."""
        if not self._sketch_chip:
            counts = round(angle * self._counts_per_rad) + MAGNET_OFFSET_COUNTS
            return self._encoder.read(counts, self.time_ms)
        # A quadrature encoder's edges are spread over that ms, so it is told where it will end.
        arm, _, arm_speed, speed = self.state.tolist()
        self._sketch_chip.arm_counts = round((arm + arm_speed * TIMESTEP_S) / self._rad_per_step)
        return round(float(angle + speed * TIMESTEP_S) * self._counts_per_rad)

    def _turn_stepper(self) -> None:
        lagged = self._profile[0, 1]
        goal = self.steps * self._rad_per_step
        self._profile[0] = lagged, lagged + self._lag_gain * (goal - lagged)
        self._physics.follow_loosely(self._profile, _ONE_MS, np.array([self.enabled], dtype=bool))

    def _is_missed(self) -> bool:
        return self._rng.random() < self._rig.missed_tick_share


def sketch_wiring(rig: RigParams) -> Wiring:
    """How this rig is wired to a board that runs the Arduino library."""
    return Wiring.STEPPER_AND_QUADRATURE if rig.has_stepper else Wiring.DC_AND_QUADRATURE


class LockstepPort:
    """A port to a bench. Runs repeat exactly, however busy the machine is."""

    name, keeps_real_time = "", False

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._to_board = self._to_host = b""

    def set_baud(self, baud: int) -> None:
        """The emulated wire carries any rate."""

    def write(self, data: bytes) -> None:
        self._to_board += data

    def read(self, timeout_s: float) -> bytes:
        deadline_s = self.now() + timeout_s
        while not self._to_host and self.now() < deadline_s:
            self.step()
        data, self._to_host = self._to_host, b""
        return data

    def now(self) -> float:
        return self.bench.time_ms / 1000

    def sleep(self, seconds: float) -> None:
        for _ in range(round(seconds * 1000)):
            self.step()

    def close(self) -> None:
        """Bytes already written still arrive, as they do on a real port."""

    def step(self) -> None:
        """Let 1 ms pass."""
        data, self._to_board = self._to_board, b""
        self._to_host += self.bench.step(data)
