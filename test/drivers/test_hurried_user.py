"""What a hurried person does, on an arm that slides when its motor is off. All in lock-step."""

import contextlib
import errno
import json
import math
import os
import random
import re
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from furuta_ros.contract import Fault, RigFault, Sample
from furuta_ros.drivers import port
from furuta_ros.drivers.address import Address
from furuta_ros.emulator.chip import Event
from furuta_ros.errors import UserError
from furuta_ros.graph.description import describe
from furuta_ros.policy import load
from furuta_ros.runner import arm_zero

CONTROLLERS = """import numpy as np
from furuta_ros.policy import load
class Crash:
    ticks, policy = 0, load("robust")
    def __call__(self, observations):
        self.ticks += 1
        return self.policy(observations) if self.ticks < 35 else 1 / 0
class Bang:
    def __call__(self, o):
        return -np.sign(o.motor_pos + 0.001)
"""


@pytest.fixture
def rig(plug_in):
    return plug_in(coasting=True)


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(CONTROLLERS)
    return tmp_path / "mine.py"


def is_parked(rig, within_deg=0.5):
    """An arm that was centred by hand jumps to the motor's nearest step, by up to 3.6°."""
    rig.assert_is_off()
    notes = list(Path(os.environ["XDG_STATE_HOME"]).rglob("*.json"))
    return abs(math.degrees(rig.bench.state[0])) < within_deg and not notes and not rig.has_hit


def test_after_a_kill_nothing_moves_until_the_centre_is_confirmed(rig, command, killed, tmp_path):
    killed(rig, 2000)
    moved_ms, counted_deg = len(rig.states), rig.bench.steps * 360 / 1600
    tune = ("--out", tmp_path / "tuned", "--yes")
    for status, said in (command(), command("--move", name="doctor"), command(*tune, name="tune")):
        assert status == 2 and "not parked" in said and "--centred" in said
        assert int(re.search(r"counted (\S+)°", said)[1]) == pytest.approx(counted_deg, abs=45)
    (params := tmp_path / "params.yaml").write_text("/**: {ros__parameters: {centred: true}}")
    with pytest.raises(UserError, match="not parked"):
        describe("real", {"port": "nano", "params_file": str(params)})
    with pytest.raises(UserError, match="not parked"):
        gymnasium.make("furuta_ros.envs:FurutaReal-v0", port="nano")
    assert len(rig.states) == moved_ms and command(name="doctor")[0] == 0
    rig.centre_by_hand()
    assert command("--centred", "--duration", 1)[0] == 0 and is_parked(rig, within_deg=3.7)


@pytest.mark.parametrize(("typed", "is_confirmed"), [(b"\n", True), (b"no\n", False)])
def test_only_an_enter_after_the_question_confirms(rig, killed, monkeypatch, typed, is_confirmed):
    killed(rig, 2000)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\n")
    time.sleep(0.05)  # For the terminal to take it in.
    stderr = SimpleNamespace(write=lambda text: "Enter" in text and os.write(keyboard, typed))
    stderr.flush = lambda: None
    with open(terminal) as stdin, open(keyboard), monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr(sys, "stdin", stdin)
        patch.setattr(sys, "stderr", stderr)
        assert arm_zero.ask_to_centre(RigFault(Fault.NOT_PARKED)) == is_confirmed


def test_a_note_follows_its_adapter_to_another_name_but_not_to_its_twin(rig, killed, monkeypatch):
    def plug(**sockets):
        usb = {"vid": 0x1A86, "pid": 0x7523, "serial_number": None}
        found = [
            SimpleNamespace(device=str(Path(n).resolve()), location=s, **usb)
            for n, s in sockets.items()
        ]
        monkeypatch.setattr(port, "comports", lambda: found)

    plug(nano="1-1")
    killed(rig, 2000)
    plug(other="1-2")
    with pytest.raises(UserError, match="not parked"):
        arm_zero.confirm_centre(Address("other"), False)
    plug(other="1-2", nano="1-1")
    assert not arm_zero.confirm_centre(Address("other"), False)


@pytest.mark.parametrize("content", ["", "[]", json.dumps({"format_version": 9})])
def test_a_damaged_note_still_counts(rig, killed, command, content):
    killed(rig, 2000)
    next(Path(os.environ["XDG_STATE_HOME"]).rglob("*.json")).write_text(content)
    assert "not parked" in command()[1]


