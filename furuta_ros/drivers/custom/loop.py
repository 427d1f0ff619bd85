"""What a board's firmware would do, for a driver class: zeros, the servo and the watchdog."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from furuta_ros.contract import Contract, Fault, RigFault, RigParams, accel_cap, speed_cap
from furuta_ros.contract.velocity import FIRMWARE_WINDOW_MS
from furuta_ros.drivers.board import Board, Reading
from furuta_ros.drivers.custom.device import DRIVEN_LIMIT_S, IDLE_LIMIT_S, Device
from furuta_ros.drivers.interface import Metronome
from furuta_ros.model.servo import Command, Servo
from furuta_ros.model.speed_servo import SpeedServo

SERVO_HZ, LEAST_HZ = 500, 400
COMMAND_TIMEOUT_S, LONGEST_STOP_S = 0.12, 0.07
_RATE_S, _LONGEST_START_S = 0.2, 2.0
_SWUNG_RAD = 0.2  # No arm that is only starting to move swings its pendulum so far.
_FROZEN_ANGLES_S = 0.08
# A pendulum that has just turned so far in four steps cannot stand dead still for so long.
_FAST_RAD, _DEAD_STOP_S = 0.04, 0.012
_LONGEST_STEP_S, _MOST_JUMP_RAD, _MOST_ARM_RAD_S = 0.02, 0.4, 30.0
# To try `stop`, the arm gets a push that would soon take it to a gentle speed.
_TRIAL_RAD_S2, _TRIAL_RAD_S, _TRIAL_S, _TRIAL_RAD = 20.0, 1.5, 0.25, 0.12
_ALL = np.ones(1, dtype=bool)


class ServoLoop(Board):
    """Call `start`, and then `step` as often as it returns. It keeps its own pace."""

    def __init__(
        self, device: Device, contract: Contract, rig: RigParams, metronome: Metronome
    ) -> None:
        self.parts = device.parts.keys_for(rig)
        if device.parts.motor != "stepper":
            self.parts["servo_hz"] = SERVO_HZ
        rig = rig.replace(**self.parts)
        self.is_on = self.has_failed_to_stop = False
        self.before_write: Callable[[], None] = lambda: None
        """It may raise `RigFault`, which stops the motor."""
        self._device, self._metronome, period_s = device, metronome, metronome.period_s
        self._limit = rig.supply_v or rig.max_torque_nm or device.parts.limit
        self._servo = SpeedServo(period_s, self._limit) if rig.has_stepper else Servo(1, period_s)
        self._caps, self._limit_rad = (
            (accel_cap(contract, rig), speed_cap(contract, rig)),
            rig.soft_limit_rad,
        )
        self._signs = -1 if rig.reverse_motor else 1, -1 if rig.reverse_encoder else 1
        self._raw = device.read()
        # The newest times and angles, from their zeros.
        self._recent = deque([(-n * period_s, 0.0, 0.0) for n in range(8)][::-1], maxlen=8)
        self._steps_s: list[float] = []
        self._rate_hz = self._hung_rad = 0.0
        self._fresh_s = self._changed_s = self._commanded_s = metronome.now()
        self._off_at_s, self._zero_rad = math.inf, 0.0
        self._fault: RigFault | None = None
        self._is_broken = self._is_fast = False
        self.accelerate(0.0)

    def start(self) -> None:
        """Read for a while with the motor off. Raises `RigFault` if the driver will not do."""
        start_s = self._metronome.now()
        while self._rate_hz < LEAST_HZ and self._metronome.now() < start_s + _LONGEST_START_S:
            self._sample()
        waited_s = self._metronome.now() - start_s
        if not 0.2 < (pace := self._recent[-1][0] / waited_s) < 5:
            cause = f"the time that read() gives moves on by {pace:.3g} in each second"
            raise RigFault(Fault.DRIVER_FAILED, cause, "give it in seconds")
        self._require_rate()

    def step(self) -> None:
        """Wait for the next period, read, and drive. A fault is kept for `read` to raise."""
        try:
            if self._is_broken:
                self._metronome.wait()
            elif (step_s := self._sample()) and self.is_on:
                self._drive(step_s)
        except RigFault as fault:
            self._fault, self._is_broken = fault, fault.is_final
            try:
                self._switch_off()
            except RigFault:
                cause = f"{fault.cause}. Stopping has failed too, so THE MOTOR MAY STILL BE ON"
                self._fault = RigFault(Fault.DRIVER_FAILED, cause, "switch its power off")
                self._is_broken = self.has_failed_to_stop = True

    def read(self) -> Reading:
        if self._fault:
            raise self._fault
        times_s, *angles = np.transpose(self._recent)
        window_s = FIRMWARE_WINDOW_MS / 1000
        speeds = [
            (x[-1] - np.interp(times_s[-1] - window_s, times_s, x)) / window_s for x in angles
        ]
        time_s, arm_rad, pendulum_rad = self._recent[-1]
        return Reading(time_s, arm_rad, pendulum_rad - self._zero_rad, *map(float, speeds))

    def zero(self) -> None:
        self._zero_rad = self._recent[-1][2]

    def engage(self) -> None:
        if not self._fault:
            reading = self.read()
            self._servo.place(_ALL, np.array([reading.arm_rad]), np.array([reading.arm_rad_s]))
            self.is_on, self._off_at_s = True, math.inf
            self._steps_s, self._rate_hz = [], SERVO_HZ
            self.accelerate(0.0)

    def accelerate(self, accel_rad_s2: float) -> None:
        self._take(accel_rad_s2, -self._limit_rad, self._limit_rad, math.nan)

    def move_to(self, position_rad: float) -> None:
        goal_rad = max(-self._limit_rad, min(position_rad, self._limit_rad))
        self._take(0.0, goal_rad, goal_rad, math.nan)

    def apply_voltage(self, voltage_v: float) -> None:
        self._take(0.0, -self._limit_rad, self._limit_rad, max(-1, min(voltage_v / self._limit, 1)))

    def measure_motor(self) -> None:
        self._servo.measure_motors()
        self._hung_rad = self._recent[-1][2]

    def ignores_stop(self) -> bool:
        share = _TRIAL_RAD_S / self._limit
        if self.motor:
            gain, drag, dead_band, friction = np.abs(self.motor).ravel().tolist()
            share = dead_band + (_TRIAL_RAD_S2 + drag * _TRIAL_RAD_S + friction) / gain
        start_rad = self._recent[-1][1]
        self.before_write()
        self._device.write(min(share, 1) * self._limit)
        self._device.stop()
        has_moved, end_s = False, self._metronome.now() + _TRIAL_S
        while not has_moved and self._metronome.now() < end_s:
            self._sample()
            self.before_write()
            has_moved = abs(self._recent[-1][1] - start_rad) > _TRIAL_RAD
        self.engage()  # The servo brakes the arm.
        self.stop()
        return has_moved

    def narrow(self, limit_rad: float) -> None:
        self._limit_rad = limit_rad

    def stop(self) -> None:
        self._off_at_s = min(self._off_at_s, self._metronome.now() + LONGEST_STOP_S)
        if not self._is_broken:
            self._fault = None

    def health(self) -> dict[str, str]:
        facts = {"firmware": f"the driver {self._device.name}", "servo_hz": f"{self._rate_hz:.0f}"}
        return facts | ({"motor": "may be on"} if self.has_failed_to_stop else {})

    def _time_step(self, step_s: float) -> None:
        """The rate leaves out the longest steps of each span, since any computer has a hiccup."""
        self._steps_s.append(step_s)
        if sum(self._steps_s) > _RATE_S:
            usual_s = sorted(self._steps_s)[:-2] or self._steps_s
            self._rate_hz, self._steps_s = len(usual_s) / sum(usual_s), []

    def _require_rate(self) -> None:
        if self._rate_hz < LEAST_HZ:
            cause = f"the driver runs at {self._rate_hz:.0f} Hz, and the servo needs {SERVO_HZ}"
            cure = "close other programs, speed up read() and write(), or use the Arduino library"
            raise RigFault(Fault.SLOW_LOOP, cause, cure)

    def _take(self, *command: float) -> None:
        self._command = Command(*np.array(command)[:, None])
        self._commanded_s = self._metronome.now()

    def _sample(self) -> float:
        """Wait, and read. Returns the time since the last reading, or 0 if this is the same one."""
        self._metronome.wait()
        raw, now_s = self._device.read(), self._metronome.now()
        if (step_s := raw[0] - self._raw[0]) <= 0:
            if now_s > self._fresh_s + (DRIVEN_LIMIT_S if self.is_on else IDLE_LIMIT_S):
                cause = "read() is frozen: its time stands still, or has gone back"
                raise RigFault(Fault.DRIVER_FAILED, cause)
            return 0.0
        # An angle may start again with each turn.
        moves = [
            s * math.remainder(a - b, math.tau)
            for s, a, b in zip(self._signs, raw[1:], self._raw[1:], strict=True)
        ]
        if self.is_on and abs(moves[0]) > _MOST_JUMP_RAD + _MOST_ARM_RAD_S * step_s:
            raise RigFault(Fault.ARM_ENCODER_LOST)
        time_s, arm_rad, pendulum_rad = self._recent[-1]
        self._recent.append((time_s + step_s, arm_rad + moves[0], pendulum_rad + moves[1]))
        self._time_step(now_s - self._fresh_s)
        self._raw, self._fresh_s = raw, now_s
        if any(moves):
            self._changed_s, self._is_fast = (
                now_s,
                abs(pendulum_rad - self._recent[-6][2]) > _FAST_RAD,
            )
        elif self.is_on and self._is_fast and now_s > self._changed_s + _DEAD_STOP_S:
            raise RigFault(Fault.DRIVER_FAILED, "read() is frozen: both angles have stopped dead")
        return step_s

    def _drive(self, step_s: float) -> None:
        servo, now_s, (accel, speed) = self._servo, self._fresh_s, self._caps
        if now_s > self._commanded_s + COMMAND_TIMEOUT_S and self._off_at_s == math.inf:
            self.stop()
            self._fault = RigFault(Fault.COMMAND_TIMEOUT)
        if is_stopping := self._off_at_s < math.inf:
            accel, speed = max(accel, 1.2 * speed / LONGEST_STOP_S), 0.0
        self._require_rate()
        servo.period_s = min(step_s, _LONGEST_STEP_S)
        servo.set_limits(np.array([accel]), np.array([speed]), self._limit_rad)
        share = servo.step(np.array([self._recent[-1][1]]), self._command).item()
        self._check_servo()
        if now_s >= self._off_at_s or (is_stopping and not servo.state.reference_speed[0]):
            self._switch_off()
        else:
            self.before_write()
            self._device.write(share * self._limit)
        self.motor = servo.motor if servo.motor.gain[0] else None

    def _check_servo(self) -> None:
        is_unmoved = self._servo.probe and not self._servo.probe.polarity[0]
        if is_unmoved and abs(self._recent[-1][2] - self._hung_rad) > _SWUNG_RAD:
            raise RigFault(Fault.ARM_ENCODER_LOST)
        try:
            self._servo.check(0)
        except RigFault as fault:
            if self._fresh_s < self._changed_s + _FROZEN_ANGLES_S:
                raise
            cause = f"{fault.cause}. Neither angle changes, so read() may be frozen"
            raise RigFault(fault.fault, cause, fault.cure) from None

    def _switch_off(self) -> None:
        self.is_on, self._servo.probe = False, None
        self._device.switch_off()
