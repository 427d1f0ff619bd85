"""The driver, in lock-step with each firmware that it speaks to."""

import math
import random
import re

import numpy as np
import pytest

from furuta_ros.contract import RigFault
from furuta_ros.contract.frame import UPRIGHT_RAD
from furuta_ros.contract.settings import Contract
from furuta_ros.drivers import real_rig
from furuta_ros.drivers.firmware import messages
from furuta_ros.emulator.chip import Bus, Event
from furuta_ros.errors import UserError
from furuta_ros.policy import load
from furuta_ros.resources import bundled_policy
from furuta_ros.runner.manoeuvres import Hold

every_firmware = pytest.mark.parametrize("firmware", ["furuta", "709c181", "may", "fork", "late"])


@every_firmware
@pytest.mark.parametrize("name", ["adaptive", pytest.param("robust", marks=pytest.mark.long)])
def test_the_bundled_policy_swings_up_and_holds(make_setup, firmware, name):
    thetas = make_setup(firmware).play(load(bundled_policy(name)), seconds=8)
    assert len(thetas) == 400
    assert thetas[200:].max() < UPRIGHT_RAD


@pytest.mark.parametrize("firmware", ["furuta", "may", "late"])
@pytest.mark.parametrize("wiring", [{}, {"reverse_motor": True}, {"reverse_encoder": True}])
def test_samples_are_in_the_contracts_frame(make_setup, firmware, wiring):
    setup = make_setup(firmware, **wiring)
    rig = setup.connect(**wiring)
    rig.engage()
    setup.drive(rig.accelerate, 30.0, 0.08)
    sample = np.ravel(rig.sample()[1:])
    assert sample[0] > 0.05 and sample[1] < -0.05
    assert sample[:2] == pytest.approx(setup.bench.state[:2], abs=0.02)
    assert sample[2:] == pytest.approx(setup.bench.state[2:], abs=0.7)


def test_filtered_speeds_come_from_the_positions(make_setup):
    setup = make_setup()
    rig = setup.connect(Contract(velocity_source="filtered", max_velocity_rad_s=1.1))
    rig.engage()
    setup.drive(rig.accelerate, 150.0, 0.3)
    speeds = [setup.tick() for _ in range(10)]
    # The firmware's own speed would be 0.98 or 1.47.
    assert np.mean([sample.motor_vel for sample in speeds]) == pytest.approx(1.1, abs=0.05)
    assert max(sample.motor_vel for sample in speeds) < 1.4


@pytest.mark.parametrize("firmware", ["furuta", "may"])
def test_time_runs_on_through_the_wrap_of_the_boards_clock(make_setup, firmware):
    setup = make_setup(firmware, time_us=2**32 - 3_000_000)  # Ours starts there too.
    setup.connect()
    assert setup.bench.time_ms < 2500
    times_s = [setup.tick().time_s[0] for _ in range(125)]
    assert setup.bench.time_ms > 3100
    assert np.diff(times_s) == pytest.approx(0.02, abs=0.0021)


def test_only_a_pendulum_at_rest_is_zeroed(make_setup):
    setup = make_setup()
    setup.bench.state[1] = 0.1
    rig = setup.connect()
    assert setup.bench.time_ms > 2500
    assert rig.sample().pendulum_pos[0] == pytest.approx(setup.bench.state[1], abs=0.01)
    assert abs(setup.bench.state[1]) < 0.01


def test_a_pendulum_that_keeps_swinging_is_refused(make_setup, monkeypatch):
    monkeypatch.setattr(real_rig, "ZERO_TIMEOUT_S", 1.0)
    setup = make_setup()
    setup.bench.state[1] = 1.0
    with pytest.raises(UserError, match="did not come to rest"):
        setup.connect()


@pytest.mark.parametrize(("push", "least_s", "most_s"), [(0.0, 0.999, 1.05), (0.15, 1.5, 8.0)])
def test_a_reset_waits_for_the_settling_time_and_then_for_rest(make_setup, push, least_s, most_s):
    setup = make_setup()
    rig = setup.connect(Contract(reset_settle_s=1.0))
    rig.engage()
    setup.drive(rig.move_to, push, 0.2)
    rig.begin_reset()
    start_s = setup.port.now()
    while not rig.is_ready():
        setup.tick()
    assert least_s <= setup.port.now() - start_s <= most_s
    assert not setup.bench.enabled
    rig.engage()
    assert setup.tick().motor_pos[0] == pytest.approx(push, abs=0.004)


