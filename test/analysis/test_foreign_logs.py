"""One run, in the shapes in which other people save theirs."""

import math
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

from furuta_ros import api
from furuta_ros.analysis.verdict import Code, NextSteps, judge
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.population import POPULATIONS

pytestmark = pytest.mark.filterwarnings("ignore::furuta_ros.errors.UserNotice")
SHARED = Path(__file__).resolve().parents[3] / "shared"
NAMES = ("time_ms", "arm_deg", "pendulum_deg", "action")
STEPS = NextSteps("furuta doctor", "furuta train")


def play(rigs, act=lambda sample, step, action: action, seed=0):
    """8 s on each rig, as rows of `NAMES`. `act` may replace the adaptive policy's actions."""
    policy = api.load_policy("adaptive")
    batch = TwinBatch(policy.contract, rigs[0], len(rigs), np.random.default_rng(seed))
    for row, rig in enumerate(rigs):
        batch.twin.change_rig(row, rig)
    batch.reset(np.ones(len(rigs), dtype=bool))
    rows = []
    for step in range(400):
        sample = batch.sample
        action = act(sample, step, policy(batch.observation)[:, 0])
        rows.append((np.full(len(rigs), 20.0 * step), *np.degrees(sample[1:3]), action))
        batch.step(action)
    return np.transpose(rows, (2, 0, 1))


@pytest.fixture(scope="module")
def run():
    return play([RigParams.parse({})])[0]


@pytest.fixture
def read(tmp_path):
    def load(text, **layout):
        (tmp_path / "log.txt").write_text(text, newline="")
        return api.load_recording(tmp_path / "log.txt", **layout)

    return load


def table(rows, between=",", names=NAMES):
    lines = [names, *([f"{value:.3f}".replace("nan", "") for value in row] for row in rows)]
    return "".join(between.join(line) + "\n" for line in lines)


def with_clock(rows):
    return "".join(f"14:02:10.250 -> {line}" for line in table(rows).splitlines(True))


def with_labels(rows):
    pairs = (
        [f"{name}:{value:.3f}" for name, value in zip(NAMES, row, strict=True)] for row in rows
    )
    return "Motor ready\n" + "".join(", ".join(each) + "\n" for each in pairs)


def by_message(rows, extra=0):
    """As PlotJuggler exports it. The commands may go on after the states have ended."""
    lines = ["__time,/joint_states/arm/position,/joint_states/pendulum/position,action"]
    for time_ms, arm, pendulum, action in rows:
        lines += [f"{time_ms / 1e3},{math.radians(arm)},{math.radians(pendulum)},"]
        lines += [f"{time_ms / 1e3 + 0.002},,,{action}"]
    return "\n".join(lines + [f"{8 + 0.02 * n},,,0.5" for n in range(extra)]) + "\n"


def wrapped(rows, span, unit):
    rows = rows * (1000 if unit == "us" else 1, 1, 1, 1)
    rows[:, 0] = (rows[:, 0] - rows[200, 0] + 7) % span
    return table(rows, names=(f"time_{unit}", *NAMES[1:]))


