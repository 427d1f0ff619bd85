"""A real rig behind the `Rig` interface."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

from furuta_ros.contract import Contract, RigFault, RigParams, Sample
from furuta_ros.contract.frame import HANGING_RAD, SOFT_LIMIT_RAD
from furuta_ros.contract.rig_file import require_action
from furuta_ros.drivers.address import Address, DriverConnection
from furuta_ros.drivers.board import Board, Reading, Sampler
from furuta_ros.drivers.detect import detect_board
from furuta_ros.drivers.interface import Metronome, Rig
from furuta_ros.drivers.port import Connection
from furuta_ros.drivers.rest import RestDetector
from furuta_ros.errors import UserError
from furuta_ros.model.motor_probe import MotorModel

ZERO_TIMEOUT_S = 90.0
ZERO_POLL_S = 0.01
ZERO_NOTICE_S = 3.0
_Made = TypeVar("_Made")
_Opened = TypeVar("_Opened", bound=Connection)
_log = logging.getLogger(__name__)


def open_rig(address: Address, contract: Contract, rig: RigParams) -> "RealRig":
    """The zeroed rig at an address. Takes seconds."""
    return connect(address.open(), lambda port: _zeroed_rig(port, contract, rig))


def _zeroed_rig(port: Connection, contract: Contract, rig: RigParams) -> "RealRig":
    with contextlib.ExitStack() as on_failure:
        board = detect_board(port, contract, rig)
        on_failure.callback(board.close)
        made = RealRig(port, board, contract, rig)
        on_failure.pop_all()
    return made


def connect(port: _Opened, make: Callable[[_Opened], _Made]) -> _Made:
    """What `make` makes of the open port, which is closed if that fails. Raises `UserError`."""
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(port.close)
        try:
            made = make(port)
        except RigFault as fault:
            raise UserError(str(fault)) from None
        on_failure.pop_all()
    return made


class RealRig(Rig):
    """A real rig, zeroed once its pendulum hangs at rest. The arm's zero is where it stands."""

    is_real = True

    def __init__(self, port: Connection, board: Board, contract: Contract, rig: RigParams) -> None:
        self._port, self._board, self._contract, self._rig = port, board, contract, rig
        self.port_name, self.fixed_steps_per_rev = port.name, board.fixed_steps_per_rev
        self._has_engaged, self._settled_at_s = False, -math.inf
        self.is_unparked, self.parts = board.is_unparked, board.parts
        rig = rig.replace(**board.parts)
        require_action(contract, rig)
        self.start_swing_rad = wait_for_rest(port, board, rig)
        board.zero()
        if rig.soft_limit_rad < SOFT_LIMIT_RAD:  # Every board can keep that one.
            board.narrow(rig.soft_limit_rad)
        self._rest = RestDetector(rig)
        self._reading = board.read()
        self._sampler = Sampler(contract, self._reading)
        self._metronome = Metronome(1 / contract.control_freq_hz, port.now, port.sleep)

    @property
    def measured_motor(self) -> MotorModel | None:
        return self._board.motor

    def await_tick(self) -> float:
        return self._metronome.wait()

    def idle_s(self) -> float:
        return self._metronome.idle_s()

    def sample(self) -> Sample:
        with self._stopping_on_faults():
            self._reading = self._board.read()
        self._rest.update(self._reading.time_s, self._reading.pendulum_rad)
        return self._sampler(self._reading)

    def accelerate(self, accel_rad_s2: float) -> None:
        with self._stopping_on_faults():
            self._board.accelerate(_finite(accel_rad_s2))

    def move_to(self, position_rad: float) -> None:
        with self._stopping_on_faults():
            self._board.move_to(_finite(position_rad))

    def apply_voltage(self, voltage_v: float) -> None:
        with self._stopping_on_faults():
            self._board.apply_voltage(_finite(voltage_v))

    def measure_motor(self) -> None:
        with self._stopping_on_faults():
            self._board.measure_motor()

    def narrow(self, limit_rad: float) -> None:
        self._board.narrow(limit_rad)

    def reopen(self) -> Rig:
        self.close()
        address = self._port.address if isinstance(self._port, DriverConnection) else None
        return open_rig(address or Address(self.port_name), self._contract, self._rig)

    def begin_reset(self) -> None:
        self.disengage()
        if self._has_engaged:  # Before that, the pendulum has only just been zeroed at rest.
            self._settled_at_s = self._port.now() + self._contract.reset_settle_s

    def is_ready(self) -> bool:
        settled = self._port.now() >= self._settled_at_s
        return settled and self._rest.is_at_rest() and _hangs(self._reading)

    def engage(self) -> None:
        with self._stopping_on_faults():
            self._has_engaged = True
            self._board.engage()

    def disengage(self) -> None:
        with contextlib.suppress(RigFault):
            self._board.stop()

    def health(self) -> dict[str, str]:
        pendulum = "moving"
        if self._rest.is_at_rest():
            pendulum = "hanging" if _hangs(self._reading) else "at rest, but not hanging"
        return {"port": self.port_name, "pendulum": pendulum} | self._board.health()

    def close(self) -> None:
        self.disengage()
        self._board.close()
        self._port.close()

    @contextlib.contextmanager
    def _stopping_on_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.disengage()
            raise


def _hangs(reading: Reading) -> bool:
    return abs(math.remainder(reading.pendulum_rad, math.tau)) <= HANGING_RAD


def _finite(command: float) -> float:
    if not math.isfinite(command):
        raise ValueError(f"a motor command must be finite, got {command}")
    return command


def wait_for_rest(port: Connection, board: Board, rig: RigParams) -> float:
    """Wait until the pendulum hangs still. Returns the span in rad that it moved over."""
    start_s, told, rest, angles = port.now(), False, RestDetector(rig), []
    while not rest.is_at_rest():
        waited_s = port.now() - start_s
        if waited_s > ZERO_TIMEOUT_S:
            raise UserError(
                f"the pendulum did not come to rest within {ZERO_TIMEOUT_S:g} s, so it cannot be "
                "zeroed; steady it, or run `furuta doctor` if it looks still"
            )
        if waited_s > ZERO_NOTICE_S and not told:
            _log.warning("waiting for the pendulum to hang still")
            told = True
        port.sleep(ZERO_POLL_S)
        reading = board.read()
        rest.update(reading.time_s, reading.pendulum_rad)
        angles.append(reading.pendulum_rad)
    return max(angles) - min(angles)