@every_firmware
def test_a_host_that_only_polls_is_stopped_and_may_engage_again(make_setup, firmware):
    setup = make_setup(firmware)
    rig = setup.connect()
    rig.engage()
    setup.drive(rig.accelerate, 150.0, 0.06)
    rig.accelerate(150.0)
    start_s = setup.port.now()
    with pytest.raises(RigFault, match="command timeout"):
        for _ in range(10):
            setup.tick()
    setup.port.sleep(start_s + 0.2 - setup.port.now())
    assert not setup.bench.enabled and abs(setup.bench.state[2]) < 0.05
    rig.sample()
    rig.engage()
    assert setup.drive(rig.move_to, 0.0, 0.6)[-1, 0] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("attribute", "value", "named"),
    [
        ("bus", Bus.UNPLUGGED, "encoder lost"),
        ("magnet_status", 0, "magnet lost"),
        ("event", Event.RESET, "board reset"),
        ("event", Event.HANG, "watchdog reset"),
    ],
)
def test_after_a_lost_zero_the_motor_never_engages_again(make_setup, attribute, value, named):
    setup = make_setup()
    run = setup.launch()
    run.episode(until=lambda: run.now.step == 2)
    healthy = getattr(setup.electronics, attribute)
    setattr(setup.electronics, attribute, value)
    run.loop.answer(0.1)
    while not run.tick().ended:
        run.loop.answer(0.1)
    setattr(setup.electronics, attribute, healthy)
    setup.port.sleep(0.5)
    for call in (run.loop.restart, lambda: run.loop.begin(Hold()), lambda: run.loop.finish("")):
        call()
        assert not any(run.tick().engaged or setup.bench.enabled for _ in range(5))
        assert re.match(f"{named}.*centre the arm", run.loop.reason)
    assert run.loop.health()["arm_zero"] == "lost"


@every_firmware
def test_every_way_out_switches_the_motor_off(make_setup, firmware):
    setup = make_setup(firmware)
    rig = setup.connect()

    def send_nan():
        with pytest.raises(ValueError, match="finite"):
            rig.accelerate(math.nan)

    for sign, leave in [(1, rig.disengage), (-1, send_nan), (1, rig.begin_reset), (-1, rig.close)]:
        rig.engage()
        setup.drive(rig.accelerate, sign * 150.0, 0.1)
        start_s = setup.port.now()
        leave()
        setup.port.sleep(start_s + 0.07 - setup.port.now())
        assert not setup.bench.enabled and setup.port.now() - start_s < 0.2


def test_the_link_recovers_from_a_noisy_wire_with_no_false_reading(make_setup):
    setup, rng = make_setup(), random.Random(0)
    rig = setup.connect()
    step = setup.bench.step

    def noisy(data):
        return bytes(b ^ (rng.random() < 0.002) for b in data if rng.random() > 0.002)

    setup.bench.step = lambda data: noisy(step(noisy(data)))
    rig.engage()
    for tick in range(200):
        rig.move_to(0.3 * math.sin(tick / 20))
        assert np.ravel(setup.tick()[1:3]) == pytest.approx(setup.bench.state[:2], abs=0.03)
    assert int(rig.health()["retries"]) > 10


def test_a_silent_board_is_a_fault_that_does_not_hold_up_later_ticks(make_setup):
    setup = make_setup()
    rig = setup.connect()
    write, setup.port.write = setup.port.write, lambda data: None
    for most_s in (0.27, 0.03):
        start_s = setup.port.now()
        with pytest.raises(RigFault, match="no answer"):
            rig.sample()
        assert setup.port.now() - start_s < most_s
    setup.port.write = write
    assert rig.sample().motor_pos[0] == 0


def test_another_protocol_version_is_refused(make_setup, monkeypatch):
    monkeypatch.setattr(messages, "PROTOCOL_VERSION", 2)
    with pytest.raises(UserError, match=r"speaks protocol 1.*furuta flash"):
        make_setup().connect()


def test_the_emulator_bends_the_angle_and_loses_commands_as_the_rig_file_says(make_setup):
    setup = make_setup(magnet_bend_rad=0.07, magnet_phase_rad=1.0, missed_tick_share=0.1)
    thetas = setup.play(policy := load(bundled_policy("adaptive")), seconds=8)
    assert thetas[-100:].max() < 0.1
    offset_rad = policy.controller.findings().balance_offset_rad
    assert offset_rad == pytest.approx(-2 * 0.07 * np.sin(1.0), abs=0.01)
    assert 25 <= int(setup.rig.health()["missed_requests"]) <= 55