SHAPES = {
    "the monitor's clock": with_clock,
    "spaces": lambda rows: table(rows, "  "),
    "labels": with_labels,
    "a row for each message": by_message,
    "commands that run on": lambda rows: by_message(rows, 600),
    "micros() wraps": lambda rows: wrapped(rows, 2**32, "us"),
    "16 bits of millis() wrap": lambda rows: wrapped(rows, 2**16, "ms"),
    "cut within a row": lambda rows: table(rows) + "8000,1.5,1",
    "zero at upright": lambda rows: table(rows - (0, 0, 180, 0)),
    "the other sign": lambda rows: table(rows * (1, 1, -1, 1)),
    "turns before the log": lambda rows: table(np.add(rows, (0, 720, 0, 0))),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_clean_scores_and_keeps_the_commands(run, read, shape, ending):
    clean, found = read(table(run)), read(SHAPES[shape](run).replace("\n", ending))
    assert found.scores() == pytest.approx(clean.scores(), abs=1e-3)
    assert found.scores().success_rate == 1 and judge(found).code is Code.BALANCED
    np.testing.assert_allclose(found.episodes[0].actions, run[:, 3], atol=1e-3)


def test_a_capture_that_ends_inside_a_number_is_no_fall(run, read):
    text = table(run[:, :3], names=NAMES[:3]).rstrip()
    assert read(text[: text.rindex(",") + 3]).scores()[:2] == read(text).scores()[:2]
    assert read(text[: text.rindex(",") + 3]).scores().falls == 0


@pytest.mark.parametrize("offset_deg", [-60, -20, 20, 45, 180])
@pytest.mark.parametrize("first_row", [0, 150])
def test_the_zero_is_found_in_a_swing_up_and_in_mere_balancing(run, read, offset_deg, first_row):
    with pytest.warns(UserNotice, match="its zero is at"):
        found = read(table(np.add(run[first_row:], (0, 0, offset_deg, 0))))
    assert found.scores().success_rate == 1


def test_a_log_that_does_not_show_its_zero_asks_for_it(run, read):
    still = table(run * (1, 0, 0, 0))
    with pytest.raises(UserError, match="--pendulum-zero"):
        read(still)
    for zero, rate in (("upright", 1), ("hanging", 0)):
        assert read(still, pendulum_zero=zero).scores().success_rate == rate
    with pytest.raises(UserError, match=r"hangs 1... from where --pendulum-zero upright"):
        read(table(run), pendulum_zero="upright")


def test_our_limits_and_our_advice_are_not_for_another_s_rig(run, read):
    assert judge(read(table(np.add(run, (0, 150, 0, 0)))), STEPS).code is Code.BALANCED
    failed = play([RigParams.parse({})], lambda sample, step, _: [0.1 * math.cos(step / 4)])[0]
    verdict = judge(read(table(failed)), STEPS)
    assert verdict.code is Code.NEVER_SWUNG_UP and not verdict.next_command
    assert "polic" not in verdict.text


def test_actions_of_unknown_meaning_are_no_accelerations(run, read):
    with pytest.warns(UserNotice, match="does not say what its actions mean"):
        found = api.identify(read(table(run * (1, 1, 1, -0.3)))).rig
    assert found.delay_s == RigParams.parse({}).delay_s


def test_a_log_s_action_mode_is_believed(run, tmp_path):
    keys = {"time_us": run[:, 0] * 1e3, "action": run[:, 3], "accel_cmd_rad_s2": run[:, 3]}
    for joint, angles in zip(("motor", "pendulum"), np.radians(run[:, 1:3].T), strict=True):
        keys |= {f"{joint}_pos_rad": angles, f"{joint}_vel_rad_s": np.gradient(angles, 0.02)}
    for mode, is_acceleration in (("accel", True), ("position_delta", False)):
        np.savez(tmp_path / f"{mode}.npz", action_mode=mode, **keys)
        episode = api.load_recording(tmp_path / f"{mode}.npz").episodes[0]
        assert np.isfinite(episode.accel_rad_s2).any() == is_acceleration


def joint_states(bags, rows, joints=((0, 1),), delay_ns=0):
    names = np.array(["arm_joint", "pendulum_joint"])
    for time_ms, *angles, _ in rows:
        for picked in map(list, joints):
            fields = {"name": names[picked].tolist(), "position": np.radians(angles)[picked]}
            fields |= {"velocity": np.zeros(0), "effort": np.zeros(0)}
            stamp_ns = 10**9 + int(time_ms * 1e6) + delay_ns * picked[-1]
            yield "joint_states", bags.message("sensor_msgs/msg/JointState", stamp_ns, **fields)


@pytest.mark.parametrize("delay_ns", [0, 300_000])
def test_a_bag_with_one_joint_in_each_message(run, read, bags, tmp_path, delay_ns):
    bag = bags.write(tmp_path / "bag", joint_states(bags, run, ((0,), (1,)), delay_ns))
    clean = read(table(run[:, :3], names=NAMES[:3]))
    assert api.load_recording(bag).scores() == pytest.approx(clean.scores(), abs=2e-3)


@pytest.mark.parametrize("every", [1, 5])
def test_two_publishers_on_one_topic_are_named(run, bags, tmp_path, every):
    zeros = joint_states(bags, run[::every] * (1, 0, 0, 0), delay_ns=7_000_000)
    both = sorted([*joint_states(bags, run), *zeros], key=lambda each: astuple(each[1].header)[0])
    with pytest.raises(UserError, match="two publishers"):
        api.load_recording(bags.write(tmp_path / "bag", both))


@pytest.mark.long
def test_the_verdict_on_100_logs_of_drawn_rigs_with_any_zero_and_sign(read):
    """Half balance, a quarter only swing, and a quarter fall. A refusal is no wrong verdict."""
    rng, rigs = np.random.default_rng(5000), POPULATIONS["wide"].draw_many(100, 5000)
    held = play(rigs[:50], seed=5000)
    swung = play(rigs[50:75], lambda s, n, _: 0.03 * math.cos(n / 3) - 0.02 * s.motor_vel)
    fell = play(rigs[75:], lambda s, n, action: action if n < 280 else -0.1 * s.motor_vel)
    cases = [(rows[rng.choice([0, 150]) :], Code.BALANCED) for rows in held]
    cases += [(rows, Code.NEVER_SWUNG_UP) for rows in swung] + [(rows, Code.FELL) for rows in fell]
    results = []
    for rows, code in cases:
        shift = (0, rng.uniform(-400, 400), rng.choice([0, 180, rng.uniform(20, 60)]), 0)
        try:
            found = judge(read(table(rows * (1, 1, rng.choice([-1, 1]), 1) + shift))).code
            results.append("right" if found is code else f"{code} as {found}")
        except UserError as error:
            results.append("asked" if "--pendulum-zero" in str(error) else str(error))
    print({each: results.count(each) for each in results})
    assert results.count("right") + results.count("asked") >= 95
    assert not any(each.endswith("as balanced") for each in results)


def shared_cases():
    logs = [path for path in sorted((SHARED / "logs").glob("*")) if path.suffix != ".md"]
    return logs or [pytest.param(None, marks=pytest.mark.skip("the logs are not beside this"))]


@pytest.mark.parametrize("path", shared_cases(), ids=lambda path: path and path.name)
def test_logs_in_the_shapes_of_public_bug_reports(path):
    columns = {"time": "t_s", "arm": "rotor_deg", "pendulum": "tilt_deg"}
    if path.name == "bag_two_publishers":
        with pytest.raises(UserError, match="two publishers"):
            api.load_recording(path)
        return
    found = api.load_recording(path, columns=columns if "off_centre" in path.name else None)
    if path.name == "position_mode.npz":
        assert max(api.identify(found).errors.values()) < math.radians(0.5)
        return
    assert judge(found).code is Code.BALANCED and found.scores().falls == 0
    if not path.name.startswith("balance_only"):
        assert found.scores().upright_fraction == pytest.approx(0.905, abs=0.003)


@pytest.mark.skipif(not (SHARED / "qube-data").is_dir(), reason="the logs are not beside this")
def test_real_qubes():
    names = ("swing-up", "tracking", "fall")
    codes = [judge(api.load_recording(SHARED / "qube-data" / f"{n}.csv")).code for n in names]
    assert codes == [Code.BALANCED, Code.BALANCED, Code.MOTOR_OFF]
