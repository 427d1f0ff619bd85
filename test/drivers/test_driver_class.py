"""A driver class under the servo, in lock-step: its time passes only while the loop waits."""

import math
import sys
from pathlib import Path

import pytest

from furuta_ros.contract import Contract, Fault, RigFault, RigParams
from furuta_ros.drivers.address import Address
from furuta_ros.drivers.custom.device import Device
from furuta_ros.drivers.custom.loop import ServoLoop
from furuta_ros.drivers.interface import Metronome
from furuta_ros.drivers.real_rig import RealRig
from furuta_ros.errors import UserError
from furuta_ros.policy.setup import resolve
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan

EXAMPLE = (Path(__file__).parents[2] / "examples" / "my_driver.py").read_text()
BASE = EXAMPLE.replace("time.perf_counter()", "CLOCK[0]") + "CLOCK = [0.0]\n\nclass Mine(MyRig):\n"
BY_SPEED = """
    command, limit = "speed", 8.0
    def write(self, speed):
        self.wanted = -speed
    def stop(self):
        self.wanted = 0.0
    def simulate(self, step_s):
        self.volts = 8 * (self.wanted - self.arm_speed) + 0.24 * self.arm_speed
        super().simulate(step_s)
"""
BY_TORQUE = """
    command, limit = "torque", 0.06
    def write(self, torque):
        self.volts = 200 * torque
"""
ODD_ENCODERS = """
    def read(self):
        time_s, arm, pendulum = super().read()
        return time_s + 1e6, (arm + 6.2) % math.tau, (3 - pendulum) % math.tau
    def write(self, volts):
        self.volts = -volts
"""


class Lockstep:
    """The connection to a `ServoLoop` that runs in this process."""

    name = ""

    def __init__(self, device, contract, rig):
        self.rig, self.clock = (
            device._instance,
            sys.modules[type(device._instance).__module__].CLOCK,
        )
        self.loop = ServoLoop(device, contract, rig, Metronome(0.002, self.now, self._pass))
        self.loop.start()

    def now(self):
        return self.clock[0]

    def sleep(self, seconds):
        end_s = self.now() + seconds - 1e-6
        while self.now() < end_s:
            self.loop.step()

    def _pass(self, seconds):
        self.clock[0] += seconds


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    made = []

    def make(body):
        (tmp_path / "mine.py").write_text(BASE + body)
        made.append(Device(Address("", f"{tmp_path}/mine.py:Mine"), RigParams()))
        return made[-1]

    yield make
    for each in made:
        each._imports.__exit__(None, None, None)


def open_run(device, **rig_keys):
    setup = resolve("adaptive", rig=RigParams(**rig_keys), keys={"episode_length_s": 6})
    port = Lockstep(device, setup.contract, setup.rig)
    rig = RealRig(port, port.loop, setup.contract, setup.rig)
    return LocalRun(Runner(rig, setup.contract, setup.rig, RunPlan(1))), setup.policy, port


@pytest.mark.parametrize(
    "body",
    [BY_SPEED, pytest.param(BY_TORQUE, marks=pytest.mark.long), ODD_ENCODERS],
    ids=["speed", "torque", "odd encoders"],
)
def test_any_command_zero_and_polarity_balances_and_parks(device, body):
    run, policy, port = open_run(device(body), reverse_encoder=body is ODD_ENCODERS)
    run.await_episode()
    while not run.step(policy).ended:
        pass
    run.complete_manoeuvre()
    port.sleep(0.1)
    assert run.tracker.stats.success and abs(port.rig.arm) < 0.03 and not port.loop.is_on


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("raise OSError('USB')", r"during read.*mine.py, line \d+: OSError: USB"),
        ("time.sleep(9)", r"during read.*mine.py, line \d+: it has not returned after 0.1 s"),
        ("return now[0], math.nan, 0", "NaN"),
        ("return None", "gave None"),
        ("return self.last", "is frozen"),
        ("return now[0], *self.last[1:]", "frozen"),
        ("return now[0], now[1] + 2, now[2]", "jumps"),
    ],
)
@pytest.mark.parametrize("ticks", [22, pytest.param(150, marks=pytest.mark.long)])
def test_a_bad_read_stops_the_motor_and_is_named(device, failure, words, ticks):
    body = f"""
    fails = False
    def read(self):
        now = super().read()
        if self.fails:
            {failure}
        self.last = now
        return now
"""
    run, policy, port = open_run(device(body))
    run.await_episode()
    for _ in range(ticks):
        run.step(policy)
    port.rig.fails, start_s = True, port.now()
    while port.loop.is_on:
        run.step(policy)
    assert port.now() - start_s < 0.3 and port.rig.volts == 0
    with pytest.raises(RigFault, match=words):
        run.raise_any_fault()


