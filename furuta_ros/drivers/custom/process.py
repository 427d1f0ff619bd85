"""The process in which a driver class runs, and the board that speaks to it.

Three processes watch each other, so that any one of them may die or freeze. If the runner's does,
the servo's stops the motor. If the servo's does, its guard calls `stop` on a copy of the instance,
and the runner's makes a new instance and stops that too. If the guard does, the servo's stops.
"""

import contextlib
import gc
import os
import sys
import time
from typing import Any

from furuta_ros.contract import Contract, Fault, RigFault, RigParams
from furuta_ros.drivers.address import Address
from furuta_ros.drivers.board import Board, Reading
from furuta_ros.drivers.custom.device import IDLE_LIMIT_S, Device
from furuta_ros.drivers.custom.loop import SERVO_HZ, ServoLoop
from furuta_ros.drivers.guard import Guard
from furuta_ros.drivers.interface import Metronome
from furuta_ros.errors import UserError
from furuta_ros.policy.user_code import LOAD_LIMIT_S
from furuta_ros.processes import SPAWN, starting_helpers

_REPORT_S, _GUARD_PATIENCE_S = 0.02, 0.15
_DRIVEN_ANSWER_S, _IDLE_ANSWER_S, _CLOSING_S = 0.45, 3 * IDLE_LIMIT_S, 10.0
_ANSWERED = ("read", "ignores_stop")


class DriverBoard(Board):
    """The runner's side. Each method goes to the `ServoLoop` in the other process."""

    def __init__(self, address: Address, contract: Contract, rig: RigParams) -> None:
        self._address, self._rig, self._is_engaged = address, rig, False
        self._lost: RigFault | None = None
        self._health: dict[str, str] = {}
        self._pipe, theirs = SPAWN.Pipe()
        with theirs:
            self._process = _start(_serve, theirs, address, contract, rig)
        try:
            self.parts = self._answer(2 * LOAD_LIMIT_S)
        except BaseException:
            self.close()
            raise

    def read(self) -> Reading:
        reading: Reading = self._ask("read")
        return reading

    def zero(self) -> None:
        self._tell("zero")

    def engage(self) -> None:
        self._is_engaged = True
        self._tell("engage")

    def accelerate(self, accel_rad_s2: float) -> None:
        self._tell("accelerate", accel_rad_s2)

    def move_to(self, position_rad: float) -> None:
        self._tell("move_to", position_rad)

    def apply_voltage(self, voltage_v: float) -> None:
        self._tell("apply_voltage", voltage_v)

    def measure_motor(self) -> None:
        self._tell("measure_motor")

    def ignores_stop(self) -> bool:
        return bool(self._ask("ignores_stop"))

    def narrow(self, limit_rad: float) -> None:
        self._tell("narrow", limit_rad)

    def stop(self) -> None:
        self._is_engaged = False
        self._tell("stop")

    def health(self) -> dict[str, str]:
        return self._health

    def close(self) -> None:
        self._pipe.close()
        self._process.join(_CLOSING_S)
        self._process.kill()
        self._process.join()

    def _tell(self, name: str, *arguments: float) -> None:
        with contextlib.suppress(OSError):  # Then the next answer says so.
            self._pipe.send((name, arguments))

    def _ask(self, name: str) -> Any:
        if self._lost:
            raise self._lost
        with contextlib.suppress(EOFError, OSError):
            while self._pipe.poll():  # A Ctrl-C has left it unread.
                self._pipe.recv()
        self._tell(name)
        return self._answer(_DRIVEN_ANSWER_S if self._is_engaged else _IDLE_ANSWER_S)

    def _answer(self, patience_s: float) -> Any:
        answer: Any = RigFault(Fault.DRIVER_FAILED, "its process has died, or hangs in a call")
        with contextlib.suppress(EOFError, OSError):
            if self._pipe.poll(patience_s):
                answer, self._health, self.motor = self._pipe.recv()
                if not isinstance(answer, RigFault | UserError):
                    return answer
                if "motor" not in self._health:  # It has switched the motor off.
                    raise answer
        self._process.kill()
        self._process.join(_DRIVEN_ANSWER_S)
        if self._is_engaged:
            self._process = _start(_stop_anew, self._address, self._rig)
        self._lost = answer
        raise answer


def _start(target: Any, *arguments: Any) -> Any:
    process = SPAWN.Process(target=target, args=arguments, daemon=True)
    with starting_helpers():
        process.start()
    return process


def _stop_anew(address: Address, rig: RigParams) -> None:
    try:
        Device(address, rig).close()
    except UserError as error:
        print(f"THE MOTOR MAY STILL BE ON, so switch its power off: {error}", file=sys.stderr)


def _stop_unattended(device: Device, _elapsed_s: float) -> None:
    device.switch_off(may_be_driven=True)


class _Watch:
    """The servo's side of its guard. Windows cannot copy a process, so there is none there."""

    def __init__(self, device: Device) -> None:
        has_guard = sys.platform != "win32"
        self._guard = Guard(lambda: device, _stop_unattended, forks=True) if has_guard else None
        self._due_s = 0.0

    def keep(self) -> None:
        """Call it before each command. Raises `RigFault`."""
        if self._guard and (now_s := time.perf_counter()) >= self._due_s:
            self._due_s = now_s + _REPORT_S
            self._guard.report(_stop_unattended, _GUARD_PATIENCE_S)
            self._guard.check()

    def relieve(self) -> None:
        """The motor is off."""
        if self._guard and self._due_s:
            self._due_s = 0.0
            self._guard.report(_stop_unattended, None)


def _serve(pipe: Any, address: Address, contract: Contract, rig: RigParams) -> None:
    sys.stdout = sys.stderr
    if sys.platform != "win32":  # A signal to the whole group must leave the runner time to park.
        os.setsid()
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.suppress(EOFError, OSError))
        try:
            device = stack.enter_context(contextlib.closing(Device(address, rig)))
            watch = _Watch(device)
            loop = ServoLoop(device, contract, rig, Metronome(1 / SERVO_HZ))
            loop.before_write = watch.keep
            gc.freeze()
            loop.start()
        except (RigFault, UserError) as error:
            pipe.send((error, {}, None))
            return
        stack.callback(_wind_down, loop, watch)
        pipe.send((dict(loop.parts), loop.health(), None))
        while True:
            loop.step()
            if not (loop.is_on or loop.has_failed_to_stop):
                watch.relieve()
            while pipe.poll():
                name, arguments = pipe.recv()
                try:
                    answer = getattr(loop, name)(*arguments)
                except RigFault as fault:
                    answer = fault
                if name in _ANSWERED:
                    pipe.send((answer, loop.health(), loop.motor))


def _wind_down(loop: ServoLoop, watch: _Watch) -> None:
    loop.stop()
    while loop.is_on:
        loop.step()
    if not loop.has_failed_to_stop:
        watch.relieve()
