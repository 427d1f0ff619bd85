"""A user's driver class, called so that each failure is a fault with a file and a line."""

import contextlib
import inspect
import math
from typing import Any

from furuta_ros.contract import Fault, RigFault, RigParams
from furuta_ros.drivers.address import Address
from furuta_ros.drivers.parts import Parts
from furuta_ros.errors import UserError
from furuta_ros.policy.user_code import LOAD_LIMIT_S, UserCode, wanted_arguments

# A call that takes longer has hung. While the motor is off, a busy computer is given more time.
DRIVEN_LIMIT_S, IDLE_LIMIT_S = 0.1, 1.0
# The motor that each kind of command stands for. One that is told its speed acts like a stepper.
_MOTORS = {"voltage": "dc", "torque": "brushless", "speed": "stepper"}


class Device(UserCode):
    """One instance of the class, which needs this process to itself. Raises `UserError`."""

    def __init__(self, address: Address, rig: RigParams) -> None:
        super().__init__("driver", address.driver_class)
        self._imports = self._in_force()
        self._imports.__enter__()  # For good, since changing over at every call takes too long.
        self._in_force, self._is_driven = contextlib.nullcontext, False
        with self._watched(LOAD_LIMIT_S):
            chosen = self._find("class", inspect.isclass)
            for method in ("read", "write", "stop"):
                if not callable(getattr(chosen, method, None)):
                    raise UserError(f"{self.name} has no method {method}")
            offered = {"port": address.port or None, "rig": rig}
            self._instance = chosen(**wanted_arguments(chosen, offered))
            self._instance.stop()
            command, limit = self._instance.command, float(self._instance.limit)
            if command not in _MOTORS:
                raise UserError(f"command is {command!r}, but must be one of {', '.join(_MOTORS)}")
            if not 0 < limit < math.inf:
                raise UserError(f"limit is {limit:g}, but it must be above 0")
        self.parts = Parts(_MOTORS[command], limit)

    def read(self) -> tuple[float, float, float]:
        """The time in s, and the angles of the arm and the pendulum in rad."""
        returned = self._call("read")
        with contextlib.suppress(TypeError, ValueError):
            time_s, arm_rad, pendulum_rad = map(float, returned)
            if math.isfinite(time_s + arm_rad + pendulum_rad):
                return time_s, arm_rad, pendulum_rad
        cause = f"read() gave {str(returned)[:80]}, which is not three numbers, or has a NaN"
        raise RigFault(Fault.DRIVER_FAILED, cause)

    def write(self, value: float) -> None:
        self._is_driven = True
        self._call("write", value)

    def stop(self) -> None:
        """The class's own `stop`, and nothing else."""
        self._call("stop")

    def switch_off(self, may_be_driven: bool = False) -> None:
        """A command of 0 comes first, so that a `stop` which does nothing does no harm."""
        try:
            if self._is_driven or may_be_driven:
                self.write(0.0)
            self._is_driven = False  # A `stop` may then take its time.
        finally:
            self.stop()

    def close(self) -> None:
        with contextlib.suppress(RigFault):
            self.switch_off()
        if hasattr(self._instance, "close"):
            with contextlib.suppress(RigFault):
                self._call("close")

    def _call(self, name: str, *arguments: float) -> Any:
        method = getattr(self._instance, name)
        try:
            with self._watched(DRIVEN_LIMIT_S if self._is_driven else IDLE_LIMIT_S):
                return method(*arguments)
        except UserError as error:
            raise RigFault(Fault.DRIVER_FAILED, f"during {name}(), {error}") from None
