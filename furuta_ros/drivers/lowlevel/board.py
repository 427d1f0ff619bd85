"""A board that runs LowLevelServer. The host supplies what safety it can."""

import math

from furuta_ros.contract import Contract, Fault, RigFault, RigParams, accel_cap, speed_cap
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.drivers.board import CLOCK_WRAP_US, Reading
from furuta_ros.drivers.firmware.link import RETRY_S
from furuta_ros.drivers.lowlevel import wire
from furuta_ros.drivers.lowlevel.checks import FreezeDetector, follows
from furuta_ros.drivers.lowlevel.motion import HostMotion
from furuta_ros.drivers.port import Port
from furuta_ros.drivers.rest import REST_COUNTS
from furuta_ros.errors import warn

COMMAND_TIMEOUT_S = 0.13
# How long to go on asking for a sound reply. A moving arm is not braked meanwhile.
PATIENCE_ENGAGED_S, PATIENCE_OFF_S = 0.05, 0.25
NEXT_SAMPLE_S = 0.002
SETTLE_S = 0.025  # For the steps that the sketch has planned ahead.
# The board's clock runs within 1% of the host's, and a reset costs it over a second.
CLOCK_TOLERANCE, CLOCK_SLACK_S = 0.01, 1.0
ZERO_ATTEMPTS = 5


