"""How a rig is reached: through a serial port, or through a driver class of the user's."""

import importlib.metadata
import time
from typing import NamedTuple

from furuta_ros.drivers.port import DRIVER_PREFIX, Connection, choose_port, open_port
from furuta_ros.errors import UserError, unknown_name

ENTRY_POINTS = "furuta_ros.drivers"
_BUILT_IN = {"quanser": "furuta_ros.drivers.quanser:Qube"}


class Address(NamedTuple):
    """What `--port` and `--driver` give. Either may be empty."""

    port: str = ""
    driver: str = ""

    @property
    def name(self) -> str:
        """Names the rig from one run to the next. Raises `UserError` if there is none."""
        if not self.driver:
            return choose_port(self.port)
        return f"{DRIVER_PREFIX}{self.driver_class.rpartition(':')[2]} {self.port}".strip()

    @property
    def driver_class(self) -> str:
        """The driver as `FILE.py:Class` or `module:Class`. None of its code is run for this."""
        if self.driver.lower().endswith(".py"):
            raise UserError(f"name the driver's class too, as in {self.driver}:MyRig")
        if ":" in self.driver:
            return self.driver
        installed = importlib.metadata.entry_points(group=ENTRY_POINTS)
        known = {each.name.lower(): each.value for each in installed} | _BUILT_IN
        if self.driver.lower() not in known:
            raise unknown_name("driver", self.driver, [*known, "FILE.py:Class", "module:Class"])
        return known[self.driver.lower()]

    @property
    def flags(self) -> list[str]:
        """The words that give this address to a command."""
        pairs = self._asdict().items()
        return [word for key, value in pairs if value for word in (f"--{key}", value)]

    def settled(self) -> "Address":
        """The same, with the only USB serial port named if that is what it stands for."""
        return self if self.driver else Address(self.name)

    def open(self) -> Connection:
        """Raises `UserError`."""
        return DriverConnection(self) if self.driver else open_port(self.port)


class DriverConnection(Connection):
    """A driver class opens its own device, so this is only its address and a clock."""

    def __init__(self, address: Address) -> None:
        self.address, self.name = address, address.name

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(0.0, seconds))

    def close(self) -> None:
        return
