"""Rigs in lock-step: our firmware on the emulated chip, and a stand-in for LowLevelServer."""

import collections
import math
import os
import signal
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from furuta_ros.cli import main
from furuta_ros.contract import read_rig
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.drivers.detect import detect_board
from furuta_ros.drivers.firmware.build import firmware_image, image_with
from furuta_ros.drivers.firmware.library import sketch_image
from furuta_ros.drivers.firmware.program import pack_program, widest_network
from furuta_ros.drivers.real_rig import RealRig
from furuta_ros.emulator.bench import Bench, LockstepPort, sketch_wiring
from furuta_ros.emulator.chip import Chip, Counters, Event, Output
from furuta_ros.emulator.flaws import Flaws
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.policy import Policy, load
from furuta_ros.policy import student as st
from furuta_ros.policy.setup import resolve
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.episode_tracker import EpisodeTracker
from furuta_ros.runner.runner import Runner, RunPlan

SKETCH_RIGS = {"dc_motor": "qube-servo-2", "stepper": "stock", "qube_qflex": "qube-servo-2"}


class LowLevelStandIn:
    """LowLevelServer as its protocol describes it. It never brakes by itself.

    Its step generator has planned the next steps already, so a moving arm obeys late, and those
    steps are counted even if the motor is switched off first. It jumps over the slowest speeds of
    a ramp. While it steps fast, it now and then misses two requests in a row.
    """

    queue_ms, full_speed_queue_ms, skip_rad = 24, 40, 0.0021
    fast_reads_per_loss = 100
    counters = Counters()

    def __init__(self, version, time_us=0):
        self.version, self.time_us = version, time_us
        self.steps_per_rev = 6400 if version == "late" else 1600
        self.commands = []
        self.engaged = self.frozen = False
        self.speed_when_disengaged = self.speed = self._accel = self._position = 0.0
        self._raw = self._zero = None
        self.miscount_rad = self._unmade_rad = 0.0
        self._fast_reads = 0
        self._counts = self._arm_zero = self._quiet_ms = self._ms = 0
        self._history = collections.deque([(0, 0)] * 9, maxlen=9)
        self._pending, self._queue = b"", collections.deque()

    def run(self, milliseconds, data, angle_counts):
        self._pending += data
        self._quiet_ms = 0 if data else self._quiet_ms + 1
        if self.version == "fork" and self._quiet_ms > 200:
            self._obey(5, b"")
        reply = b""
        while self._pending:
            code = self._pending[0]
            length = 5 if code == 3 or (code == 7 and self.version == "late") else 1
            if len(self._pending) < length:
                break
            self.commands.append(code)
            reply += self._obey(code, self._pending[1:length])
            self._pending = self._pending[length:]

        cap = 7.14 if self.version == "fork" else 5.0
        while self._queue and (not self.speed or self._ms >= self._queue[0][0]):
            self._accel = self._queue.popleft()[1]
        self._ms += 1
        self.speed = max(-cap, min(self.speed + self._accel / 1000, cap))
        if abs(self.speed) < (slowest := math.sqrt(2 * abs(self._accel) * self.skip_rad)):
            self.speed = math.copysign(slowest, self._accel)
        self._position += self.speed / 1000
        steps = round(self._position * self.steps_per_rev / math.tau)
        if self._raw is not None and not self.frozen:
            self._counts += (angle_counts - self._raw + 2048) % 4096 - 2048
        self._raw = angle_counts
        self.miscount_rad += self._unmade_rad / 5
        self._unmade_rad *= 4 / 5
        counted = round((self._position + self.miscount_rad) * self.steps_per_rev / math.tau)
        self._history.append((counted, self._counts))
        self.time_us = (self.time_us + 1000) % 2**32
        return Output([(steps, self.engaged)], reply)

    def _obey(self, code, payload):
        if code == 2:
            is_fast = abs(self.speed) > 3
            self._fast_reads += is_fast
            is_missed = is_fast and -self._fast_reads % self.fast_reads_per_loss < 2
            return b"" if is_missed else self._state()
        if code == 3 and self.engaged:
            late_ms = self.full_speed_queue_ms if abs(self.speed) > 4.5 else self.queue_ms
            self._queue.append((self._ms + late_ms, *struct.unpack("<f", payload)))
        if code in (4, 5):
            if self.engaged:
                self.speed_when_disengaged = self.speed
                self._unmade_rad += self.speed * self.queue_ms / 1000
            self.engaged, self.speed, self._accel = code == 4, 0.0, 0.0
            self._queue.clear()
        if code == 6:
            self._zero = self._counts
        if code == 8 and self.version == "late":
            self._arm_zero = self._history[-1][0]
            return b"\x08"
        if code in (7, 8) and self.version == "fork":
            return bytes(4)
        return bytes([code]) if code in (1, 6) else b""

    def _state(self):
        scale = np.array([math.tau / self.steps_per_rev, math.tau / 4096])
        now, before = np.array(self._history[-1]), np.array(self._history[0])
        angles = (now - (self._arm_zero, self._zero or 0)) * scale
        values = np.concatenate((angles, (now - before) * scale / 0.008))
        reply = struct.pack("<I4f", self.time_us, *(values if self.version == "late" else -values))
        return reply[:12] if self.version == "2024" else reply