class LowLevelBoard:
    """A board with LowLevelServer, driven by the commands that all three versions share."""

    def __init__(self, port: Port, contract: Contract, rig: RigParams) -> None:
        self._port = port
        self._version = version = wire.identify(port)
        self.steps_per_rev = version.steps_per_rev
        negates = version.negates if rig.lowlevel_negates is None else rig.lowlevel_negates
        self._motor_sign = -1 if rig.reverse_motor else 1
        self._arm_sign = -self._motor_sign if negates else self._motor_sign
        self._pendulum_sign = -1 if negates != rig.reverse_encoder else 1
        self._period_s, self._stop_accel = 1 / contract.control_freq_hz, rig.max_accel_rad_s2
        speed = speed_cap(contract, rig)
        caps = speed, accel_cap(contract, rig), version.speed_cap_rad_s
        self._motion = HostMotion(self._period_s, *caps)
        self._freeze = FreezeDetector()
        self._last: Reading | None = None
        self._last_us: int | None = None
        self._time_s = self._reply_s = 0.0
        self._read_at_s = self._commanded_at_s = self._advanced_at_s = port.now()
        self._goal = (0.0, False)
        self._engaged = self._was_commanded = False
        self._bad_replies = self._spikes = 0
        warn(_warning(version, speed))

    def read(self) -> Reading:
        asked_at_s, reading = self._port.now(), self._sound_reading()
        self._advance()
        if self._engaged:
            self._motion.correct(reading.arm_rad, reading.arm_rad_s, self._reply_s)
            if self._freeze.is_frozen(reading):
                raise RigFault(Fault.ENCODER_FROZEN)
            if asked_at_s + self._period_s > self._commanded_at_s + COMMAND_TIMEOUT_S:
                raise RigFault(Fault.COMMAND_TIMEOUT, "no action reached the driver in time")
            if not self._was_commanded:  # The board would hold its acceleration into the stop.
                self._send(self._motion.plan(*self._goal))
            self._was_commanded = False
        else:
            self._motion.position_rad = reading.arm_rad
        return reading

    def zero(self) -> None:
        for _ in range(ZERO_ATTEMPTS):  # It takes a single sample as the zero, even a spike.
            if wire.exchange(self._port, wire.ZERO) != wire.ZERO:
                raise RigFault(Fault.BROKEN_BYTE_STREAM, "the board did not confirm the zero")
            self._last = None
            if abs(self.read().pendulum_rad) <= REST_COUNTS * math.tau / ENCODER_COUNTS:
                return
        raise RigFault(Fault.ENCODER_NOISY)

    def engage(self) -> None:
        if not self._engaged:
            self._port.write(wire.ENGAGE)
            self._engaged, self._freeze = True, FreezeDetector()
            self.accelerate(0.0)

    def accelerate(self, accel_rad_s2: float) -> None:
        self._command(accel_rad_s2, is_position=False)

    def move_to(self, position_rad: float) -> None:
        self._command(position_rad, is_position=True)

    def stop(self) -> None:
        """Ramps by the clock, which works even if no reply can be read."""
        try:
            if self._engaged:  # Disengaged at speed, the board counts steps that never happened.
                self._advance()
                for accel_rad_s2, seconds in self._motion.stopping_ramp(self._stop_accel):
                    self._send(accel_rad_s2)
                    self._port.sleep(seconds)
                self._send(0.0)
                self._port.sleep(SETTLE_S)
        finally:
            self._engaged = False
            self._motion.rest()
            # A board that is waiting for a payload swallows up to four bytes.
            self._port.write(wire.DISENGAGE * 5)

    def health(self) -> dict[str, str]:
        counts = {"damaged_replies": self._bad_replies, "rejected_readings": self._spikes}
        return {"firmware": self._version.name} | {key: str(n) for key, n in counts.items()}

    def _command(self, goal: float, is_position: bool) -> None:
        if self._engaged:
            self._advance()
            self._goal, self._was_commanded = (goal, is_position), True
            self._commanded_at_s = self._port.now()
            self._send(self._motion.plan(goal, is_position))

    def _send(self, accel_rad_s2: float) -> None:
        self._port.write(wire.pack_acceleration(self._motor_sign * accel_rad_s2))

    def _advance(self) -> None:
        now_s = self._port.now()
        self._motion.advance(now_s - self._advanced_at_s)
        self._advanced_at_s = now_s

    def _sound_reading(self) -> Reading:
        """Ask until a reading follows from the last sound one, or from the one just before it."""
        patience_s = PATIENCE_ENGAGED_S if self._engaged else PATIENCE_OFF_S
        deadline, is_retry = self._port.now() + patience_s, False
        suspect: Reading | None = None
        while True:
            reading = self._parse(self._ask())
            if reading is None:
                self._bad_replies += 1
                self._motion.doubt_command()
            elif (is_smooth := follows(reading, self._last)) or follows(reading, suspect):
                self._spikes += is_smooth and suspect is not None
                self._last = reading
                return reading
            if is_retry and self._port.now() > deadline:  # One pause of ours is not its fault.
                raise RigFault(Fault.ENCODER_NOISY if reading else Fault.BROKEN_BYTE_STREAM)
            self._port.sleep(NEXT_SAMPLE_S)
            is_retry, suspect = True, reading or suspect

    def _ask(self) -> bytes:
        self._port.read(0)
        self._port.write(wire.READ)
        asked_at_s = self._port.now()
        deadline = asked_at_s + RETRY_S
        reply = self._port.read(RETRY_S)
        while len(reply) < wire.STATE_LAYOUT.size and (left_s := deadline - self._port.now()) > 0:
            reply += self._port.read(left_s)
        self._reply_s = self._port.now() - asked_at_s
        return reply

    def _parse(self, reply: bytes) -> Reading | None:
        if len(reply) != wire.STATE_LAYOUT.size:
            return None
        time_us, *values = wire.STATE_LAYOUT.unpack(reply)
        if not all(map(math.isfinite, values)):
            return None
        now_s, elapsed_s = self._port.now(), 0.0
        if self._last_us is not None:
            elapsed_s = (time_us - self._last_us) % CLOCK_WRAP_US / 1e6
            expected_s = now_s - self._read_at_s
            drift_s = elapsed_s - expected_s % (CLOCK_WRAP_US / 1e6)
            if abs(drift_s) > CLOCK_SLACK_S + CLOCK_TOLERANCE * expected_s:
                return None
        self._last_us, self._time_s, self._read_at_s = time_us, self._time_s + elapsed_s, now_s
        signs = (self._arm_sign, self._pendulum_sign) * 2
        return Reading(self._time_s, *(s * v for s, v in zip(signs, values, strict=True)))


def _warning(version: wire.Version, speed_rad_s: float) -> str:
    fate = "runs on for 200 ms" if version.has_watchdog else "drives into the hard stop for ever"
    slower = speed_rad_s > version.speed_cap_rad_s
    return (
        f"the board runs {version.name}: if this process is killed or stalls, or the cable comes "
        f"out, the arm {fate}. Stay by the power switch, or install safe firmware with "
        f"`furuta flash`. The sketch assumes {version.steps_per_rev} steps a turn"
        + (f" and caps the speed at {version.speed_cap_rad_s:g} rad/s." if slower else ".")
    )
