"""The servo, which makes a DC or brushless motor obey the commands that a stepper does.

A command moves a *reference*, which is where a stepper's arm would be. An *observer* estimates the
arm's speed, and the load on it, from its angle. The motor then gets what its model says is needed
for the reference's acceleration, plus a correction in proportion to the errors of angle and speed.

`firmware/core/servo.c` is the same servo for a board. A test holds the two together.
"""

import math
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Fault, RigFault
from furuta_ros.model.dynamics import clip
from furuta_ros.model.motor_probe import MotorModel, MotorProbe
from furuta_ros.model.ramp import Ramp

# A level pendulum makes the arm up to ten times heavier, so a swing needs a stiff servo. Balancing
# does not, and is quieter without. Each pair is for a calm arm and for a vigorous one.
SPEED_GAINS_PER_S, OBSERVER_RAD_S = (120.0, 320.0), (200.0, 320.0)
FAST_RAD_S, CALMING_S = 5.0, 0.3
ANGLE_GAIN_PER_S = 10.0
# The reference stays this near to the arm, so a motor that cannot follow builds up no debt.
LEASH_RAD, LEASH_RAD_S = 0.1, 3.0
COMPENSATED_SHARE = 0.95  # Of the dead band and the dry friction. More than all would chatter.
CREEP_RAD_S = 0.3  # Below this speed, only a part of the dry friction is made up for.
# A level pendulum makes the arm much heavier, so only this share of the gain is counted on to stop.
BRAKING_SHARE, MOST_BRAKING_RAD_S2, BRAKING_RAD_S = 0.2, 150.0, 120.0
LEAST_EFFORT = 0.25  # What a small voltage has sped up, the whole supply stops much sooner.
# A fast pendulum can throw the arm about, whatever the motor does. So for a while after a load of
# over this share of the motor's strength, the arm is kept further from its limit.
OVERLOAD_SHARE, OVERLOAD_RAD, OVERLOAD_MEMORY_S = 0.35, 0.3, 1.0
DIRECT_OVERLOAD_SHARE = 0.25  # Plain voltages fling the pendulum harder.
# An arm is blocked if it stays within a few counts under a steady push of this share.
BLOCKED_S, BLOCKED_RAD, BLOCKED_SHARE, PUSH_LAG_S = 0.15, 0.008, 0.12, 0.03
MOVING_RAD_S2, NEAR_LIMIT_RAD = 8.0, 0.3
# Heat is the mean square command while the arm is slow. Above the limit, the command is held down.
HEAT_LAG_S, HEAT_LIMIT, SLOW_RAD_S = 2.0, 0.16, 1.5
_CURE = "clear its way, and check the motor's power and wires, and the arm's encoder"
# The cause and the cure of each fault that a servo finds.
SERVO_FAULTS = {
    Fault.ARM_BLOCKED: ("the motor pushes, but the arm stands still", _CURE),
    Fault.MOTOR_STALLED: ("the arm does not move, even at full power", _CURE),
}
_SIDES = np.array([[-1.0], [1.0]])


class Command(NamedTuple):
    """What N servos are told. Each value is (N,)."""

    accel_rad_s2: Array
    lowest_rad: Array
    """The arm must be able to stop between this angle and the next."""
    highest_rad: Array
    share: Array
    """A share of the supply to apply instead, or NaN."""


class ServoState(NamedTuple):
    """All that N servos remember. Each value is (N,), in rad and s."""

    reference: Array
    reference_speed: Array
    angle: Array
    """This and the next two are the observer's estimates."""
    speed: Array
    load: Array
    """The acceleration that the motor's model does not explain, such as the pendulum's push."""
    drive: Array
    """The acceleration that the last command should give, before drag and load."""
    vigour: Array
    """From 0 for a calm arm to 1 for one that has lately been fast."""
    overload: Array
    """The recent peak of the load, as a share of what the motor can give."""
    effort: Array
    """The recent peak of the share that was asked for. It is 1 unless voltages are commanded."""
    push: Array
    """The recent mean command."""
    stood_at: Array
    pushed_s: Array
    """For how long the arm has been pushed without leaving `stood_at`."""
    heat: Array


