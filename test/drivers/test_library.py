"""The Arduino library's sketches, as Debian's toolchain builds them, on the emulated Uno."""

import math
import random
import zipfile

import numpy as np
import pytest

from furuta_ros.analysis.doctor.check import Bystander
from furuta_ros.analysis.doctor.examination import examine
from furuta_ros.contract import Contract, Fault, RigFault, RigParams, read_rig
from furuta_ros.drivers.detect import detect_board
from furuta_ros.drivers.firmware import messages as m
from furuta_ros.drivers.firmware.library import sketch_image
from furuta_ros.drivers.real_rig import RealRig
from furuta_ros.emulator.chip import Bus, Event
from furuta_ros.errors import UserError
from furuta_ros.policy.setup import resolve
from furuta_ros.recordings.reading import read_recording
from furuta_ros.resources import share_dir
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan

SKETCHES = ["dc_motor", "stepper", "qube_qflex"]
FULL = 2**31 - 1


def long_but(values, *quick):
    marks = {False: [pytest.mark.long], True: []}
    return [pytest.param(each, marks=marks[each in quick]) for each in values]


def open_run(setup, rig=None, **keys):
    """The adaptive policy, with no rig file unless one is given."""
    chosen = resolve("adaptive", rig=rig, keys={"episode_length_s": 600} | keys, drives_motor=True)
    setup.board = detect_board(setup.port, chosen.contract, chosen.rig)
    zeroed = RealRig(setup.port, setup.board, chosen.contract, chosen.rig)
    run = LocalRun(Runner(zeroed, chosen.contract, chosen.rig, RunPlan(1)))
    run.await_episode()
    return run, chosen.policy


def test_the_zip_is_a_standard_library(furuta, tmp_path):
    assert furuta("arduino", cwd=tmp_path).returncode == 0
    names = zipfile.ZipFile(tmp_path / "Furuta.zip").namelist()
    wanted = ["library.properties", "src/Furuta.h", "src/core/servo.c"]
    wanted += [f"examples/{name}/{name}.ino" for name in [*SKETCHES, "simple_foc"]]
    assert {f"Furuta/{name}" for name in wanted} <= set(names)
    assert furuta("arduino", "--out", tmp_path / "Furuta.zip").returncode == 2


@pytest.mark.parametrize("sketch", long_but(SKETCHES, "qube_qflex"))
def test_it_balances_and_parks_with_no_rig_file(plug_in, command, sketch, tmp_path):
    rig = plug_in(firmware=sketch)
    status, said = command("--duration", 6, "--record", tmp_path / "bag", "--json")
    assert status == 0 and '"verdict": "balanced"' in said
    assert "not parked" not in said and abs(rig.bench.state[0]) < 0.03
    rig.assert_is_off()
    assert rig.electronics.counters.overruns == 0
    recorded = read_recording(tmp_path / "bag").rig
    assert (recorded.motor, recorded.arm_counts) == (
        ("stepper", 1600) if sketch == "stepper" else ("dc", 2048)
    )


def cut_the_cable(setup):
    setup.port.write = lambda data: None


def unplug_the_pendulum(setup):
    setup.electronics.bus = Bus.UNPLUGGED


def unplug_the_arm(setup):
    setup.electronics.is_arm_unplugged = True


def hang(setup):
    setup.electronics.event = Event.HANG


CAUSES = {
    cut_the_cable: Fault.NO_ANSWER,
    unplug_the_pendulum: Fault.ENCODER_FROZEN,
    unplug_the_arm: Fault.ARM_ENCODER_LOST,
    hang: Fault.BOARD_RESET,
}
MISHAPS = [
    (sketch, cause) for sketch in SKETCHES for cause in CAUSES if cause is not unplug_the_arm
]
MISHAPS.append(("dc_motor", unplug_the_arm))
QUICK = [("dc_motor", unplug_the_arm, 20), ("stepper", unplug_the_pendulum, 100)]
CASES = [(*each, ticks) for each in MISHAPS for ticks in (20, 100)]
CASES += [(each, unplug_the_pendulum, ticks) for each in SKETCHES for ticks in (9, 31, 57, 133)]


@pytest.mark.parametrize(
    "case", long_but(CASES, *QUICK), ids=lambda c: f"{c[0]}-{c[1].__name__}-{c[2]}"
)
def test_the_motor_is_off_within_200_ms(make_setup, case):
    sketch, cause, ticks = case
    run, policy = open_run(setup := make_setup(sketch))
    for _ in range(ticks):
        run.step(policy)
    bench, step, on_ms = setup.bench, setup.bench.step, []

    def noted(data):
        on_ms.extend([bench.time_ms] * bench.enabled)
        return step(data)

    start_ms, bench.step = bench.time_ms, noted
    cause(setup)
    while bench.time_ms < start_ms + 500:
        run.step(policy)
    print(f"off after {on_ms[-1] + 1 - start_ms} ms")
    assert on_ms[-1] + 1 - start_ms <= 200 and run.runner.fault.fault is CAUSES[cause]


@pytest.mark.long
def test_an_arm_encoder_with_no_signals_is_named_before_the_arm_is_far(make_setup):
    setup = make_setup("dc_motor")
    setup.bench._rad_per_step = math.inf
    with pytest.raises(RigFault, match="arm encoder lost"):
        open_run(setup)
    setup.port.sleep(1)
    assert setup.bench.furthest_rad < math.radians(90)


def test_a_limit_in_fractions_of_a_degree_is_taken(make_setup):
    setup, rig = make_setup("stepper"), RigParams(arm_limit_deg=92.5)
    RealRig(setup.port, board := detect_board(setup.port, Contract(), rig), Contract(), rig)
    assert board.read().arm_rad == 0


