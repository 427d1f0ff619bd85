import pytest

from furuta_ros.contract.rig_file import RigParams
from furuta_ros.emulator.chip import Bus
from furuta_ros.errors import UserNotice
from furuta_ros.hardware.tools.doctor import examine


def failures(setup, move=False, **rig_keys):
    checks = list(examine(setup.port, RigParams(**rig_keys), move))
    return {check.name: check.advice for check in checks if check.advice}


def test_a_sound_rig_passes_and_moves_only_when_asked(make_setup):
    setup = make_setup()
    assert failures(setup) == {}
    assert setup.electronics.counters.pulses == 0
    assert failures(setup, move=True) == {}
    setup.port.sleep(0.05)
    assert setup.electronics.counters.pulses == 2 * 51
    assert (setup.bench.steps, setup.bench.enabled) == (0, False)


def test_lowlevel_server_passes_with_a_warning(make_setup):
    with pytest.warns(UserNotice, match="hard stop"):
        assert failures(make_setup("may"), move=True) == {}


@pytest.mark.parametrize(
    ("attribute", "value", "check", "advice"),
    [
        ("bus", Bus.UNPLUGGED, "encoder lost", "four wires"),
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