class BoardSetup:
    """A board on the twin, and the driver that talks to it."""

    def __init__(self, electronics, wiring, flaws=None):
        self.electronics = electronics
        self.bench = Bench(electronics, wiring, Flaws(**flaws or {}))
        self.port = LockstepPort(self.bench)

    def connect(self, contract=None, **rig_keys):
        self.contract, params = contract or Contract(control_freq_hz=50), RigParams(**rig_keys)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserNotice)
            board = detect_board(self.port, self.contract, params)
        self.rig = RealRig(self.port, board, self.contract, params)
        return self.rig

    def wait(self, condition, seconds):
        """Run until `condition()` holds, which it must within `seconds`. Returns the time taken."""
        start_s = self.port.now()
        while not condition():
            assert self.port.now() - start_s < seconds, "timed out"
            self.port.step()
        return self.port.now() - start_s

    def trace(self, seconds):
        """Let time pass. Returns the true |α| and |θ| after each ms."""
        states = []
        for _ in range(round(seconds * 1000)):
            self.port.step()
            states.append(self.bench.state[:2].copy())
        arm, pendulum = np.transpose(states)
        return np.abs(arm), np.abs(pendulum % math.tau - math.pi)

    @property
    def has_hit(self):
        """The true arm has been at a hard stop."""
        return self.bench.furthest_rad > math.radians(134.5)

    def centre_by_hand(self, angle_rad=0.0):
        """And steady the pendulum. The rig must have been made with `coasting`."""
        self.port.sleep(0.2)
        self.bench.state[:] = angle_rad, 0, 0, 0

    def assert_is_off(self):
        self.port.sleep(0.2)
        assert not self.bench.enabled

    def await_tick(self):
        period_ms = round(1000 / self.contract.control_freq_hz)
        self.port.sleep((period_ms - self.bench.time_ms % period_ms) / 1000)

    def tick(self):
        self.await_tick()
        return self.rig.sample()

    def launch(self, **arguments):
        graph = resolve_arguments(arguments, real=True)
        return Run(self, graph, graph.plan)

    def drive(self, send, value, seconds):
        """Repeat a command. Returns the true arm angle and speed at each tick."""
        states = []
        for _ in range(round(seconds * self.contract.control_freq_hz)):
            send(value)
            self.tick()
            states.append(self.bench.state[[0, 2]])
        return np.array(states)

    def play(self, policy, seconds):
        """Run a policy for one episode, with no parking. Returns the true |θ| at each tick."""
        contract = policy.contract.replace(episode_length_s=seconds)
        return Run(
            self, resolve(Policy(contract, policy.controller)), RunPlan(reset="settle")
        ).episode()


class Run:
    """What the nodes of `furuta launch real` do, in the emulated board's time."""

    def __init__(self, setup, graph, plan):
        self.setup, self.graph, self.now = setup, graph, None
        rig = setup.connect(graph.contract, **graph.rig.wiring)
        self.loop = setup.runner = Runner(rig, graph.contract, graph.rig, plan)

    def tick(self):
        self.setup.await_tick()
        self.now = self.loop.tick(1 / self.graph.contract.control_freq_hz)
        return self.now

    def reset(self):
        """Tick until an episode can start. Returns the time taken."""
        start_s = self.setup.port.now()
        while not self.loop.is_held:
            if self.tick().state is RigState.READY:
                if self.loop.is_checked:
                    break
                self.loop.answer(0.0)  # The first move.
            assert self.setup.port.now() - start_s < 60, "timed out"
        return self.setup.port.now() - start_s

    def park(self):
        """Tick until the run is over and the driver is off. Returns the time taken."""
        start_s = self.setup.port.now()
        while self.loop.is_parking:
            self.tick()
        self.setup.wait(lambda: not self.setup.bench.enabled, 0.1)
        return self.setup.port.now() - start_s

    def episode(self, host_ms=0, until=lambda: False):
        """Actions reach the port `host_ms` after their samples. Returns the true |θ| by tick."""
        if self.loop.state is not RigState.READY:
            self.reset()
        if self.loop.is_held:
            return np.array([])
        self.graph.policy.reset()
        tracker, thetas = EpisodeTracker(self.graph.contract, self.now), []
        while True:
            action = float(self.graph.policy(tracker.observation)[0, 0])
            self.setup.port.sleep(host_ms / 1000)
            self.loop.answer(action)
            self.tick()
            thetas.append(abs(self.setup.bench.state[1] % math.tau - math.pi))
            if self.now.ended or until():
                return np.array(thetas)
            tracker.advance(self.now)


