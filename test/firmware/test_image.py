"""The compiled image on the emulated board, spoken to frame by frame. Times are emulated."""

import math
import random

import numpy as np
import pytest

from furuta_ros.contract import Fault
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.drivers.firmware import messages as m
from furuta_ros.drivers.firmware.build import firmware_image
from furuta_ros.drivers.firmware.link import Decoder, encode
from furuta_ros.drivers.firmware.messages import Mode
from furuta_ros.emulator.chip import CYCLES_PER_MS, Bus, Chip, Event
from furuta_ros.emulator.realtime import old_bootloader
from furuta_ros.sim.physics import Physics
from furuta_ros.sim.stepper import Stepper

FULL = 2**31 - 1
FASTEST = RigParams(steps_per_rev=12800, max_velocity_rad_s=5.89, i2c_khz=100)


class Host:
    """Keeps every millisecond of the pins."""

    def __init__(self, *images):
        self.chip = Chip([firmware_image(), *images])
        self.steps, self.enabled, self.sequence, self.angle = [], [], 0, 0
        self.decoder = Decoder()

    def frame(self, kind, payload=b""):
        self.sequence = (self.sequence + 1) % 256
        return encode(kind + bytes([self.sequence]) + payload)

    def run(self, ms, data=b""):
        output = self.chip.run(ms, data, self.angle % 4096)
        self.steps += [steps for steps, _ in output.ticks]
        self.enabled += [enabled for _, enabled in output.ticks]
        return self.decoder.feed(output.data)

    def ask(self, kind, payload=b""):
        return m.BoardState(*m.STATE_LAYOUT.unpack(self.run(3, self.frame(kind, payload))[-1][2:]))

    def command(self, kind, value, ms):
        for start in range(0, ms, 20):
            self.run(min(20, ms - start), self.frame(kind, m.pack_value(value)))

    def engage(self, rig=RigParams()):  # noqa: B008
        self.run(20)
        contract = Contract(max_velocity_rad_s=20)
        assert not self.ask(m.CONFIGURE, m.pack_config(contract, rig)).flags & m.REFUSED
        self.ask(m.ZERO)
        assert self.ask(m.ENGAGE).mode == Mode.RUNNING

    def ms_until_off(self, start):
        """From the millisecond `start` until the driver is disabled for good."""
        assert not self.enabled[-1]
        return len(self.enabled) - self.enabled[::-1].index(True) - start


@pytest.fixture
def host():
    host = Host()
    yield host
    host.chip.close()


def test_the_motor_is_off_at_boot_and_needs_a_configuration_and_a_zero(host):
    host.run(20)
    assert host.ask(m.ENGAGE).flags == m.REFUSED
    host.ask(m.CONFIGURE, m.pack_config(Contract(), RigParams()))
    assert host.ask(m.ENGAGE).flags == m.REFUSED | m.CONFIGURED
    host.command(m.ACCELERATE, FULL, 100)
    assert not any(host.enabled)
    assert host.chip.counters.pulses == 0


def hostile_sequence(host, rig, rng):
    """Often ends at a limit, where the next sequence then starts."""
    push = rng.choice([-1, 1])
    extremes = [FULL, -FULL - 1, push * FULL, push * FULL, push * FULL, 0, 1, -1]
    host.run(1, host.frame(m.ENGAGE))
    for _ in range(rng.randint(2, 6)):
        value = rng.choice([*extremes, rng.randint(-FULL, FULL) >> rng.randrange(32)])
        kind = rng.choices([m.ACCELERATE, m.MOVE_TO, m.STOP, m.CONFIGURE, None], [8, 4, 1, 1, 1])[0]
        if kind in (m.ACCELERATE, m.MOVE_TO):
            host.command(kind, value, rng.choice([1, 5, 30, 100, 250]))
        elif kind == m.CONFIGURE:
            other = rig.replace(steps_per_rev=rng.choice([200, 3000]), reverse_motor=push > 0)
            payload = rng.choice([m.pack_config(Contract(), other), rng.randbytes(15)])
            host.run(55, host.frame(m.STOP))
            host.run(4, host.frame(kind, payload) + host.frame(m.ZERO) + host.frame(m.ENGAGE))
        else:
            host.run(rng.randint(1, 180), host.frame(kind or m.POLL))


