"""The serial port: finding it, opening it, and saying what to do when that fails."""

import contextlib
import errno
import math
import os
import select
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Protocol

import serial
from serial.tools.list_ports import comports

from furuta_ros.contract import Fault, RigFault
from furuta_ros.errors import UserError

if sys.platform == "win32":
    _PORT_ERRORS = (OSError,)
else:
    import termios

    _PORT_ERRORS = (OSError, termios.error)

DRIVER_PREFIX = "driver "  # The name of a connection that is no port begins with this.
WRITE_TIMEOUT_S = 0.05
LEAST_CLOSED_S = 0.2  # A port that is opened again sooner may not reset its board.
_NO_PORT_ADVICE = {
    "linux": "if it vanishes after plugging in, brltty has taken it: sudo apt remove brltty",
    "win32": "if Device Manager shows no COM port for the board, install the CH340's driver",
    "darwin": "it should appear as /dev/cu.usbserial-*",
}


class Connection(Protocol):
    """The way to a rig, and the clock that the rig runs by."""

    name: str

    def now(self) -> float:
        """Monotonic seconds."""

    def sleep(self, seconds: float) -> None: ...

    def close(self) -> None: ...


class Port(Connection, Protocol):
    """Bytes to and from a board."""

    keeps_real_time: bool
    """Its clock is the computer's, so another process can watch over it."""

    def set_baud(self, baud: int) -> None: ...

    def write(self, data: bytes) -> None: ...

    def read(self, timeout_s: float) -> bytes:
        """All that has arrived, as soon as there is anything; empty after the timeout."""


def open_port(device: str | None) -> Port:
    """Open `device`, or else the only USB serial port. Raises `UserError`."""
    return SerialPort(choose_port(device))


def choose_port(device: str | None) -> str:
    """`device`, or else the only USB serial port."""
    if device:
        return device
    found = sorted(port for port in comports() if port.vid is not None)
    if not found:
        raise _no_port("no port was given and no USB serial port was found")
    if len(found) > 1:
        listing = ", ".join(f"{port.device} ({port.description})" for port in found)
        raise UserError(f"there are several USB serial ports, so name one: {listing}")
    return str(found[0].device)


def identify_port(device: str) -> tuple[str, str, list[str]]:
    """What is on a port, its USB socket, and the sockets of all others like it.

    A USB adapter's name may change whenever it is plugged in. Any other port is known by its name.
    """
    if device.startswith(DRIVER_PREFIX):
        return device, "", []
    adapters = {
        os.path.normcase(port.device): (
            f"usb-{port.vid}-{port.pid}-{port.serial_number or ''}",
            port.location or port.device,
        )
        for port in comports()
        if port.vid is not None
    }
    is_path = sys.platform != "win32"
    own = adapters.pop(os.path.normcase(Path(device).resolve() if is_path else device), None)
    kind, socket = own or (os.path.abspath(device) if is_path else device.upper(), "")  # noqa: PTH100
    return kind, socket, [other for like, other in adapters.values() if like == kind]


class SerialPort:
    """A port that no other `furuta` process can open meanwhile. Opening it resets a Nano."""

    keeps_real_time = True
    _closed_s: ClassVar[float] = -math.inf

    def __init__(self, device: str, shared_at_baud: int = 0) -> None:
        """With `shared_at_baud`, it joins the process that has the port open at that rate."""
        self.name, baud, is_alone = device, shared_at_baud or 9600, not shared_at_baud
        time.sleep(max(0.0, SerialPort._closed_s + LEAST_CLOSED_S - self.now()))
        try:
            self._serial = serial.Serial(
                device, baud, timeout=0, write_timeout=WRITE_TIMEOUT_S, exclusive=is_alone or None
            )
        except serial.SerialException as error:
            raise _why_not_open(device, error) from None
        # Turns an FTDI's 16 ms latency timer down to 1 ms. Other ports have no such setting.
        with contextlib.suppress(ValueError, NotImplementedError, AttributeError):
            self._serial.set_low_latency_mode(True)

    def set_baud(self, baud: int) -> None:
        with self._losing_the_port():
            self._serial.baudrate = baud

    def write(self, data: bytes) -> None:
        with self._losing_the_port():
            try:
                self._serial.write(data)
            except serial.SerialTimeoutException:
                # pyserial also says this if our own process was paused during a write that worked.
                if sys.platform == "win32" or not select.select([], [self._serial], [], 0)[1]:
                    raise

    def read(self, timeout_s: float) -> bytes:
        with self._losing_the_port():
            if sys.platform == "win32":  # Its select takes only sockets.
                deadline_s = self.now() + timeout_s
                while not self._serial.in_waiting and self.now() < deadline_s:
                    time.sleep(0.0005)
                return bytes(self._serial.read(4096))
            ready, _, _ = select.select([self._serial], [], [], max(0.0, timeout_s))
            return bytes(self._serial.read(4096)) if ready else b""

    def now(self) -> float:
        return time.perf_counter()  # On Windows, `monotonic` may tick only every 15.6 ms.

    def sleep(self, seconds: float) -> None:
        time.sleep(max(0.0, seconds))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._serial.close()
        SerialPort._closed_s = self.now()

    @contextlib.contextmanager
    def _losing_the_port(self) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            raise RigFault(Fault.PORT_LOST, f"{self.name} was closed or unplugged") from error


def _no_port(problem: str) -> UserError:
    advice = _NO_PORT_ADVICE.get(sys.platform, "see your system's list of serial ports")
    return UserError(f"{problem}; check that the USB cable carries data; {advice}")


def _why_not_open(device: str, error: OSError) -> UserError:
    # On Windows, pyserial gives the cause only as the name of an exception, in its text.
    if error.errno == errno.ENOENT or "FileNotFoundError" in str(error):
        return _no_port(f"the port {device} does not exist")
    if error.errno in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
        return UserError(f"{device} is in use; stop the other driver or serial monitor first")
    if error.errno == errno.EACCES and sys.platform == "linux":
        cure = "run `sudo usermod -aG dialout $USER` and log in again"
        return UserError(f"no permission for {device}; {cure}")
    return UserError(f"{device} is not a serial port ({error}); leave it out, to have it found")
