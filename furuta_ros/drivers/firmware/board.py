"""A board that runs our firmware. Braking and the watchdog are the board's own."""

import math

from furuta_ros.contract import Contract, Fault, RigFault, RigParams
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.contract.velocity import FIRMWARE_WINDOW_MS
from furuta_ros.drivers.board import CLOCK_WRAP_US, Board, Reading
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.link import Link
from furuta_ros.drivers.firmware.messages import BoardState, Mode, RawSample, fault_of
from furuta_ros.drivers.port import Port

RAD_PER_COUNT = math.tau / ENCODER_COUNTS
# Long enough for the firmware to have judged the encoder at the configured I²C speed.
ENCODER_VERDICT_S = 0.1
STOP_WAIT_S = 0.1
_LAST_NANO_FAULT = 6  # The later ones are not cured by a zero.


class FirmwareBoard(Board):
    """A board with our firmware. It is configured here, with its motor off."""

    def __init__(self, port: Port, version: int, contract: Contract, rig: RigParams) -> None:
        config = messages.pack_config(contract, rig)
        self._port, self._version = port, version
        self._link = Link(port)
        self._rad_per_step = math.tau / messages.steps_per_turn(rig)
        self._engaged = self._zeroed = False
        self._elapsed_us = 0
        self.state = self._link.ask(messages.STOP)
        """The board's last answer."""
        self.is_unparked = bool(self.state.flags & messages.UNPARKED)
        port.sleep(STOP_WAIT_S)
        self._set_up()
        if self._link.ask(messages.CONFIGURE, config).flags & messages.REFUSED:
            cause = "the board has already moved with another steps_per_rev or reverse_motor"
            raise RigFault(Fault.REFUSED, cause)
        port.sleep(ENCODER_VERDICT_S)

    def read(self) -> Reading:
        state = self._ask(messages.POLL)
        if self._engaged and state.mode != Mode.RUNNING:
            raise fault_of(state.fault)
        return to_reading(self._elapsed_us, RawSample(*state[:5]), self._rad_per_step)

    def zero(self) -> None:
        if self._ask(messages.ZERO).flags & messages.REFUSED:
            raise fault_of(self.state.fault)
        self._zeroed = True

    def engage(self) -> None:
        deadline = self._port.now() + STOP_WAIT_S
        while self._ask(messages.ENGAGE).mode != Mode.RUNNING:  # It may still be ramping down.
            if self._port.now() > deadline:
                raise RigFault(Fault.REFUSED, "the board refuses to engage")
            self._port.sleep(0.005)
        self._engaged = True

    def accelerate(self, accel_rad_s2: float) -> None:
        self._link.send(messages.ACCELERATE, messages.pack_value(accel_rad_s2 / self._rad_per_step))

    def move_to(self, position_rad: float) -> None:
        self._link.send(messages.MOVE_TO, messages.pack_value(position_rad / self._rad_per_step))

    def narrow(self, limit_rad: float) -> None:
        steps = messages.pack_value(math.floor(limit_rad / self._rad_per_step))
        if self._link.ask(messages.LIMIT, steps).flags & messages.REFUSED:
            raise RigFault(
                Fault.WRONG_SCALE,
                f"the arm must be kept within {math.degrees(limit_rad):.0f}°, as its stops are "
                f"near or its scale is in doubt, and firmware {self._version} cannot do so",
                "run `furuta flash`, or give arm_length_m and steps_per_rev in a rig file",
            )

    def stop(self) -> None:
        # If this is lost, the command watchdog does the same.
        self._engaged = False
        self._link.send(messages.STOP)

    def health(self) -> dict[str, str]:
        state = self.state
        return {
            "firmware": f"furuta {self._version}, protocol {messages.PROTOCOL_VERSION}",
            "magnet": describe_magnet(state.magnet_status),
            "magnet_gain": str(state.magnet_gain),
            "rejected_readings": str(state.rejected_readings),
            "damaged_requests": str(state.damaged_frames),
            "missed_requests": str(state.missed_frames),
            "damaged_replies": str(self._link.decoder.damaged),
            "retries": str(self._link.retries),
        }

    def raw_angle(self) -> int:
        """The encoder's own angle in counts, faulty or not, on a board that is not yet zeroed."""
        return self._link.ask(messages.POLL).pendulum_counts % ENCODER_COUNTS

    def _set_up(self) -> None:
        """Tell the board of its parts. The Nano's are fixed."""

    def _ask(self, kind: bytes, payload: bytes = b"") -> BoardState:
        state = self._link.ask(kind, payload)
        self._elapsed_us += (state.time_us - self.state.time_us) % CLOCK_WRAP_US
        self.state = state
        if not state.flags & messages.CONFIGURED:
            has_hung = messages.FAULTS.get(state.fault) is Fault.WATCHDOG_RESET
            raise RigFault(Fault.WATCHDOG_RESET if has_hung else Fault.BOARD_RESET)
        if not state.flags & messages.ZEROED and (self._zeroed or state.fault > _LAST_NANO_FAULT):
            raise fault_of(state.fault)
        if state.encoder_fault:
            raise fault_of(state.encoder_fault)
        return state


def to_reading(elapsed_us: int, sample: RawSample, rad_per_step: float) -> Reading:
    """The board's integers in the contract's units."""
    window_s = FIRMWARE_WINDOW_MS / 1000
    return Reading(
        elapsed_us / 1e6,
        sample.arm_steps * rad_per_step,
        sample.pendulum_counts * RAD_PER_COUNT,
        sample.arm_change * rad_per_step / window_s,
        sample.pendulum_change * RAD_PER_COUNT / window_s,
    )


def describe_magnet(status: int) -> str:
    """The AS5600's STATUS register in a word or two."""
    if not status & messages.MAGNET_DETECTED:
        is_there = status & (messages.MAGNET_TOO_WEAK | messages.MAGNET_TOO_STRONG)
        return "not detected" if is_there else "missing"
    if status & messages.MAGNET_TOO_WEAK:
        return "too weak"
    return "too strong" if status & messages.MAGNET_TOO_STRONG else "good"
