"""A board that runs its own policy, behind the `Rig` interface."""

import contextlib
import math
from collections import deque

from furuta_ros.contract import Contract, Fault, RigFault, RigParams, Sample
from furuta_ros.contract.faults import not_restarted
from furuta_ros.drivers.board import CLOCK_WRAP_US, Reading, Sampler
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.board import to_reading
from furuta_ros.drivers.firmware.messages import Mode, fault_of
from furuta_ros.drivers.firmware.standalone import BoardTick, Phase, StandaloneBoard
from furuta_ros.drivers.interface import Rig
from furuta_ros.drivers.port import open_port
from furuta_ros.drivers.real_rig import connect

_UNDER_WAY = Phase.WAITING, Phase.SIGNALLING, Phase.CHECKING, Phase.RUNNING
_CHECK = "check the motor's power, and run `furuta doctor --move`"


class WatchedRig(Rig):
    """A rig whose board keeps the time: call `go`, then `sample` after each true `next_tick`.

    It also zeroes and engages by itself. Commands are ignored until `take_over`.
    """

    is_real = starts_itself = True

    def __init__(self, board: StandaloneBoard, contract: Contract, rig: RigParams) -> None:
        self.port_name, state = board.port.name, board.poll()
        if state.mode == Mode.OFF:  # Otherwise a run is under way, and goes on.
            self.is_unparked = bool(state.flags & messages.UNPARKED)
            if abs(state.arm_steps) > rig.steps_per_rev // 256:
                raise not_restarted()
        self.host_drives = False
        self.tick: BoardTick | None = None
        self.tick_s = self._period_s = 1 / contract.control_freq_hz
        """From the tick before `tick` to it, by the board's clock."""
        self._board, self._contract, self._rig = board, contract, rig
        self._rad_per_step = math.tau / rig.steps_per_rev
        self._arrived: deque[BoardTick] = deque()
        self._sampler = Sampler(contract, Reading(0.0, 0.0, 0.0, 0.0, 0.0))
        self._elapsed_us, self._engaged, self._stopped = 0, False, False
        self._lost: RigFault | None = None
        self._lost_tick_s = -math.inf

    def go(self) -> None:
        """Let the board start when the pendulum hangs still. A run that is under way goes on."""
        self._stopped = False
        try:
            if not self._lost:
                self._board.go()
        except RigFault as fault:
            self._lose(fault)

    def next_tick(self) -> bool:
        """Move on to the board's next tick, if it has come. Does not wait."""
        try:
            if not (self._arrived or self._lost):
                self._arrived.extend(self._board.ticks())
        except RigFault as fault:
            self._lose(fault)
        if self._lost:
            return self._tick_without_the_board()
        if not self._arrived:
            return False
        before, self.tick = self.tick, self._arrived.popleft()
        if before:
            tick_us = (self.tick.sample.time_us - before.sample.time_us) % CLOCK_WRAP_US
            self._elapsed_us, self.tick_s = self._elapsed_us + tick_us, tick_us / 1e6
        if self._stopped and self.tick.phase in _UNDER_WAY:
            self.disengage()  # It has not heard, and no watchdog will stop it.
        return True

    def await_tick(self) -> float:
        while not self.next_tick():
            self._board.port.sleep(0.001)
        return self.tick_s

    def sample(self) -> Sample:
        tick = self.tick
        if self._lost or not tick:
            raise self._lost.with_traceback(None) if self._lost else RigFault(Fault.NO_ANSWER)
        if tick.phase == Phase.GAVE_UP:
            raise RigFault(Fault.NO_BALANCE, "the pendulum has not stood for 10 s", _CHECK)
        if tick.phase == Phase.FAILED_CHECK:
            cause = "the pendulum did not answer the board's first move as its rig file says"
            raise RigFault(Fault.WRONG_SCALE, cause, _CHECK)
        if tick.phase == Phase.FAULT:
            raise fault_of(tick.fault)
        if self._engaged and tick.mode != Mode.RUNNING:
            raise fault_of(tick.fault)
        reading = to_reading(self._elapsed_us, tick.sample, self._rad_per_step)
        if self._is_running() and not self._engaged:  # As on the board, the filter starts at rest.
            self._sampler = Sampler(self._contract, reading)
        return self._sampler(reading)

    def accelerate(self, accel_rad_s2: float) -> None:
        if self.host_drives:
            self._board.take_over(messages.ACCELERATE, accel_rad_s2 / self._rad_per_step)

    def move_to(self, position_rad: float) -> None:
        if self.host_drives:
            self._board.take_over(messages.MOVE_TO, position_rad / self._rad_per_step)

    def narrow(self, limit_rad: float) -> None:
        raise NotImplementedError("this board checks its own scale, and refuses one in doubt")

    def take_over(self) -> None:
        self.host_drives = True

    def reopen(self) -> Rig:
        self.close()
        rig = open_watched(self.port_name, self._board.program, self._contract, self._rig)
        rig.go()
        return rig

    def begin_reset(self) -> None:
        """Unlike other rigs, this one leaves a run alone that began before the host came."""
        self.go()

    def is_ready(self) -> bool:
        return self._is_running()

    def engage(self) -> None:
        self._engaged = True

    def disengage(self) -> None:
        self._engaged = self.host_drives = False
        self._stopped = True
        self._arrived.clear()
        with contextlib.suppress(RigFault):
            self._board.stop()

    def health(self) -> dict[str, str]:
        phase = Phase(self.tick.phase) if self.tick else Phase.HELD
        return {
            "port": self._board.port.name,
            "firmware": f"furuta {self._board.version}, protocol {messages.PROTOCOL_VERSION}",
            "standalone": "taken over" if self.host_drives else phase.name.lower(),
        }

    def close(self) -> None:
        self.disengage()
        self._board.port.close()

    def _is_running(self) -> bool:
        return self.tick is not None and self.tick.phase == Phase.RUNNING and not self._stopped

    def _lose(self, fault: RigFault) -> None:
        """A board that is silent may restart, and then start by itself from another zero."""
        self._lost, self.tick_s = fault, self._period_s

    def _tick_without_the_board(self) -> bool:
        if self._board.port.now() < self._lost_tick_s + self._period_s:
            return False
        self.disengage()  # Every time: a board that has restarted would start by itself.
        self._lost_tick_s = self._board.port.now()
        return True


def open_watched(device: str, program: bytes, contract: Contract, rig: RigParams) -> WatchedRig:
    """The rig on a port, whose board must hold `program`. Raises `UserError`."""
    return connect(
        open_port(device), lambda port: WatchedRig(StandaloneBoard(port, program), contract, rig)
    )
