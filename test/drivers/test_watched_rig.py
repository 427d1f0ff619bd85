"""A host that watches, stops and takes over a stand-alone run, in lock-step."""

import numpy as np
import pytest

from furuta_ros.contract import Fault, RigFault
from furuta_ros.contract.frame import is_upright
from furuta_ros.drivers.firmware.standalone import Phase, StandaloneBoard
from furuta_ros.drivers.firmware.watched_rig import WatchedRig
from furuta_ros.emulator.chip import Bus, Event
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.policy.student import ACTION_ONE
from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.episode_tracker import EpisodeTracker
from furuta_ros.runner.runner import Runner


class Host:
    """The rig node's loop, with an observation builder and a policy that answer at once."""

    def __init__(self, setup, program, folder):
        self.setup, self.graph = setup, resolve_arguments({"policy": str(folder)}, real=True)
        board = StandaloneBoard(setup.port, program)
        self.rig = WatchedRig(board, self.graph.contract, self.graph.rig)
        self.loop, self.tracker = (
            Runner(self.rig, self.graph.contract, self.graph.rig, self.graph.plan),
            None,
        )
        self.rig.go()

    def run(self, seconds):
        """Returns the loop's ticks, and by how much the host's actions differ from the board's."""
        ticks, gaps, end_s = [], [], self.setup.port.now() + seconds
        while self.setup.port.now() < end_s:
            self.setup.port.step()
            while self.rig.next_tick():
                ticks.append(tick := self.loop.tick(self.rig.tick_s))
                if not self.loop.awaits_answer:
                    continue
                if tick.step:
                    self.tracker.advance(tick)
                else:
                    self.tracker = EpisodeTracker(self.graph.contract, tick)
                own = float(self.graph.policy(self.tracker.observation)[0, 0])
                boards = self.rig.tick.action / ACTION_ONE
                gaps.append(abs(own - boards))
                self.loop.answer(own if self.rig.host_drives else boards)
        return ticks, np.array(gaps)


@pytest.fixture
def host(plug_in, program, student_folder):
    """A quarter of a second into the swing-up."""
    host = Host(plug_in(program=program, flaws={"coasting": True}), program, student_folder)
    host.run(4.6)
    assert host.loop.state is RigState.RUNNING and host.setup.bench.enabled
    return host


def test_every_tick_is_seen_and_a_stop_holds_until_the_arm_is_centred(host):
    ticks, gaps = host.run(2)
    assert np.all(np.diff([tick.step for tick in ticks]) == 1) and len(ticks) == 100
    assert np.diff([tick.sample.time_s[0] for tick in ticks]) == pytest.approx(0.02)
    assert gaps.max() < 0.01 and is_upright(ticks[-1].sample.theta)
    host.loop.stop("asked to")
    host.run(0.1)
    assert not host.setup.bench.enabled
    host.setup.bench.state[3] = 3
    for _ in range(2000):  # A hand steadies the pendulum.
        host.setup.bench.state[3] *= 0.98
        host.setup.port.step()
    pulses = host.setup.electronics.counters.pulses
    host.run(4.5)
    assert host.setup.electronics.counters.pulses == pulses
    host.loop.restart()
    assert host.loop.fault.fault is Fault.ZERO_DOUBTFUL
    host.setup.centre_by_hand()
    host.loop.confirm_centre()
    host.rig = host.loop.rig
    host.run(4.6)
    assert (host.loop.state, host.loop.episode) == (RigState.RUNNING, 2)


def test_a_run_that_the_host_ends_is_parked_and_may_start_by_itself_again(host):
    host.run(1)
    host.loop.finish("asked to")
    host.run(5)
    assert (host.loop.exit_status, host.setup.bench.steps) == (0, 0)
    host.setup.centre_by_hand()
    host.setup.electronics.event = Event.POWER_CUT
    host.setup.wait(lambda: host.setup.bench.enabled, 4)


def test_a_stop_that_the_board_misses_is_sent_again(host):
    port = host.setup.port
    write, port.write = port.write, lambda data: None
    host.loop.stop("asked to")
    port.write = write
    assert host.setup.bench.enabled
    host.run(0.1)
    assert not host.setup.bench.enabled


def test_a_host_joins_a_run_takes_over_and_is_then_under_the_watchdog(
    make_setup, program, student_folder
):
    setup = make_setup(program=program)
    setup.port.sleep(6.2)
    host = Host(setup, program, student_folder)  # As if opening the port did not reset the board.
    ticks, _ = host.run(0.5)
    host.rig.host_drives = True
    ticks += host.run(1.5)[0]
    assert host.rig.tick.phase == Phase.HELD and len(ticks) > 95
    assert all(is_upright(tick.sample.theta) for tick in ticks)
    assert setup.wait(lambda: not setup.bench.enabled, 0.2) > 0.1
    host.run(0.1)
    assert host.loop.state is RigState.FAULT and not host.rig.host_drives


@pytest.mark.parametrize(
    ("attribute", "value", "fault"),
    [("bus", Bus.UNPLUGGED, "encoder lost"), ("event", Event.RESET, "no answer")],
)
def test_a_fault_is_named_and_no_restart_overrides_it(host, attribute, value, fault):
    chip = host.setup.electronics
    setattr(chip, attribute, value)
    host.run(0.7)
    assert fault in host.loop.reason and not host.setup.bench.enabled
    chip.bus, host.setup.bench.state[3] = Bus.CONNECTED, 0
    host.loop.restart()
    host.run(0.1)
    assert host.loop.state is RigState.FAULT and host.loop.activity == "needs centring"


def test_a_board_that_still_counts_from_its_old_centre_is_refused(host, program, student_folder):
    host.run(0.2)
    host.loop.close()
    host.setup.centre_by_hand()
    with pytest.raises(RigFault, match="reset button"):
        Host(host.setup, program, student_folder)
