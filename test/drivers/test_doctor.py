import math

import pytest

from furuta_ros.analysis.doctor import examination
from furuta_ros.analysis.doctor.check import Bystander
from furuta_ros.analysis.doctor.examination import examine
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.emulator.chip import Bus
from furuta_ros.errors import UserNotice
from furuta_ros.sim.population import POPULATIONS


@pytest.fixture(autouse=True)
def short_countdown(monkeypatch):
    monkeypatch.setattr(examination, "COUNTDOWN_S", 0)


def failures(setup, move=False, **rig_keys):
    checks = list(examine(setup.port, RigParams(**rig_keys), move))
    return {check.name: check.advice for check in checks if check.advice}


@pytest.mark.parametrize("firmware", ["furuta", "709c181", "92b8723"])
def test_a_sound_rig_passes_and_moves_only_when_asked(make_setup, firmware):
    setup = make_setup(firmware)
    assert failures(setup) == {}
    assert setup.electronics.counters.pulses == 0
    assert failures(setup, move=True) == {}
    setup.port.sleep(0.05)
    assert 2 * 30 < setup.electronics.counters.pulses <= 2 * 51
    assert (setup.bench.steps, setup.bench.enabled) == (0, False)


def test_lowlevel_server_passes_with_a_warning(make_setup):
    with pytest.warns(UserNotice, match="hard stop"):
        assert failures(make_setup("may"), move=True) == {}


@pytest.mark.parametrize(
    ("attribute", "value", "check", "advice"),
    [
        ("bus", Bus.UNPLUGGED, "encoder lost", "its wires"),
        ("magnet_status", 0, "magnet lost", "on the shaft"),
    ],
)
def test_a_bad_sensor_is_explained_and_nothing_moves(make_setup, attribute, value, check, advice):
    setup = make_setup()
    setattr(setup.electronics, attribute, value)
    assert advice in failures(setup, move=True)[check]
    assert setup.electronics.counters.pulses == 0


@pytest.mark.parametrize(
    ("status", "words"), [(0x13, "clones"), (0x33, "closer"), (0x28, "further")]
)
def test_a_clone_or_an_imperfect_magnet_passes_with_a_warning(make_setup, status, words):
    setup = make_setup()
    setup.electronics.magnet_status = status
    checks = {check.name: check for check in examine(setup.port, RigParams(), move=True)}
    assert not any(check.advice for check in checks.values()) and "directions" in checks
    assert words in checks["magnet"].warning


def test_an_encoder_that_needs_100_khz_is_found_and_the_advice_mends_it(make_setup):
    slow = {"flaws": {"encoder": "slow"}}
    assert failures(make_setup(**slow)) == {"encoder": "set i2c_khz: 100 in the rig file"}
    assert failures(make_setup(**slow), move=True, i2c_khz=100) == {}


def test_a_floating_dir_pin_is_named(make_setup):
    setup = make_setup(flaws={"encoder": "floating-dir"})
    assert "DIR pin is floating" in failures(setup, move=True)["encoder"]
    assert setup.electronics.counters.pulses == 0


def test_spikes_at_rest_are_reported(make_setup):
    setup = make_setup()
    run = setup.electronics.run

    def spiky(ms, data, counts):
        return run(ms, data, (counts + 569 * (setup.bench.time_ms % 200 > 197)) % 4096)

    setup.electronics.run = spiky
    assert list(failures(setup)) == ["noise at rest"]


@pytest.mark.parametrize(("timer_ms", "is_slow"), [(16, True), (1, False)])
def test_a_latency_timer_is_reported(make_setup, timer_ms, is_slow):
    found = failures(make_setup(flaws={"latency_timer_ms": timer_ms}))
    assert ("latency_timer" in found.get("round trip", "")) == is_slow == bool(found)


@pytest.mark.parametrize("key", ["reverse_motor", "reverse_encoder"])
def test_reversed_wiring_is_found_and_the_advice_mends_it(make_setup, key):
    assert f"{key}: true" in failures(make_setup(**{key: True}), move=True)["directions"]
    assert failures(make_setup(**{key: True}), move=True, **{key: True}) == {}