def test_nothing_moves_if_no_note_can_be_stored(rig, command, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    status, said = command()
    assert status == 1 and "No space left" in said and not rig.states


def test_small_misses_in_parking_are_added_up():
    rig = SimpleNamespace(port_name="nano", is_real=True, starts_itself=False)
    rig.is_unparked, rig.start_swing_rad, faults = False, 0, []
    for _ in range(5):
        zero = arm_zero.ArmZero(rig, is_centred=False)
        faults.append(zero.fault)
        zero.leave()
        zero.follow(Sample.single(0, math.radians(0.9), 0, 0, 0), is_motor_on=False)
        zero.close()
    assert faults[:4] == [None] * 4 and "counted +4°" in str(faults[4])


def test_a_board_that_does_not_restart_keeps_its_old_centre_and_is_refused(make_setup):
    run = make_setup().launch()
    run.episode(until=lambda: abs(run.setup.bench.steps) > 100)
    run.loop.close()
    run.setup.port.sleep(0.2)
    run.setup.bench.state[[1, 3]] = 0
    again = run.setup.launch(centred=True)
    again.reset()
    assert "reset button" in again.loop.reason


def test_a_controller_that_crashes_is_parked_after(rig, command, mine):
    status, said = command(f"{mine}:Crash", "--config", "robust")
    assert status == 2 and "ZeroDivisionError" in said and is_parked(rig)


def test_a_run_with_no_length_ends_after_30_s_without_balance(rig, command, mine):
    status, said = command(f"{mine}:Bang", "--config", "robust")
    assert status == 1 and "no balance" in said and "Check the controller's" in said
    assert 30_000 < len(rig.states) < 37_000 and is_parked(rig)


@pytest.mark.parametrize("numbers", [["SIGINT"], ["SIGTERM"], ["SIGHUP", "SIGHUP"], ["SIGINT"] * 2])
def test_a_signal_parks_and_a_second_ctrl_c_stops_at_once(rig, command, numbers):
    times_ms = dict(zip((2500, 2600), numbers, strict=False))

    def send():
        if name := times_ms.pop(len(rig.states), None):
            signal.raise_signal(getattr(signal, name))

    rig.each_ms = send
    status, said = command()
    if numbers == ["SIGINT"] * 2:
        assert status == 130 and len(rig.states) < 2700 and "centre it by hand" in said
    else:
        assert status == 0 and is_parked(rig)


def test_after_a_stop_no_episode_starts_until_the_arm_is_centred(rig):
    run = rig.launch()
    run.episode(until=lambda: run.now.step == 100)
    run.loop.stop("asked to")
    assert not any(run.tick().engaged for _ in range(100))
    run.loop.restart()
    assert run.loop.fault.fault is Fault.ZERO_DOUBTFUL
    rig.centre_by_hand()
    run.loop.confirm_centre()
    assert run.episode(until=lambda: run.now.step == 150)[-1] < 0.1 and not rig.has_hit


def play(env, policy, steps):
    seen, _ = env.reset()
    for _ in range(steps):
        seen, *_ = env.step(policy(seen[None])[0])


def make_env(**keys):
    keys |= {"port": "nano", "policy": "robust", "reset_settle_s": 0, "episode_length_s": 2}
    return gymnasium.make("furuta_ros.envs:FurutaReal-v0", **keys)


def test_closing_the_environment_parks(rig):
    for _ in range(2):
        with make_env() as env:
            play(env, load("robust"), 60)
        assert is_parked(rig)


@pytest.mark.parametrize("steps", [100, 70], ids=["whole episodes", "episodes left early"])
def test_the_arm_is_held_while_the_user_learns(plug_in, steps):
    rig = plug_in(coasting=True, viscous_friction_nm_s=1e-4)
    with make_env() as env:
        for _ in range(2):
            play(env, load("robust"), steps)
            rig.bench.time_ms += 0 if steps == 100 else 80  # The board's own time stands still.
            end_ms, deadline_s = rig.bench.time_ms + 1000, time.monotonic() + 60
            while rig.bench.time_ms < end_ms:
                assert time.monotonic() < deadline_s
                time.sleep(0.01)
            assert rig.bench.enabled
    assert is_parked(rig)


@pytest.mark.parametrize("is_caught", [False, True])
def test_ctrl_c_between_the_environment_s_episodes_moves_nothing(plug_in, is_caught):
    rig = plug_in(viscous_friction_nm_s=1e-4)
    with contextlib.suppress(KeyboardInterrupt), make_env() as env:
        play(env, load("robust"), 30)
        env.reset()
        moved_ms = len(rig.states)
        with contextlib.suppress(*[KeyboardInterrupt] * is_caught):
            signal.raise_signal(signal.SIGINT)
    assert len(rig.states) == moved_ms and rig.bench.steps


def test_ctrl_c_stops_the_environment_s_parking_at_once(rig):
    def press():
        if len(rig.states) == end_ms:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), make_env() as env:
        play(env, load("robust"), 60)
        end_ms, rig.each_ms = len(rig.states) + 300, press
    rig.assert_is_off()
    assert len(rig.states) < end_ms + 100


def test_a_fall_that_nobody_saw_makes_the_zero_doubtful_until_it_is_confirmed(rig):
    with make_env() as env:
        play(env, load("robust"), 70)
        with env.unwrapped._caretaker.aside():  # The whole process is frozen.
            for _ in range(4000):
                rig.bench.state[3] *= 0.99
                rig.port.step()
        with pytest.raises(RigFault):
            env.step([0.0])
        with pytest.raises(RigFault, match="zero doubtful"):
            env.reset()
        rig.centre_by_hand()
        env.reset(options={"centred": True})
        env.step([0.0])
    assert is_parked(rig, within_deg=3.7)