@pytest.mark.parametrize(
    ("rig", "seeds"),
    [
        (RigParams(), range(500)),
        (RigParams(steps_per_rev=3200, max_velocity_rad_s=8.9), range(500, 850)),
        (FASTEST, range(850, 1000)),
    ],
    ids=["1600", "3200", "12800"],
)
def test_hostile_commands_never_pass_127_degrees_or_miscount(host, rig, seeds):
    host.engage(rig)
    for seed in seeds:
        hostile_sequence(host, rig, random.Random(seed))
        if seed % 10 == 9:
            host.run(65, host.frame(m.STOP))
            assert host.ask(m.POLL).arm_steps == host.steps[-1]

    profile = np.array([[0, *host.steps]]) * math.tau / rig.steps_per_rev
    arm_deg = np.degrees(Physics(rig, 1).follow(profile, np.array([len(host.steps)]))[0, :, 0])
    arrivals = np.sum((np.abs(arm_deg[50:]) > 124) & (np.abs(arm_deg[:-50]) < 115))
    print(f"furthest {np.abs(arm_deg).max():.2f} deg, {host.chip.counters}")
    assert arm_deg.min() < -124 and arm_deg.max() > 124 and arrivals > 10
    assert np.abs(arm_deg).max() < 127
    assert (host.chip.counters.bad_pulses, host.chip.counters.overruns) == (0, 0)


def test_the_steps_follow_the_twins_profile(host):
    rig, rng = RigParams(), np.random.default_rng(0)
    rad_per_step = math.tau / rig.steps_per_rev
    twin = Stepper(RigParams(), 1)
    twin.equip(0, RigParams())
    twin.speed_cap[:], twin.accel_cap[:], twin.delay_ms[:] = 5.0, 150.0, 1
    twin.reset(np.array([True]), np.zeros(1), np.zeros(1))
    host.engage(rig)
    start, expected = len(host.steps), []
    commands = [(m.ACCELERATE, a) for a in [150.0] * 30 + list(rng.uniform(-150, 120, 40))]
    for kind, value in commands + [(m.MOVE_TO, -1.0)] * 40 + [(m.MOVE_TO, 9.0)] * 40:
        (twin.accelerate if kind == m.ACCELERATE else twin.move_to)(np.array([value]))
        expected += list(twin.advance(np.array([20]))[0, 1:])
        host.command(kind, value / rad_per_step, 20)
    assert np.abs(np.array(host.steps[start:]) * rad_per_step - expected).max() < 3 * rad_per_step


def unplug(chip):
    chip.bus = Bus.UNPLUGGED


def short_the_bus(chip):
    chip.bus = Bus.HELD_LOW


def drop_the_magnet(chip):
    chip.magnet_status = 0


@pytest.mark.parametrize(
    ("cause", "keeps_sending", "fault"),
    [
        (None, None, Fault.COMMAND_TIMEOUT),
        (None, m.POLL, Fault.COMMAND_TIMEOUT),
        (None, "the same frame", Fault.COMMAND_TIMEOUT),
        (None, m.STOP, None),
        (unplug, m.ACCELERATE, Fault.ENCODER_LOST),
        (short_the_bus, m.ACCELERATE, Fault.ENCODER_LOST),
        (drop_the_magnet, m.ACCELERATE, Fault.MAGNET_LOST),
    ],
)
def test_from_full_speed_the_motor_is_at_rest_and_off_in_200_ms(host, cause, keeps_sending, fault):
    host.engage()
    host.command(m.ACCELERATE, FULL, 60)
    start, last = len(host.steps), host.frame(m.ACCELERATE, m.pack_value(FULL))
    if cause:
        cause(host.chip)
    host.run(1, last)
    for _ in range(30):
        if isinstance(keeps_sending, bytes):
            payload = m.pack_value(FULL) if keeps_sending == m.ACCELERATE else b""
            host.run(10, host.frame(keeps_sending, payload))
        else:
            host.run(10, last if keeps_sending else b"")
    off_ms = host.ms_until_off(start)
    print(f"off after {off_ms} ms")
    assert off_ms <= 200
    assert host.steps[start] - host.steps[start - 20] >= 24  # 5 rad/s is 25.5 steps in 20 ms.
    off = start + off_ms
    assert host.steps[off - 9] == host.steps[-1]
    assert host.steps[off - 9] - host.steps[off - 19] <= 3  # It ramped down.
    state = host.ask(m.POLL)
    assert (m.FAULTS.get(state.fault), state.arm_steps) == (fault, host.steps[-1])


