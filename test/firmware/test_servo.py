"""The C servo against the Python one, on the inputs of seeded runs of the twin."""

import ctypes

import numpy as np
import pytest

from furuta_ros.contract import Contract, read_rig
from furuta_ros.drivers.firmware.build import build
from furuta_ros.drivers.firmware.messages import SERVO_STEPS
from furuta_ros.model.motor_probe import MotorProbe
from furuta_ros.model.servo import ServoState
from furuta_ros.sim.population import POPULATIONS
from furuta_ros.sim.twin import Twin

RIGS = [read_rig(name) for name in ("qube-servo-2", "srv02")] + POPULATIONS["dc"].draw_many(2, 0)
STEP_RAD = 2 * np.pi / SERVO_STEPS
# For each value of the state, in one step.
TOLERANCES = ServoState(1e-5, 0.01, 1e-6, 1e-3, 0.2, 5, 1e-3, 1e-3, 1e-3, 1e-3, 1e-6, 1.6e-3, 1e-4)


@pytest.fixture(scope="module")
def library():
    library, doubles = ctypes.CDLL(build("servo.so", "gcc")), np.ctypeslib.ndpointer(np.float64)
    library.step_servo.argtypes = [doubles, doubles, doubles, ctypes.c_double, doubles]
    library.step_servo.restype = ctypes.c_double
    library.run_probe.argtypes = [doubles, ctypes.c_int]
    return library


def drive(rig, seed, wrap_step):
    """Random commands of every kind, with stops. Returns the true angles."""
    rng, contract = (
        np.random.default_rng(seed),
        Contract(domain_randomization=False, control_freq_hz=50),
    )
    twin = Twin(contract, rig, 1, rng)
    twin.reset(np.array([True]), np.zeros(4))
    motor, angles = twin.motor, []
    motor.limit_rad = 2844 * STEP_RAD  # The board's limits and goals are whole steps.
    motor.servo.step = wrap_step(motor, motor.servo.step)
    for kind in rng.permutation([0, 0, 0, 1, 1, 2, 2, 3]):
        motor.switch_on(5.0)
        value = rng.choice([-1, 1], 1) * rng.uniform(0.2, 1)
        for _ in range(18):
            if kind == 0:
                motor.accelerate(150 * value)
            elif kind == 1:
                motor.move_to(np.rint(3000 * value) * STEP_RAD)
            elif kind == 2:
                motor.apply_voltage(rig.supply_v * value)
            else:
                motor.speed_cap[:] = 0
            twin.advance()
            angles.append(twin.physics.state[0, 0])
    return np.array(angles)


def step_in_c(library, motor, measured, command):
    caps = np.array([motor.accel_cap[0], motor.speed_cap[0], motor.limit_rad])
    state, model = np.ravel(motor.servo.state), np.ravel(motor.servo.motor)
    return library.step_servo(model, caps, np.ravel(command), measured[0], state), state


@pytest.mark.parametrize("seed", range(len(RIGS)))
def test_each_step_gives_the_same_command_and_state(library, seed):
    errors = []

    def compared(motor, step):
        def both(measured, command):
            share, state = step_in_c(library, motor, measured, command)
            expected = step(measured, command)
            errors.append([share - expected[0], *(state - np.ravel(motor.servo.state))])
            return expected

        return both

    drive(RIGS[seed], seed, compared)
    shares, *states = np.abs(errors).T
    print(f"median {np.median(shares):.5f}, largest {shares.max():.5f}", np.max(states, 1))
    assert len(shares) > 2000 and np.median(shares) < 0.001 and shares.max() < 0.01
    # A value that lies just on a threshold may be rounded to its other side.
    assert (np.quantile(states, 0.999, axis=1) < TOLERANCES).all()


def test_the_arm_takes_the_same_path_under_either(library):
    def replaced(motor, _):
        def in_c(measured, command):
            share, state = step_in_c(library, motor, measured, command)
            motor.servo.state = ServoState(*state[:, None])
            return np.array([share])

        return in_c

    in_python, in_c = (drive(RIGS[1], 5, each) for each in (lambda _, step: step, replaced))
    print(f"{np.abs(in_python - in_c).max():.4f} rad apart")
    assert np.ptp(in_c) > 2 and np.abs(in_python - in_c).max() < 0.01


@pytest.mark.parametrize("gain", [-900, 130, 400])
def test_the_probes_shake_alike(library, gain):
    probe, angle, speed, angles, shares = MotorProbe(1), 0.0, 0.0, [], []
    while not probe.is_done:
        angles.append(round(angle / 0.003) * 0.003)
        shares.append(probe.step(np.array(angles[-1:]), 0.001)[0])
        speed += (gain * shares[-1] - 5 * speed) / 1000
        angle += speed / 1000
    library.run_probe(answers := np.array(angles), len(angles))
    assert len(angles) == 500 and answers == pytest.approx(shares, abs=0.002)