class Person(Bystander):
    def __init__(self, counter_clockwise=None, arm_m=None):
        self.heard = []
        self.tell = self.heard.append
        self.saw_counter_clockwise, self.measures_arm_m = lambda: counter_clockwise, lambda: arm_m


def mends(setup, person, **rig_keys):
    checks = examine(setup.port, RigParams(**rig_keys), True, person)
    return dict(pair for check in checks for pair in check.mend)


@pytest.mark.parametrize("key", ["reverse_motor", "reverse_encoder"])
def test_the_person_tells_which_plug_is_reversed_after_a_countdown(make_setup, monkeypatch, key):
    monkeypatch.undo()
    person = Person(counter_clockwise=key == "reverse_encoder")
    assert mends(make_setup(**{key: True}), person) == {key: True}
    assert person.heard[1:] == ["3...", "2...", "1..."]


@pytest.mark.parametrize(("real", "listed"), [(1600, 3200), (800, 1600), (400, 1600), (6400, 1600)])
def test_wrong_steps_per_rev_are_measured(make_setup, real, listed):
    found = failures(make_setup(steps_per_rev=real), move=True, steps_per_rev=listed)
    assert list(found) == ["scale"] and f"steps_per_rev: {real}" in found["scale"]


@pytest.mark.parametrize(
    ("built", "mended"),
    [
        ({"arm_length_m": 0.13}, {}),
        ({"arm_length_m": 0.045, "steps_per_rev": 800}, {"steps_per_rev": 800}),
        ({"arm_length_m": 0.09, "steps_per_rev": 800}, {"steps_per_rev": 800}),
    ],
)
def test_a_ruler_tells_a_long_arm_from_wrong_steps(make_setup, built, mended):
    arm_m = built["arm_length_m"]
    assert mends(make_setup(**built), Person(arm_m=arm_m)) == {"arm_length_m": arm_m} | mended


@pytest.mark.parametrize("rig", POPULATIONS["wide"].draw_many(5, 0))
def test_the_arms_length_shows_whatever_the_pendulum(make_setup, rig):
    setup = make_setup(**rig.model_dump(exclude_defaults=True))
    *_, scale = examine(setup.port, RigParams(arm_length_m=rig.arm_length_m), move=True)
    assert scale.name == "scale" and not scale.advice
    seeming_mm = float(scale.finding.split("arm of ")[1].split()[0])
    assert seeming_mm == pytest.approx(1000 * rig.arm_length_m, rel=0.1)


def test_a_swing_that_an_earlier_move_left_is_not_taken_for_noise(make_setup):
    setup = make_setup()
    assert failures(setup, move=True) == {}
    setup.bench.state[3] += 0.6
    assert math.degrees(math.pi - setup.trace(0.6)[1].min()) > 2
    assert failures(setup, move=True) == {}


@pytest.mark.parametrize(
    ("angle", "words"), [(0.26, "15° aside"), (-1.0, "aside"), (3.1, "upright")]
)
def test_a_pendulum_that_was_not_hanging_when_zeroed_is_named(make_setup, angle, words):
    setup = make_setup()
    step = setup.bench.step

    def held_until_the_motor_is_on(data):
        if not setup.electronics.counters.pulses:
            setup.bench.state[[1, 3]] = angle, 0.0
        return step(data)

    setup.bench.step = held_until_the_motor_is_on
    *_, last = examine(setup.port, RigParams(), move=True)
    assert last.name == "zero" and words in last.finding and "hang freely" in last.advice


@pytest.mark.parametrize(
    "flaws", [{"motor_torque_nm": 0.0015}, {"motor_torque_nm": 0.003}, {"arm_start_deg": 127}]
)
def test_an_arm_that_does_not_follow_its_steps_fails_and_mends_nothing(make_setup, flaws):
    checks = list(examine(make_setup(flaws=flaws).port, RigParams(), True, Person(True, 0.065)))
    assert checks[-1].advice and not any(check.mend for check in checks)


def test_lowlevel_server_needs_other_jumpers_since_it_ignores_the_rig_file(make_setup):
    setup = make_setup("late", steps_per_rev=1600)
    with pytest.warns(UserNotice):
        *_, scale = examine(setup.port, RigParams(), True, Person(arm_m=0.065))
    assert "from 1600 steps a turn to this sketch's 6400" in scale.advice and not scale.mend
