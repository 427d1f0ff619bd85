"""A board whose sketch runs our Arduino library. Mirrors `firmware/core/rig.c`."""

import math

import numpy as np

from furuta_ros.contract import Contract, Fault, RigFault, RigParams
from furuta_ros.contract.frame import HARD_STOP_DEG, STOP_MARGIN_DEG
from furuta_ros.drivers.board import Reading
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.board import FirmwareBoard
from furuta_ros.drivers.parts import Parts
from furuta_ros.drivers.port import Port
from furuta_ros.errors import UserError
from furuta_ros.model.motor_probe import PROBE_S, MotorModel, fit_shake

MOST_COUNTS = 1_000_000
_TRACE_ROWS, _LEAST_TRACES = 5, 75  # The board sends 100, and a damaged one is not sent again.
_SLIP_RING_DEG = 720
_LAST_TRACE_S = 0.012  # The board's samples trail its shake by less than this.


class LibraryBoard(FirmwareBoard):
    """The board runs the servo. It has no room to fit the motor's model, so that is done here."""

    def __init__(
        self, port: Port, version: int, contract: Contract, rig: RigParams, own: Parts
    ) -> None:
        self.parts = own.keys_for(rig)
        self._rig, self._fit_at_s = rig.replace(**self.parts), math.inf
        self._limit = self._rig.supply_v or self._rig.max_torque_nm or 0.0
        super().__init__(port, version, contract, self._rig)

    def read(self) -> Reading:
        reading = super().read()
        if reading.time_s >= self._fit_at_s:
            self._fit_at_s = math.inf
            self._send_model()
        return reading

    def apply_voltage(self, voltage_v: float) -> None:
        share = messages.pack_value(voltage_v / self._limit * messages.FULL_SHARE)
        self._link.send(messages.DRIVE, share)

    def measure_motor(self) -> None:
        self._link.traces.clear()
        if self._ask(messages.MEASURE).flags & messages.REFUSED:
            cause = "the motor is measured only while the arm stands near its centre"
            raise RigFault(Fault.NOT_PARKED, cause)
        self._fit_at_s = self._elapsed_us / 1e6 + PROBE_S + _LAST_TRACE_S

    def stop(self) -> None:
        self._fit_at_s = math.inf
        super().stop()

    def health(self) -> dict[str, str]:
        facts = {k: v for k, v in super().health().items() if not k.startswith("magnet")}
        return facts | {"firmware": f"{facts['firmware']}, as an Arduino library"}

    def _set_up(self) -> None:
        rig = self._rig
        counts = rig.arm_counts, rig.pendulum_counts_per_rev
        if max(counts) > MOST_COUNTS:
            raise UserError(f"a board takes encoders of up to {MOST_COUNTS:,} counts a turn")
        # A lower limit than the usual one is set afterwards, as on any board.
        limit_deg = int(max(rig.arm_limit_deg or _SLIP_RING_DEG, HARD_STOP_DEG) - STOP_MARGIN_DEG)
        parts = messages.PARTS_LAYOUT.pack(messages.MOTORS.index(rig.motor), self._limit, *counts)
        self.state = self._link.ask(messages.SET_UP, parts + limit_deg.to_bytes(2, "little"))
        if self.state.flags & messages.REFUSED:
            raise RigFault(Fault.REFUSED, "the board refuses to be set up")

    def _send_model(self) -> None:
        if len(traces := self._link.traces) < _LEAST_TRACES:
            raise RigFault(Fault.BROKEN_BYTE_STREAM, "much of the motor's measurement was lost")
        table = np.array([messages.TRACE_LAYOUT.unpack(each) for each in traces], dtype=float)
        times_s = (table[:, :1] + np.arange(_TRACE_ROWS)).ravel() / 1000
        steps, shares = table[:, 1:].reshape(-1, 2).T
        found = fit_shake(times_s, steps * self._rad_per_step, shares / messages.TRACE_FULL_SHARE)
        payload = messages.MODEL_LAYOUT.pack(abs(found[0]), *found[1:])
        if self._ask(messages.MODEL, payload).flags & messages.REFUSED:
            cause = "the arm did not answer the motor's shake as a free one would"
            raise RigFault(Fault.ARM_BLOCKED, cause)
        self.motor = MotorModel(*np.array(found)[:, None])
