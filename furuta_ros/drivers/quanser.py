"""`driver:=quanser`: a QUBE-Servo 2 or 3 over USB, as a driver class like any user's.

It has run only against a stand-in, and has never met Quanser's SDK.
"""

import contextlib
import math
import time
from typing import Any

import numpy as np

from furuta_ros.errors import UserError

_CARDS = ("qube_servo3_usb", "qube_servo2_usb")
_RAD_PER_COUNT = math.tau / 2048
_MOTOR, _ENCODERS, _FAULTS = (np.array(each, np.uint32) for each in ([0], [0, 1], [0, 2]))
_WATCHDOG_S, _WRITES_PER_CHECK = 0.15, 10


class Qube:
    """`port` is the card's number, if there are several."""

    command, limit = "voltage", 10.0

    def __init__(self, port: str = "0") -> None:
        try:
            from quanser.hardware import HIL, HILError
        except ImportError:
            raise UserError("install Quanser's SDK, which has the Python package quanser") from None
        self._card: Any = None
        self._error, self._writes, reasons = HILError, 0, []
        for card in _CARDS:
            try:
                self._card = HIL(card, port)
                return
            except HILError as error:
                reasons.append(f"{card}: {error.get_error_message()}")
        raise UserError(f"no QUBE opens ({'; '.join(reasons)})")

    def read(self) -> tuple[float, float, float]:
        """The card counts the arm clockwise. Its counts are never set, which can make them jump."""
        counts = np.zeros(2, np.int32)
        self._card.read_encoder(_ENCODERS, 2, counts)
        arm, pendulum = counts.tolist()
        return time.perf_counter(), -arm * _RAD_PER_COUNT, pendulum * _RAD_PER_COUNT

    def write(self, volts: float) -> None:
        if not self._writes:
            self._watchdog("set_analog_expiration_state", _MOTOR, 1, np.zeros(1))
            self._watchdog("set_digital_expiration_state", _MOTOR, 1, np.zeros(1, np.int32))
            self._watchdog("start", _WATCHDOG_S)
            self._card.write_digital(_MOTOR, 1, np.ones(1, np.int8))
        self._card.write_analog(_MOTOR, 1, np.array([-volts], np.float64))
        self._writes += 1
        if self._writes % _WRITES_PER_CHECK == 0:  # Each call is a round trip over USB.
            self._watchdog("reload")
            self._card.read_digital(_FAULTS, 2, faults := np.zeros(2, np.int8))
            if faults.any():
                raise UserError(
                    "the amplifier reports a fault" if faults[0] else "the motor stalls"
                )

    def stop(self) -> None:
        self._writes = 0
        try:
            self._watchdog("clear")  # One that has run out refuses every write.
            self._card.write_analog(_MOTOR, 1, np.zeros(1))
        finally:
            self._card.write_digital(_MOTOR, 1, np.zeros(1, np.int8))
        self._watchdog("stop")

    def close(self) -> None:
        self._card.close()

    def _watchdog(self, call: str, *arguments: Any) -> None:
        """Nobody has confirmed that a QUBE honours its watchdog, so nothing depends on it."""
        with contextlib.suppress(self._error, AttributeError):
            getattr(self._card, f"watchdog_{call}")(*arguments)