@pytest.fixture
def make_setup():
    """Takes "furuta", a release, a sketch or a LowLevelServer, and the rig's true keys."""
    chips = []

    def make(firmware="furuta", time_us=0, program=None, bootloaders=(), flaws=None, **wiring):
        if firmware == "furuta":
            chips.append(Chip([image_with(program) if program else firmware_image(), *bootloaders]))
            return BoardSetup(chips[-1], RigParams(**wiring), flaws)
        if firmware in SKETCH_RIGS:
            rig = read_rig(wiring.pop("rig", SKETCH_RIGS[firmware])).replace(**wiring)
            chips.append(Chip([sketch_image(firmware), *bootloaders], sketch_wiring(rig)))
            return BoardSetup(chips[-1], rig, flaws)
        released = Path(__file__).parents[1] / "fixtures" / f"furuta-{firmware}.hex"
        if released.exists():
            chips.append(Chip([released]))
            return BoardSetup(chips[-1], RigParams(**wiring), flaws)
        stand_in = LowLevelStandIn(firmware, time_us)
        return BoardSetup(
            stand_in, RigParams(**{"steps_per_rev": stand_in.steps_per_rev} | wiring), flaws
        )

    yield make
    for chip in chips:
        chip.close()


@pytest.fixture
def plug_in(make_setup, monkeypatch):
    """Puts a new rig on every serial port. Opening the port restarts its board, as on a Nano."""

    def make(**keys):
        setup = make_setup(**keys)
        setup.states, setup.each_ms, step = [], lambda: None, setup.bench.step

        def noted(data):
            if setup.bench.enabled:
                setup.states.append(setup.bench.state[:2].copy())
            setup.each_ms()
            return step(data)

        def open_port(_):
            setup.electronics.event = Event.RESET
            setup.bench.state[[1, 3]] = 0  # A hand steadies the pendulum, which saves the wait.
            return setup.port

        setup.bench.step, setup.port.name = noted, "nano"
        monkeypatch.setattr("furuta_ros.drivers.port.SerialPort", open_port)
        return setup

    return make


@pytest.fixture
def command():
    """Runs `furuta run`, or another command, on the rig that is plugged in.

    Returns its exit status and all that it has said.
    """

    def run(*words, name="run"):
        with warnings.catch_warnings(action="ignore", category=UserNotice):
            done = CliRunner().invoke(main.furuta, [name, "--port", "nano", *map(str, words)])
        if isinstance(done.exception, UserError):
            return 2, f"{done.output}{done.exception}"
        if done.exception and not isinstance(done.exception, SystemExit):
            raise done.exception
        return done.exit_code, done.output

    return run


@pytest.fixture
def killed(command):
    """Like `command`, but its process dies once the motor has been on for so many ms.

    From then on nothing that it does reaches the board or the disk.
    """

    def run(rig, after_ms, *words):
        state, kept = Path(os.environ["XDG_STATE_HOME"]), []
        end_ms, write = len(rig.states) + after_ms, rig.port.write

        def write_or_die(data):
            if not kept and len(rig.states) >= end_ms:
                kept.append({note: note.read_bytes() for note in state.rglob("*.json")})
            if not kept:
                write(data)

        rig.port.write = write_or_die
        result = command(*words)
        rig.port.write = write
        if not kept:
            return result
        for note in state.rglob("*.json"):
            note.unlink()
        for note, content in kept[0].items():
            note.write_bytes(content)
        rig.port.sleep(2)
        return -signal.SIGKILL, ""

    return run


@pytest.fixture(scope="session")
def program(student_folder):
    """The stored student, for the default rig."""
    policy = load(student_folder)
    return pack_program(policy.contract, RigParams(), policy.controller)


@pytest.fixture(scope="session")
def random_student():
    """Makes the widest student of a contract, with weights as large as the sums allow."""

    def make(contract, rng):
        high, width = st.input_bounds(contract), widest_network(contract)
        low, tensors = -high, {st.FORMAT_TENSOR: np.array([st.FORMAT], np.int32)}
        tensors[st.TRIM_TENSOR] = np.array([st.TRIM_FORMAT, 255], np.uint8)
        for index, outputs in enumerate((width, width, 1)):
            weight, bias = rng.uniform(-1, 1, (len(high), outputs)), rng.uniform(-99, 99, outputs)
            scale = np.minimum(
                st.MAX_UNIT, 0.99 * st.MAX_SUM / st.largest_sums(weight, bias, low, high)
            )
            scale = 50 if outputs == 1 else scale  # Or every action would be clipped.
            tensors[f"student.{index}.weight"] = (weight * scale).astype(np.int16)
            tensors[f"student.{index}.bias"] = (bias * scale).astype(np.int32)
            low, high = np.zeros(outputs), np.full(outputs, st.MAX_UNIT)
        return st.Student.from_tensors(tensors, contract)

    return make