def live(seed, plug_in, command, killed, folder, mine):
    """Ten runs by a person who does what the messages say, and no more. Counts how they end."""
    rng, keys, must_centre, ends = random.Random(seed), {}, False, []
    built = {"steps_per_rev": rng.choice([200, 400, 800, 1600, 1600, 3200, 6400])}
    built |= {key: rng.random() < 0.25 for key in ("reverse_motor", "reverse_encoder")}
    built |= {"arm_length_m": rng.choice([0.065, 0.065, rng.uniform(0.055, 0.15)])}
    rig = plug_in(coasting=True, pendulum_com_m=rng.uniform(0.04, 0.1), **built)
    for _ in range(10):
        (folder / "rig.yaml").write_text(json.dumps({"format_version": 1, **keys}))
        words = ["--rig", folder / "rig.yaml", "--duration", rng.choice([1, 2])]
        if must_centre:
            rig.centre_by_hand(math.radians(rng.uniform(-3, 3)))
            words.append("--centred")
        mishap, when_ms = rng.choice(["none", "kill", "crash", "power"]), rng.randrange(4000)
        end_ms = len(rig.states) + when_ms

        def cut_the_power(end_ms=end_ms):
            if len(rig.states) >= end_ms:
                rig.electronics.event, rig.each_ms = Event.POWER_CUT, lambda: None

        rig.each_ms = cut_the_power if mishap == "power" else lambda: None
        if mishap == "crash":
            words += [f"{mine}:Crash", "--config", "robust"]
        status, said = killed(rig, when_ms, *words) if mishap == "kill" else command(*words)
        rig.port.sleep(0.2 if status == 0 else 1.5)
        # No program can hold an arm whose motor is off, so where that coasts to is counted apart.
        is_driven_hit = any(abs(arm) > math.radians(134.5) for arm, _ in rig.states)
        assert not is_driven_hit and not rig.bench.enabled, (seed, built, keys, said)
        if rig.has_hit:
            assert status and mishap in ("kill", "power"), (seed, built, keys, said)
            ends.append(f"coasted to the stop after: {mishap}")
        rig.states.clear()
        rig.bench.furthest_rad = 0.0
        if abs(rig.bench.state[0]) > math.radians(134):  # Or the next run would count it again.
            rig.bench.state[0] *= 0.99
        must_centre = "centre it by hand" in said or "centre the arm by hand" in said
        if advice := re.search(r"put `(steps_per_rev|reverse_motor): (\w+)`", said):
            keys[advice[1]] = advice[2]
        ends.append("refused" if "not parked" in said and status == 2 else status)
    rig.electronics.close()
    return ends


@pytest.mark.long
@pytest.mark.parametrize(
    "seeds",
    [range(first, first + 20) for first in range(0, 200, 20)],
)
def test_in_no_life_of_a_rig_is_the_arm_driven_into_a_stop(
    plug_in, command, killed, mine, tmp_path, monkeypatch, seeds
):
    ends = []
    for seed in seeds:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / f"state-{seed}"))
        ends += live(seed, plug_in, command, killed, tmp_path, mine)
    print({end: ends.count(end) for end in set(ends)})
    assert {0, 2, -signal.SIGKILL, "refused"} <= set(ends)


@pytest.mark.parametrize(
    ("policy", "words"), [("classical", "stayed balanced"), ("step", "s, fell)")]
)
def test_a_lifted_pendulum_starts_the_episode_and_a_fall_ends_it(rig, command, policy, words):
    start_ms, arms_rad = 4500, []

    def lift():
        """A hand raises it in a second, and lets go 0.1 s after the arm has begun to move."""
        if (share := (len(rig.states) - start_ms) / 1000) > 0:
            if np.abs(arms_rad[-101:-100] or [0])[0] < 0.01 and arms_rad[-1:] != [math.inf]:
                rig.bench.state[[1, 3]] = min(share, 1) * (math.pi - 0.03), 0
                arms_rad.append(rig.bench.state[0])
            else:
                arms_rad.append(math.inf)

    rig.each_ms = lift
    if policy == "step":  # It never moves the arm, so this hand lets go by the clock.
        rig.each_ms = lambda: len(rig.states) < start_ms + 1700 and lift()
    said = command(policy, "--start", "lifted", "--duration", 5)[1]
    assert "Lift the pendulum" in said and words in said and "by Ctrl-C" not in said
    assert np.abs(arms_rad[:1450]).max() < 0.01 and is_parked(rig)


def test_a_rig_cannot_start_upright(rig, command):
    status, said = command("--start", "upright")
    assert status == 2 and "swing-up or lifted" in said and not rig.states
