"""The place where the rig is: how to check it, connect to it and keep time with it."""

import time
from contextlib import closing
from typing import Protocol

from furuta_ros.analysis.doctor import Check, examine
from furuta_ros.contract import Contract, Rig, RigParams
from furuta_ros.drivers.port import SerialPort
from furuta_ros.drivers.serial_rig import open_rig


class Station(Protocol):
    """A rig that can be connected to again and again."""

    def examine(self, rig: RigParams) -> list[Check]:
        """The doctor's checks that need no motor."""

    def connect(self, contract: Contract, rig: RigParams) -> Rig:
        """The rig, zeroed and with its motor off. The caller closes it."""

    def await_tick(self, period_s: float) -> float:
        """Wait for the next tick. Returns the time since the one before."""


class SerialStation:
    """The rig on a serial port. Each connection restarts its board, so new wiring takes effect."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._ticked_s = self._due_s = 0.0

    def examine(self, rig: RigParams) -> list[Check]:
        with closing(SerialPort(self._device)) as port:
            return list(examine(port, rig, move=False))

    def connect(self, contract: Contract, rig: RigParams) -> Rig:
        opened = open_rig(self._device, contract, rig)
        self._ticked_s = self._due_s = time.perf_counter()
        return opened

    def await_tick(self, period_s: float) -> float:
        # After a late tick the next is not hurried, or its action would have no time to act.
        self._due_s = max(self._due_s + period_s, self._ticked_s + period_s / 2)
        time.sleep(max(0.0, self._due_s - time.perf_counter()))
        before_s, self._ticked_s = self._ticked_s, time.perf_counter()
        return self._ticked_s - before_s