@pytest.mark.parametrize("event", [Event.HANG, Event.HANG_WITHOUT_INTERRUPTS])
def test_the_hardware_watchdog_ends_a_hang(host, event):
    host.engage()
    host.command(m.ACCELERATE, FULL, 60)
    start, host.chip.event = len(host.steps), event
    host.run(200)
    print(f"off after {host.ms_until_off(start)} ms")
    assert host.ms_until_off(start) <= 70
    state = host.ask(m.ENGAGE)
    assert (m.FAULTS[state.fault], state.flags) == (Fault.WATCHDOG_RESET, m.REFUSED)


def test_a_hang_does_not_trap_the_board_in_the_old_bootloader():
    host = Host(old_bootloader())
    host.run(2000)
    host.engage()
    host.chip.event = Event.HANG
    host.run(100)
    assert m.FAULTS[host.ask(m.POLL).fault] == Fault.WATCHDOG_RESET
    host.chip.close()


def test_a_reset_in_the_middle_of_a_read_does_not_jam_the_bus(host):
    for _ in range(4):  # One of these lands in a transfer.
        host.run(11)
        host.chip.event = Event.RESET
        host.run(20)
        assert host.ask(m.POLL).rejected_readings == 0


def test_no_sample_or_byte_is_lost_at_the_highest_load(host):
    host.engage(FASTEST)
    before, start = host.chip.counters, len(host.steps)
    for tick in range(400):
        value = m.pack_value(FULL if tick // 100 % 2 else -FULL)
        assert len(host.run(5, host.frame(m.POLL) + host.frame(m.ACCELERATE, value))) == 1
    after, elapsed_ms = host.chip.counters, len(host.steps) - start
    idle = (after.idle_cycles - before.idle_cycles) / (elapsed_ms * CYCLES_PER_MS)
    print(f"idle {idle:.0%}, stack {after.stack_bytes} bytes")
    assert after.angle_reads - before.angle_reads == elapsed_ms / 2
    state = host.ask(m.POLL)
    assert (state.rejected_readings, state.missed_frames, after.overruns) == (0, 0, 0)
    assert idle > 0.4 and after.stack_bytes < 400


def damage(frame, rng):
    """The frame with one to three bytes flipped, dropped or inserted, and no longer whole."""
    while True:
        damaged = bytearray(frame)
        for _ in range(rng.randint(1, 3)):
            at, how = rng.randrange(len(damaged)), rng.randrange(3)
            if how == 0:
                damaged[at] ^= rng.choice([1 << rng.randrange(8), rng.randint(1, 255)])
            elif how == 1:
                del damaged[at]
            else:
                damaged.insert(at, rng.choice([0xA5, 0xA6, 0xA7, rng.randrange(256)]))
        if frame not in damaged:
            return bytes(damaged)


@pytest.mark.long
def test_100000_damaged_commands_move_nothing(host):
    rng = random.Random(0)
    host.engage()
    for _ in range(100_000 // 8):
        kinds = rng.choices([m.ACCELERATE, m.MOVE_TO], k=8)
        frames = [host.frame(kind, m.pack_value(rng.randint(9999, FULL))) for kind in kinds]
        burst = b"".join(damage(frame, rng) for frame in frames)
        if any(frame in burst for frame in frames):  # A neighbour made up for a lost marker.
            burst = b"\0".join(frame[1:] for frame in frames)
        assert host.run(3, burst + host.frame(m.ACCELERATE, m.pack_value(0))) == []
    assert host.chip.counters.pulses == 0
    # Every sound frame in between was taken, or the watchdog would have stopped the motor.
    state = host.ask(m.POLL)
    assert (state.mode, state.missed_frames) == (Mode.RUNNING, 100_000 % 2**16)
    host.command(m.MOVE_TO, 10, 60)
    assert host.steps[-1] == 10


def test_100000_damaged_replies_give_no_reading(host):
    rng, decoder = random.Random(1), Decoder()
    host.engage()
    for _ in range(100):
        host.angle += 30
        (reply,) = host.run(3, host.frame(m.POLL))
        for _ in range(1000):
            assert decoder.feed(damage(encode(reply), rng)) == []
            assert decoder.feed(encode(reply)) == [reply]