def hostile_sequence(setup, rng):
    link, push = setup.board._link, rng.choice([-1, 1])
    extremes = [FULL, -FULL - 1, push * FULL, push * FULL, push * FULL, 0, 1, -1]
    link.send(m.ENGAGE)
    for _ in range(rng.randint(2, 4)):
        kinds = [m.ACCELERATE, m.MOVE_TO, m.DRIVE, m.STOP, m.POLL, m.MODEL, m.CONFIGURE, m.ZERO]
        kind = rng.choices(kinds, [16, 8, 8, 1, 1, 1, 1, 1])[0]
        value = rng.choice([*extremes, rng.randint(-FULL, FULL) >> rng.randrange(32)])
        payloads = {m.MODEL: rng.randbytes(16), m.CONFIGURE: rng.randbytes(15)}
        payloads |= dict.fromkeys(kinds[:3], m.pack_value(value))
        for _ in range(rng.choice([1, 1, 3, 10, 20])):
            link.send(kind, payloads.get(kind, b""))
            setup.port.sleep(0.01)


@pytest.mark.parametrize("sketch", SKETCHES)
@pytest.mark.parametrize("count", long_but([12, 1000], 12))
def test_hostile_commands_keep_the_arm_within_127_degrees(make_setup, sketch, count):
    """An arm whose motor is off is free, so a hand then holds it where it stands."""
    setup = make_setup(sketch)
    open_run(setup, RigParams(arm_length_m=0.065 if sketch == "stepper" else 0.0836))
    bench, step, angles = setup.bench, setup.bench.step, []

    def held_while_off(data):
        if not bench.enabled:
            bench.state[2:] = 0
        angles.append(math.degrees(bench.state[0]))
        return step(data)

    bench.step = held_while_off
    for seed in range(count):
        hostile_sequence(setup, random.Random(seed))
        if not (state := setup.board._link.ask(m.POLL)).flags & m.ZEROED:
            print(seed, m.FAULTS[state.fault])
            setup.board._link.send(m.ZERO)
    arm_deg, counters = np.abs(angles), setup.electronics.counters
    arrivals = np.sum((arm_deg[1:] > 110) & (arm_deg[:-1] <= 110))
    print(f"furthest {arm_deg.max():.1f} deg, {arrivals} arrivals, {counters}")
    assert arrivals > count / 20 and arm_deg.max() < 127 and counters.overruns == 0
    assert sketch != "stepper" or counters.bad_pulses == 0


class Person(Bystander):
    def __init__(self, setup):
        self.setup = setup

    def does_by_hand(self, task):
        joint, turns = (
            (1, 1) if "all the way" in task else (0, 0.26 if "quarter" in task else -0.26)
        )
        for _ in range(300):
            self.setup.bench.state[joint] += turns * math.tau / 300
            self.setup.bench.state[2:] = 0
            self.setup.port.step()
        self.setup.bench.state[1:] = joint * math.tau or math.tau, 0, 0
        self.setup.port.sleep(0.01)
        return True


@pytest.mark.long
def test_the_doctor_finds_the_counts_and_the_signs_of_other_encoders(make_setup):
    true = {"pendulum_counts_per_rev": 2400, "arm_counts_per_rev": 4096, "reverse_motor": True}
    setup = make_setup("dc_motor", **true)
    checks = list(examine(setup.port, RigParams(), True, Person(setup)))
    rig = RigParams.parse(dict(pair for each in checks for pair in each.mend))
    assert rig.model_dump(include=set(true)) == true and setup.bench.furthest_rad < 1.7
    setup = make_setup("dc_motor", **true)
    checks = {check.name: check for check in examine(setup.port, rig, True, Person(setup))}
    print(*checks.values(), sep="\n")
    assert not any(each.advice for each in checks.values()) and "stopping" in checks
    rig = rig.replace(**dict(checks["motor"].mend))
    assert resolve("adaptive", rig=rig).rig.missing_constants == []


def test_a_rig_file_overrules_the_sketch_even_with_a_default(make_setup, tmp_path):
    rig = RigParams(motor="dc", supply_v=24, pendulum_counts_per_rev=4096)
    (file := tmp_path / "rig.yaml").write_text(rig.to_yaml())
    parts = detect_board(make_setup("dc_motor").port, Contract(), read_rig(file)).parts
    assert (parts["pendulum_counts_per_rev"], parts["supply_v"]) == (4096, 12)


@pytest.mark.parametrize(
    ("firmware", "rig"),
    [("stepper", "qube-servo-2"), ("furuta", "qube-servo-2"), ("dc_motor", "steval-edukit01")],
)
def test_the_rig_file_of_another_motor_is_refused(make_setup, firmware, rig):
    with pytest.raises(UserError, match="stepper"):
        detect_board(make_setup(firmware).port, Contract(), read_rig(rig))


@pytest.mark.long
def test_a_slow_sketch_is_refused(make_setup, tmp_path, monkeypatch):
    example = share_dir() / "firmware/arduino/examples/dc_motor/dc_motor.ino"
    (file := tmp_path / "slow.ino").write_text(
        example.read_text().replace("update();", "update(); delay(2);")
    )
    sketch_image(str(file)).replace(image := tmp_path / "slow.hex")
    monkeypatch.setitem(make_setup.__globals__, "sketch_image", lambda _: image)
    with pytest.raises(RigFault, match="slow loop"):
        open_run(setup := make_setup("dc_motor"))
    assert setup.bench.furthest_rad == 0