class Servo:
    """The servos of N rigs. Call `step` once in each `period_s`, which may change between calls."""

    def __init__(self, count: int, period_s: float) -> None:
        self.period_s = period_s
        self.motor = MotorModel(*np.zeros((4, count)))
        self.state = ServoState(*np.zeros((len(ServoState._fields), count)))
        self.probe: MotorProbe | None = None
        """While there is one, it drives the motors, and all commands are ignored."""

    @property
    def is_blocked(self) -> Array:
        """The arms that did not move when pushed. Their motors stay off until `place`."""
        return self.state.pushed_s >= BLOCKED_S

    def check(self, row: int) -> None:
        """Raise `RigFault` if one of the motors does not move its arm."""
        if self.is_blocked[row]:
            raise RigFault(Fault.ARM_BLOCKED, *SERVO_FAULTS[Fault.ARM_BLOCKED])
        if self.probe and self.probe.is_stalled[row]:
            raise RigFault(Fault.MOTOR_STALLED, *SERVO_FAULTS[Fault.MOTOR_STALLED])

    def measure_motors(self) -> None:
        """Spend the next steps on finding `motor`."""
        self.probe = MotorProbe(len(self.state.angle))

    def place(self, rows: Array, angle: Array, speed: Array) -> None:
        """Start the servos that the mask picks afresh, from these angles and speeds (N,).

        A motor stays warm through a short stop, and a pendulum swings on.
        """
        fresh = ServoState(*np.zeros_like(self.state))._replace(
            stood_at=angle, heat=self.state.heat, overload=self.state.overload
        )
        fresh = fresh._replace(reference=angle, reference_speed=speed, angle=angle, speed=speed)
        self.state = ServoState(*np.where(rows, fresh, self.state))

    def set_limits(self, accel_cap: Array, speed_cap: Array, limit_rad: float) -> None:
        """Call it before `step`. At a speed cap of 0 the arm stops, and the motor goes off."""
        period_s = self.period_s
        self._ramp = Ramp(accel_cap * period_s**2, speed_cap * period_s, np.zeros(1))
        self._speed_cap, self._limit_rad = speed_cap, limit_rad

    def step(self, measured: Array, command: Command) -> Array:
        """Each motor's share of its supply, from -1 to 1, given its arm's measured angle (N,)."""
        if self.probe:
            return self._measure(self.probe, measured)
        motor, gain = self.motor, np.abs(self.motor.gain) + 1e-9
        angle, speed, load = self._observe(measured)
        is_direct = command.share == command.share
        reference, reference_speed, accel = angle, speed, 0 * speed
        if not is_direct.all() or not self._speed_cap.all():
            is_direct &= self._speed_cap > 0
            reference, reference_speed, accel = self._follow(command, angle, speed, is_direct)

        # From here on, an acceleration is given as the share of the supply that it takes.
        resisted = motor.drag * speed - load
        sliding = clip(reference_speed / CREEP_RAD_S, -1.0, 1.0)
        friction = COMPENSATED_SHARE * motor.friction * sliding / gain
        dead_band = COMPENSATED_SHARE * motor.dead_band
        direct = command.share - clip(command.share, -motor.dead_band, motor.dead_band)
        wanted = np.where(is_direct, direct, (accel + resisted) / gain + friction)
        most = self._most_accel(_SIDES * angle, _SIDES * speed, gain, is_direct)
        share = clip(wanted, (resisted - most[0]) / gain, (resisted + most[1]) / gain)
        # An arm that is only being held, at its limit or against the pendulum, is not blocked.
        is_free = np.sign(wanted) * angle < self._limit_rad - NEAR_LIMIT_RAD
        should_move = is_free & (is_direct | (np.abs(accel) > MOVING_RAD_S2))
        share = np.where(
            share == direct, command.share, share + clip(4 * share, -dead_band, dead_band)
        )
        is_on = ((self._speed_cap > 0) | (reference_speed != 0)) & ~self.is_blocked
        ceiling = is_on * np.where(
            (self.state.heat > HEAT_LIMIT) & (np.abs(speed) < SLOW_RAD_S),
            math.sqrt(HEAT_LIMIT),
            1.0,
        )
        share = clip(share, -ceiling, ceiling)

        effective = share - clip(0.8 * share, -dead_band, dead_band)
        motion = reference, reference_speed, angle, speed, load, gain * (effective - friction)
        self.state = ServoState(
            *motion,
            *self._recall(speed, np.where(is_direct, np.abs(command.share), 1.0)),
            *self._watch(measured, speed, effective, should_move),
        )
        result: Array = share * np.sign(motor.gain)
        return result

    def _measure(self, probe: MotorProbe, measured: Array) -> Array:
        share: Array = probe.step(measured, self.period_s) * (self._speed_cap > 0)
        if not self._speed_cap.any():
            self.probe = None
        elif probe.is_done:
            self.motor, self.probe = probe.fit(), None
            self.place(np.ones(len(measured), dtype=bool), measured, 0 * measured)
        return share

    def _observe(self, measured: Array) -> tuple[Array, Array, Array]:
        """Predict the arm from the last command, and correct that by the measured angle."""
        state, period_s = self.state, self.period_s
        change = period_s * (state.drive - self.motor.drag * state.speed + state.load)
        angle = state.angle + period_s * (state.speed + change / 2)
        # These gains put all three of the observer's poles at `pole`.
        calm, vigorous = (math.exp(-period_s * each) for each in OBSERVER_RAD_S)
        error, pole = measured - angle, self._by_vigour((calm, vigorous))
        return (
            angle + (1 - pole**3) * error,
            state.speed + change + 1.5 * (1 - pole) ** 2 * (1 + pole) / period_s * error,
            state.load + (1 - pole) ** 3 / period_s**2 * error,
        )

    def _follow(
        self, command: Command, angle: Array, speed: Array, is_direct: Array
    ) -> tuple[Array, Array, Array]:
        """The next reference, its speed, and the acceleration that takes the arm there."""
        state, period_s = self.state, self.period_s
        leash = ~is_direct & (self._speed_cap > 0)  # With no leash, the reference is the arm.
        reference = angle + leash * clip(state.reference - angle, -LEASH_RAD, LEASH_RAD)
        before = speed + ~is_direct * clip(state.reference_speed - speed, -LEASH_RAD_S, LEASH_RAD_S)
        gaps = np.array((command.lowest_rad, command.highest_rad)) - reference
        move = self._ramp.next_speed(before * period_s, command.accel_rad_s2 * period_s**2, gaps)
        gain = self._by_vigour(SPEED_GAINS_PER_S)
        correction = gain * (ANGLE_GAIN_PER_S * (reference - angle) + before - speed)
        return reference + move, move / period_s, (move / period_s - before) / period_s + correction

    def _by_vigour(self, values: tuple[float, float]) -> Array:
        return values[0] + (values[1] - values[0]) * self.state.vigour

    def _most_accel(self, angle: Array, speed: Array, gain: Array, is_direct: Array) -> Array:
        """The most acceleration that keeps an arm below its speed cap, and able to stop in time."""
        bearable = np.where(is_direct, DIRECT_OVERLOAD_SHARE, OVERLOAD_SHARE)
        overload = np.maximum(self.state.overload - bearable, 0.0)
        room = self._limit_rad - angle - np.minimum(OVERLOAD_RAD * overload, self._limit_rad / 2)
        braking = np.minimum(BRAKING_SHARE * gain, MOST_BRAKING_RAD_S2) / (1 + 2 * overload)
        braking = braking / np.maximum(self.state.effort, LEAST_EFFORT)
        # It is the speed of steady braking, rounded off near the limit so that nothing chatters.
        rounding = 2 * braking / BRAKING_RAD_S
        root = np.sqrt(2 * braking * np.abs(room) + rounding**2)
        to_limit = (
            BRAKING_RAD_S * (np.copysign(root - rounding, room) - speed) - braking * speed / root
        )
        most: Array = np.minimum(to_limit, BRAKING_RAD_S * (self._speed_cap + LEASH_RAD_S - speed))
        return most

    def _recall(self, speed: Array, effort: Array) -> tuple[Array, Array, Array]:
        """The next `vigour`, `overload` and `effort`."""
        state, period_s = self.state, self.period_s
        load = np.abs(state.load) / (np.abs(self.motor.gain) + 1e-9)
        lag_s = np.where(load > state.overload, PUSH_LAG_S, OVERLOAD_MEMORY_S)
        return (
            clip((speed / FAST_RAD_S) ** 2, state.vigour * (1 - period_s / CALMING_S), 1.0),
            state.overload + period_s / lag_s * (load - state.overload),
            clip(effort, state.effort * (1 - period_s / OVERLOAD_MEMORY_S), 1.0),
        )

    def _watch(
        self, measured: Array, speed: Array, share: Array, should_move: Array
    ) -> tuple[Array, ...]:
        """The last four values of the next state, which protect the motor."""
        state, period_s, is_blocked = self.state, self.period_s, self.is_blocked
        push = state.push + period_s / PUSH_LAG_S * (share * should_move - state.push)
        stands = (np.abs(measured - state.stood_at) < BLOCKED_RAD) | is_blocked
        more_s = np.where((np.abs(push) > BLOCKED_SHARE) | is_blocked, period_s, -period_s / 2)
        heating = share**2 * (np.abs(speed) < SLOW_RAD_S)
        return (
            push,
            np.where(stands, state.stood_at, measured),
            stands * np.maximum(state.pushed_s + more_s, 0.0),
            state.heat + period_s / HEAT_LAG_S * (heating - state.heat),
        )
