"""Hostile commands to the LowLevelServer stand-in, over a link that is slow and drops bytes."""

import math
import random
import warnings

import pytest

from furuta_ros.contract import Contract, RigParams
from furuta_ros.drivers.detect import detect_board
from furuta_ros.emulator.flaws import Adapter, Flaws


class Wire:
    """The bench without a pendulum, for speed. It drops one byte when told to."""

    def __init__(self, setup, latency_timer_ms, rng):
        self.furthest_steps = self.dropped = 0
        self.drop_at_ms, self.drops_reply = math.inf, False
        self._bench, self._board, self._rng = setup.bench, setup.electronics, rng
        self._adapter = Adapter(Flaws(latency_timer_ms=latency_timer_ms), None)
        setup.bench.step = self.step

    def step(self, data):
        self._bench.time_ms += 1
        time_ms = self._bench.time_ms
        output = self._board.run(1, self._carry(data, False), time_ms // 7 % 4096)
        self.furthest_steps = max(self.furthest_steps, abs(output.ticks[0][0]))
        return self._adapter.to_host(self._carry(output.data, True), time_ms)

    def _carry(self, data, is_reply):
        if not data or self._bench.time_ms < self.drop_at_ms or is_reply != self.drops_reply:
            return data
        self.drop_at_ms, self.dropped, index = (
            math.inf,
            self.dropped + 1,
            self._rng.randrange(len(data)),
        )
        return data[:index] + data[index + 1 :]


def furthest_deg(setup, rate_hz, latency_timer_ms, sequences, drops=True):
    rng = random.Random(rate_hz + latency_timer_ms)
    wire = Wire(setup, latency_timer_ms, rng)
    setup.contract = Contract(control_freq_hz=rate_hz)
    with warnings.catch_warnings(action="ignore"):
        board = detect_board(setup.port, setup.contract, RigParams())
    board.engage()
    for _ in range(sequences):
        push = rng.choice([-1e9, 1e9])
        commands = [
            (
                rng.choice([board.accelerate] * 2 + [board.move_to]),
                value,
                rng.choice([0.03, 0.1, 0.4]),
            )
            for value in rng.choices([push, push, push, -push, 0, rng.uniform(-150, 150)], k=4)
        ]
        if drops:
            wire.drop_at_ms = setup.bench.time_ms + 1000 * rng.uniform(
                0, sum(c[2] for c in commands)
            )
            wire.drops_reply = rng.random() < 0.3
        for send, value, seconds in commands:
            end_s = setup.port.now() + seconds
            while setup.port.now() < end_s:
                setup.await_tick()
                board.read()
                send(value)
    assert wire.dropped >= 0.9 * sequences * drops
    return 360 * wire.furthest_steps / setup.electronics.steps_per_rev


@pytest.mark.parametrize(
    "rate_hz", [50, *(pytest.param(hz, marks=pytest.mark.long) for hz in (20, 35, 100, 200))]
)
@pytest.mark.parametrize(
    ("version", "timer_ms"), [("may", 0), ("fork", 0), ("late", 0), ("may", 16)]
)
def test_1000_hostile_sequences_stay_within_130_degrees(make_setup, version, timer_ms, rate_hz):
    reached = furthest_deg(make_setup(version), rate_hz, timer_ms, sequences=50)
    print(f"furthest {reached:.1f} deg")
    assert 123 < reached <= 130