@pytest.mark.parametrize("method", ["read", "write"])
def test_a_slow_driver_is_refused_with_its_rate(device, method):
    body = f"""
    def {method}(self, *value):
        CLOCK[0] += 0.005
        return super().{method}(*value)
"""
    with pytest.raises(RigFault, match=r"runs at 20\d Hz"):
        open_run(device(body))[0].await_episode()


def test_a_driver_that_stalls_in_bursts_is_refused(device):
    body = """
    calls = 0
    def read(self):
        self.calls += 1
        CLOCK[0] += 0.03 * (self.calls % 4 == 0)
        return super().read()
"""
    with pytest.raises(RigFault, match=r"runs at 1\d\d Hz"):
        open_run(device(body))


def test_a_dead_arm_encoder_is_named_before_the_arm_is_far(device):
    body = "    def read(self):\n        now = super().read()\n        return now[0], 0, now[2]"
    run, _, port = open_run(device(body))
    with pytest.raises(RigFault, match="arm encoder lost"):
        run.await_episode()
    port.sleep(1)
    assert abs(port.rig.arm) < math.radians(90)


def test_a_time_in_milliseconds_is_refused(device):
    with pytest.raises(RigFault, match="in seconds"):
        open_run(device("    def read(self):\n        return 1000 * CLOCK[0], 0, 0"))


def test_the_motor_is_off_190_ms_after_the_last_command(device):
    run, _, port = open_run(device("    pass"))
    run.await_episode()
    port.loop.engage()
    port.loop.accelerate(150)
    port.sleep(0.192)
    assert not port.loop.is_on and abs(port.rig.arm_speed) < 0.5
    with pytest.raises(RigFault) as caught:
        port.loop.read()
    assert caught.value.fault is Fault.COMMAND_TIMEOUT


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_stop_that_does_nothing_is_found_and_does_no_harm(device, is_broken):
    run, _, port = open_run(device("    stop = lambda self: None" if is_broken else "    pass"))
    run.await_episode()
    port.sleep(0.2)
    assert port.loop.ignores_stop() is is_broken
    port.sleep(0.5)
    assert port.rig.volts == 0 and abs(port.rig.arm) < math.radians(30)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("    command = 'current'", "voltage, torque, speed"),
        ("    limit = -1", "above 0"),
        ("    limit = 400", "supply_v"),
        ("    stop = None", "no method stop"),
        ("    def __init__(self, port): open(port or '/none')", r"mine.py, line \d+: FileNotFound"),
    ],
)
def test_a_mistake_in_the_class_is_named(device, body, words):
    with pytest.raises(UserError, match=words):
        Lockstep(device(body), Contract(), RigParams())


@pytest.mark.parametrize(
    ("driver", "words"),
    [
        ("quansr", "quanser"),
        ("rig.py", "rig.py:MyRig"),
        ("none.py:Rig", "does not exist"),
        ("Quanser", "Quanser's SDK"),
    ],
)
def test_a_driver_that_is_not_there_exits_2(furuta, driver, words):
    done = furuta("doctor", "--driver", driver)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr
