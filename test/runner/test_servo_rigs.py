"""The runner's first move, guards and parking on a twin with a DC motor, taken for a real rig."""

import math

import numpy as np
import pytest

from furuta_ros.analysis.verdict import judge
from furuta_ros.contract import Fault, RigFault, RigParams, read_rig
from furuta_ros.policy.setup import resolve
from furuta_ros.recordings.recording import Recording
from furuta_ros.runner.local import LocalRun
from furuta_ros.runner.runner import Runner, RunPlan
from furuta_ros.sim.population import POPULATIONS
from furuta_ros.sim.twin_rig import TwinRig

QUBE = read_rig("qube-servo-2")
KEYS = {"episode_length_s": 6, "domain_randomization": False}


class UnknownRig(TwinRig):
    """It starts at rest, and its servo knows nothing until the first move."""

    is_real, has_started = True, False

    def begin_reset(self):
        self.disengage()
        if not self.has_started:
            self.has_started = True
            self.place(np.zeros(4))
            for column in self.twin.motor.servo.motor:
                column[:] = 0

    def block(self):
        self.twin.physics.vary(0, self.twin.variations[0]._replace(arm_dry_friction_nm=5.0))


def start(rig=QUBE, policy="adaptive", config=None, **keys):
    """A run whose rig file gives only the supply."""
    setup = resolve(policy, config, rig, keys=KEYS | keys)
    twin = UnknownRig(setup.contract, rig, np.random.default_rng(0))
    told = RigParams(motor="dc", supply_v=rig.supply_v)
    runner = Runner(twin, setup.contract, told, RunPlan(episodes=1))
    return LocalRun(runner, Recording.of_setup(setup)), setup.policy, twin


def finish_episode(run, policy):
    run.await_episode()
    while not run.step(policy).ended:
        pass
    return run.tracker.stats.held and not run.runner.fault


def test_told_only_the_supply_it_measures_balances_and_parks():
    run, policy, twin = start()
    run.await_episode()
    assert 1 < run.motor_on_s <= 2
    assert finish_episode(run, policy)
    run.complete_manoeuvre()
    assert abs(twin.state[0]) < 0.02 and not run.runner.engaged
    assert judge(run.history.recording()).code == "balanced"


@pytest.mark.long
def test_no_sound_rig_of_the_population_is_refused_or_stopped():
    outcomes = []
    for rig in POPULATIONS["dc"].draw_many(30, 0):
        run, policy, _ = start(rig.replace(servo_hz=500), episode_length_s=12)
        outcomes.append(finish_episode(run, policy))
        assert not run.runner.fault
    print(f"held {sum(outcomes)} of {len(outcomes)}")
    assert sum(outcomes) >= 29


@pytest.mark.parametrize("after_ticks", [10, 33, 150], ids=["swinging", "reversing", "balancing"])
def test_a_blocked_arm_is_named_within_300_ms(after_ticks):
    run, policy, twin = start()
    run.await_episode()
    for _ in range(after_ticks):
        run.step(policy)
    twin.block()
    ticks = 0
    while run.runner.engaged:
        ticks += bool(run.step(policy))
    print(ticks)
    assert ticks * 0.02 <= 0.3 + 1e-9 and run.runner.fault.fault is Fault.ARM_BLOCKED
    assert "steps" not in str(run.runner.fault)


def test_a_motor_that_does_not_turn_is_named_within_300_ms():
    run, _, twin = start()
    run.await_rest()
    twin.block()
    with pytest.raises(RigFault, match="does not move, even at full power"):
        run.await_episode()
    assert run.motor_on_s <= 0.3 and not run.runner.engaged


def test_too_many_counts_are_refused_by_their_own_key():
    run, _, twin = start()
    sample = twin.sample

    def seen():  # The rig file says four times the counts that the encoder has.
        now = sample()
        return now._replace(motor_pos=now.motor_pos / 4, motor_vel=now.motor_vel / 4)

    move_to, twin.sample = twin.move_to, seen
    twin.move_to = lambda angle: move_to(4 * angle)
    with pytest.raises(RigFault, match="arm_counts_per_rev") as caught:
        run.await_episode()
    assert "steps" not in str(caught.value) and abs(twin.state[0]) < math.radians(45)
