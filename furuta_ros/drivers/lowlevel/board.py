"""A board that runs LowLevelServer. The host supplies what safety it can."""

import math
from functools import partial

from furuta_ros.contract import Contract, Fault, RigFault, RigParams, accel_cap, speed_cap
from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.drivers.board import CLOCK_WRAP_US, Board, Reading
from furuta_ros.drivers.firmware.link import RETRY_S
from furuta_ros.drivers.guard import LONGEST_PATIENCE_S, Guard, Stop
from furuta_ros.drivers.lowlevel import wire
from furuta_ros.drivers.lowlevel.checks import FreezeDetector, follows
from furuta_ros.drivers.lowlevel.motion import WORST_LATENCY_S, HostMotion
from furuta_ros.drivers.lowlevel.stopping import SWITCH_OFF, ramp_down, stop_unattended
from furuta_ros.drivers.port import Port, SerialPort
from furuta_ros.drivers.rest import REST_COUNTS
from furuta_ros.errors import warn

COMMAND_TIMEOUT_S = 0.13
# How long to go on asking for a sound reply. Meanwhile the arm is braked by the model alone.
PATIENCE_ENGAGED_S, PATIENCE_OFF_S = 0.1, 0.25
NEXT_SAMPLE_S = 0.002
_STILL_S, _STILLING_ROUNDS = 0.012, 2
_FIRST_STEPS_RAD = 0.006
# The board's clock runs within 1% of the host's, and a reset costs it over a second.
CLOCK_TOLERANCE, CLOCK_SLACK_S = 0.01, 1.0
ZERO_ATTEMPTS = 5


class LowLevelBoard(Board):
    """A board with LowLevelServer, driven by the commands that all three versions share."""

    def __init__(self, port: Port, contract: Contract, rig: RigParams) -> None:
        self._port = port
        self._version = version = wire.identify(port)
        self.fixed_steps_per_rev = version.steps_per_rev
        negates = self._negates = (
            version.negates if rig.lowlevel_negates is None else rig.lowlevel_negates
        )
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
        self._first_side = self._first_rad = self._miscount_rad = 0.0
        self._has_obeyed, self._guard = False, None
        if port.keeps_real_time:
            self._guard = Guard(partial(SerialPort, port.name, wire.BAUD), self._unattended_stop())
        warn(_warning(version, speed))

    def read(self) -> Reading:
        asked_at_s, reading = self._port.now(), self._sound_reading()
        self._advance()
        if self._engaged:
            if self._guard:
                self._guard.check()
            self._check_direction(reading.arm_rad)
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

    def narrow(self, limit_rad: float) -> None:
        self._motion.limit_rad = limit_rad

    def stop(self) -> None:
        was_engaged, before_rad = self._engaged, None
        try:
            if was_engaged:
                self._advance()
                self._motion.accel_rad_s2 = 0.0
                self._report(LONGEST_PATIENCE_S)
                ramp_down(self._port, self._motor_sign * self._motion.speed_rad_s, self._stop_accel)
                self._motion.rest()
                before_rad = self._come_to_rest()
        finally:
            self._engaged = False
            self._motion.rest()
            self._port.write(SWITCH_OFF)
            if was_engaged:
                self._report(None)
        if before_rad is not None:  # Steps that were still to come were counted, but never made.
            self._port.sleep(WORST_LATENCY_S)
            if after := self._parse(self._ask()):
                self._miscount_rad += after.arm_rad - before_rad

    def close(self) -> None:
        if self._guard:
            self._guard.close()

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
        if not self._first_side and abs(accel_rad_s2) > 1:
            self._first_side, self._first_rad = (
                math.copysign(1, accel_rad_s2),
                self._motion.position_rad,
            )
        self._report(self._motion.patience_s(LONGEST_PATIENCE_S))
        self._port.write(wire.pack_acceleration(self._motor_sign * accel_rad_s2))

    def _report(self, patience_s: float | None) -> None:
        if self._guard:
            self._guard.report(self._unattended_stop(), patience_s)

    def _unattended_stop(self) -> Stop:
        motion, sign = self._motion, self._motor_sign
        state = float(sign * motion.speed_rad_s), float(sign * motion.accel_rad_s2)
        return partial(stop_unattended, *state, self._version.speed_cap_rad_s, self._stop_accel)

    def _check_direction(self, arm_rad: float) -> None:
        """With the wrong sign, every correction would drive the arm further off."""
        moved_rad = self._first_side * (arm_rad - self._first_rad)
        self._has_obeyed |= moved_rad > _FIRST_STEPS_RAD
        if moved_rad < -_FIRST_STEPS_RAD and not self._has_obeyed:
            key = f"lowlevel_negates: {str(not self._negates).lower()}"
            mend = {"lowlevel_negates": not self._negates}
            raise RigFault(Fault.STEPS_OPPOSED, cure=f"put `{key}` in your rig file", mend=mend)

    def _come_to_rest(self) -> float | None:
        """Wait for the steps to end. Returns the arm's angle if it still moves."""
        before = self._parse(self._ask())
        for _ in range(_STILLING_ROUNDS):
            self._report(LONGEST_PATIENCE_S)
            self._port.sleep(_STILL_S)
            now = self._parse(self._ask())
            if not (before and now) or now.arm_rad == before.arm_rad:
                return None
            before = now
        return before.arm_rad if before else None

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
            if self._engaged:
                self._advance()
                self._send(self._motion.plan(*self._goal))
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
        arm_rad, *others = (sign * value for sign, value in zip(signs, values, strict=True))
        return Reading(self._time_s, arm_rad - self._miscount_rad, *others)


def _warning(version: wire.Version, speed_rad_s: float) -> str:
    fate = "runs on for 200 ms" if version.has_watchdog else "drives into the hard stop for ever"
    steps, is_slower = version.steps_per_rev, speed_rad_s > version.speed_cap_rad_s
    text = f"the board runs {version.name}: if its cable comes out, the arm {fate}. Our firmware "
    text += f"stops by itself: install it with `furuta flash`, and use `steps_per_rev: {steps}`."
    if is_slower:
        text += f" The sketch caps the speed at {version.speed_cap_rad_s:g} rad/s."
    return text
