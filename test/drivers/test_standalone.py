"""The image with a student in it, on the twin, in lock-step. Times are emulated."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from furuta_ros.contract.frame import UPRIGHT_RAD
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.build import build
from furuta_ros.drivers.firmware.link import Link
from furuta_ros.drivers.firmware.program import SEAL, pack_program, seal
from furuta_ros.drivers.firmware.standalone import Phase, StandaloneBoard
from furuta_ros.emulator.chip import CYCLES_PER_MS, Bus, Event
from furuta_ros.emulator.realtime import old_bootloader
from furuta_ros.errors import UserError
from furuta_ros.policy import load
from furuta_ros.sim.population import POPULATIONS

START_S = 3.7  # Rest for 0.6 s, and the signal.
FLASH_BYTES, RAM_BYTES = 30_720, 2048


def engaged(setup):
    setup.wait(lambda: setup.bench.enabled, START_S)
    return setup


def stays_off(setup, seconds, data=b""):
    """With a still pendulum, and `data` sent twice a second."""
    outputs = [setup.electronics.run(500, data, 0) for _ in range(round(2 * seconds))]
    return not any(enabled for output in outputs for _, enabled in output.ticks)


def test_it_signals_swings_up_holds_and_recovers_from_knocks(make_setup, program):
    setup = make_setup(program=program)
    assert setup.wait(lambda: setup.bench.enabled, START_S) > 3.5
    assert setup.electronics.counters.led_flashes > 20
    _, theta = setup.trace(8)
    print(f"upright after {np.flatnonzero(theta > UPRIGHT_RAD)[-1]} ms")
    assert theta[3700:].max() < UPRIGHT_RAD
    for knock_rad_s, held_ms in ((12, 0), (-8, 1000)):
        setup.bench.state[3] += knock_rad_s
        for _ in range(held_ms):  # A hand brakes it, so that it ends up hanging.
            setup.bench.state[3] *= 0.98
            setup.port.step()
        _, theta = setup.trace(5)
        print(f"upright again after {np.flatnonzero(theta > UPRIGHT_RAD)[-1]} ms")
        assert theta.max() > 2.8 and theta[4000:].max() < UPRIGHT_RAD


def test_it_waits_for_a_swinging_pendulum(make_setup, program):
    setup = make_setup(program=program)
    setup.bench.state[1] = 0.5
    setup.trace(START_S + 1)
    assert setup.electronics.counters.pulses == 0 and not setup.bench.enabled
    setup.bench.state[:] = 0
    engaged(setup)


@pytest.mark.parametrize(
    ("attribute", "value"),
    [("bus", Bus.UNPLUGGED), ("magnet_status", 0), ("event", Event.HANG), ("event", Event.RESET)],
)
def test_a_fault_or_a_reset_stops_it_for_good(make_setup, program, attribute, value):
    setup = make_setup(program=program)
    chip, sound = setup.electronics, setup.electronics.magnet_status
    engaged(setup).port.sleep(1)
    setattr(chip, attribute, value)
    assert not chip.run(200, b"", 0).ticks[-1][1]
    chip.bus, chip.magnet_status = Bus.CONNECTED, sound
    assert stays_off(setup, 2 * START_S)
    for _ in range(2):  # Now a person has centred the arm, and presses the button twice.
        chip.event = Event.RESET
        chip.run(100, b"", 0)
    assert not stays_off(setup, 4)


@pytest.mark.parametrize("opened_after_s", [0.5, 2, 4.5])
def test_it_does_not_start_while_a_host_connects(make_setup, program, opened_after_s):
    setup = make_setup(program=program, bootloaders=[old_bootloader()])
    assert stays_off(setup, opened_after_s)
    setup.electronics.event = Event.RESET
    rig = setup.connect()
    assert stays_off(setup, 2 * START_S) and setup.electronics.counters.pulses == 0
    assert rig.health()["firmware"].startswith("furuta")


def test_even_bytes_at_the_wrong_baud_rate_put_the_start_off(make_setup, program):
    setup = make_setup(program=program)
    assert stays_off(setup, 2 * START_S, b"\xff")
    assert not stays_off(setup, 4)


def corruptions(program):
    program = program[: SEAL.size + SEAL.unpack_from(program)[1]]  # Without the rig's note.
    body = program[SEAL.size :]
    for at in (0, 4, 10, 100, len(program) // 2, len(program) - 1):
        yield program[:at] + bytes([program[at] ^ 0x10]) + program[at + 1 :]
    yield program[: len(program) // 2]  # A write that was cut short.
    # These carry a true checksum, so only the other checks can catch them.
    yield seal(b"\x02" + body[1:])
    yield seal(body[:-2] + bytes([body[-2] ^ 1]) + body[-1:])
    yield seal(body[:100] + bytes(800) + body[900:])


def test_a_corrupted_policy_never_engages_the_motor(make_setup, program):
    for corrupted in corruptions(program):
        setup = make_setup(program=corrupted)
        assert stays_off(setup, START_S + 1)
        with pytest.raises(UserError, match="fails its check"):
            StandaloneBoard(setup.port, corrupted)
        Link(setup.port).send(b"G")
        setup.port.step()
        assert stays_off(setup, START_S + 1) and setup.electronics.counters.pulses == 0


def test_a_board_with_no_policy_or_another_is_refused(make_setup, program):
    with pytest.raises(UserError, match="holds no policy"):
        StandaloneBoard(make_setup().port, program)
    with pytest.raises(UserError, match="holds another policy"):
        StandaloneBoard(make_setup(program=program).port, seal(b"another"))


HARDEST = {"velocity_source": "filtered", "action_mode": "velocity", "action_smooth_window": 32}
FASTEST = {"steps_per_rev": 12800, "max_velocity_rad_s": 5.89, "i2c_khz": 100}


@pytest.mark.long
@pytest.mark.parametrize(
    ("keys", "wiring"),
    [
        ({"control_freq_hz": 50}, {}),
        (HARDEST | {"control_freq_hz": 200, "max_velocity_rad_s": 5.89}, FASTEST),
        ({"control_freq_hz": 35, "action_mode": "position_delta"}, FASTEST),
    ],
    ids=["default", "hardest", "35 Hz"],
)
def test_a_command_takes_at_most_3_ms_and_nothing_is_lost(make_setup, random_student, keys, wiring):
    contract = Contract(obs_history_len=4, **keys)
    student = random_student(contract, np.random.default_rng(1))
    student.layers[-1][0][:] *= 60  # Violent enough to reach full speed and the limits.
    program = pack_program(contract, RigParams(**wiring), student)
    setup = make_setup(program=program, **wiring)
    board, chip = StandaloneBoard(setup.port, program), setup.electronics
    board.go()
    engaged(setup)
    while not any(tick.phase == Phase.RUNNING for tick in board.ticks()):
        assert setup.bench.enabled
        setup.port.step()
    before = chip.counters
    setup.bench.state[3] = 30
    setup.port.sleep(4)
    after, ticks = chip.counters, [t for t in board.ticks() if t.phase == Phase.RUNNING]
    board.stop()
    setup.port.sleep(0.1)
    state, longest_us = Link(setup.port).ask(messages.POLL), board.describe().longest_latency_us
    idle = (after.idle_cycles - before.idle_cycles) / (4000 * CYCLES_PER_MS)
    print(f"{longest_us} us, idle {idle:.0%}, {after}")

    assert 1000 < longest_us <= 3000
    assert after.angle_reads - before.angle_reads == 2000 and state.rejected_readings == 0
    assert after.pulses > 300 and after.bad_pulses == 0 and state.arm_steps == setup.bench.steps
    assert [tick.step for tick in ticks] == list(range(1, len(ticks) + 1))
    assert len(ticks) == pytest.approx(4 * contract.control_freq_hz, abs=1)

    size = subprocess.check_output(["avr-size", build("furuta.elf", "gcc-avr")], text=True)
    text, data, bss = map(int, size.splitlines()[1].split()[:3])
    flash, ram = text + data + len(program) - SEAL.size, data + bss + chip.counters.stack_bytes
    print(f"flash {flash}, RAM {data + bss} and stack {chip.counters.stack_bytes} bytes")
    assert flash <= 0.9 * FLASH_BYTES and ram <= 0.9 * RAM_BYTES


def leds(setup, seconds):
    before = setup.electronics.counters.led_flashes
    assert stays_off(setup, seconds)
    return setup.electronics.counters.led_flashes - before


@pytest.mark.parametrize(
    "built",
    [{"steps_per_rev": steps} for steps in (200, 400, 800, 3200)]
    + [{"reverse_motor": True}, {"motor_torque_nm": 0}],
)
def test_a_rig_that_is_not_as_its_file_says_fails_the_check(make_setup, program, built):
    setup = engaged(make_setup(program=program, coasting=True, **built))
    assert setup.wait(lambda: not setup.bench.enabled, 1) and setup.bench.furthest_rad < 0.45
    assert leds(setup, 8.5) in (16, 17) and setup.bench.steps == 0
    assert StandaloneBoard(setup.port, program).describe().phase == Phase.FAILED_CHECK


def test_the_check_is_safe_at_32_times_the_scale(make_setup, student_folder):
    policy = load(student_folder)
    program = pack_program(policy.contract, RigParams(steps_per_rev=6400), policy.controller)
    setup = engaged(make_setup(program=program, steps_per_rev=200))
    setup.wait(lambda: not setup.bench.enabled, 1)
    assert not setup.has_hit


@pytest.mark.long
@pytest.mark.parametrize(
    "rig", [*POPULATIONS["wide"].draw_many(8, 1), RigParams(steps_per_rev=200)]
)
def test_a_rig_that_is_as_its_file_says_passes_the_check(make_setup, student_folder, rig):
    policy = load(student_folder)
    program = pack_program(policy.contract, rig, policy.controller)
    setup = make_setup(program=program, **rig.replace(coasting=True).model_dump())
    setup.bench.state[0] = 0.05  # Between two steps, so the motor comes on with a jolt.
    for _ in range(2000):  # On a sloping base, the pendulum comes to rest aside.
        setup.bench.state[3] *= 0.98
        setup.port.step()
    engaged(setup).port.sleep(2)
    assert setup.bench.enabled


@pytest.mark.parametrize("version", [1, 2])
def test_a_program_with_no_note_of_its_rig_still_runs(make_setup, version):
    stored = Path(__file__).parents[1] / "fixtures" / f"program-v{version}.bin"
    setup = engaged(make_setup(program=stored.read_bytes()))
    assert setup.trace(4.5)[1][-500:].max() < UPRIGHT_RAD


def test_a_pendulum_that_only_passes_the_top_is_given_up(make_setup, program):
    setup = engaged(make_setup(program=program))
    setup.port.sleep(0.8)
    for _ in range(10_200):
        setup.bench.state[3] = 15
        setup.port.step()
    assert not setup.bench.enabled


def test_after_a_power_cut_it_waits_for_its_reset_button(make_setup, program):
    setup = engaged(make_setup(program=program, coasting=True))
    setup.port.sleep(3)
    for _ in range(2):
        setup.electronics.event = Event.POWER_CUT
        setup.port.sleep(1)
        assert leds(setup, 8.5) in (4, 5)  # Long flashes, of a second each.
    setup.centre_by_hand()
    setup.electronics.event = Event.RESET
    assert engaged(setup).trace(4.5)[1][-500:].max() < UPRIGHT_RAD and not setup.has_hit


def test_a_host_too_asks_after_a_run_that_the_board_made_alone(plug_in, command, program):
    setup = engaged(plug_in(program=program, coasting=True))
    setup.port.sleep(3)
    setup.electronics.event = Event.POWER_CUT
    setup.port.sleep(1)
    moved_ms = len(setup.states)
    status, said = command("--duration", 1)
    assert status and "not parked" in said and len(setup.states) == moved_ms
    setup.centre_by_hand()
    assert [command("--duration", 1, *flag)[0] for flag in (["--centred"], [])] == [0, 0]


def test_a_program_that_probes_the_port_is_not_taken_for_the_button(make_setup, program):
    setup = engaged(make_setup(program=program))
    setup.port.sleep(1)
    for event in (Event.POWER_CUT, Event.RESET):
        setup.electronics.event = event
        assert stays_off(setup, 1)
    assert stays_off(setup, 0.5, b"AT\r") and stays_off(setup, 2 * START_S)
