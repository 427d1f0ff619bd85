"""The adaptive policy on a model that shares no code with the twin, nor with the contract.

It integrates the textbook equation of motion at 1 kHz, and builds its own observations.
"""

import numpy as np
import pytest

from furuta_ros.policy import load

RANGES = {
    "home-built": ((0.035, 0.090), (0.055, 0.090), (2, 25)),
    "wide": ((0.030, 0.160), (0.050, 0.150), (2, 35)),
}
STEP, COUNT, LIMIT = 2 * np.pi / 1600, 2 * np.pi / 4096, np.radians(125)


def run(policy, name, count, skips=False, seed=0, swaps=False):
    """Which rigs were held, and how far each arm was from the centre in the last 4 s.

    On a missed tick the action stays in force. With `skips`, the policy is not even asked: the
    tick is twice as long, as when the host's timer is late. With `swaps`, each pendulum is swapped
    for another after 5 s, and the share of its frequency that is estimated 5 s later is given too.
    """
    rng, (com_m, arm_m, delay_ms) = np.random.default_rng(seed), RANGES[name]

    def draw(low, high):
        return rng.uniform(low, high, count)

    def draw_length():
        return np.exp(draw(*np.log(com_m))) * (1 + draw(0.3, 0.6) ** 2)

    length, radius, damping = draw_length(), draw(*arm_m), draw(0.1, 0.6)
    gravity, coupling, end_ms = 9.81 / length, radius / length, 14_000 if swaps else 12_000
    delay, missed, shaking = draw(*delay_ms).round().astype(int), draw(0, 0.05), draw(0, 0.003)
    tilt, downhill = np.radians(draw(0, 3)), draw(0, 2 * np.pi)
    bend, phase = np.radians(draw(0, 1.5)), draw(0, 2 * np.pi)
    arm, theta = draw(-1.5, 1.5), np.pi + draw(-0.05, 0.05)
    arm_speed, speed, applied = np.zeros((3, count))

    def read():
        error = bend * (np.sin(theta + phase) - np.sin(np.pi + phase))
        seen = theta + error + shaking * rng.standard_normal(count)
        return np.array([np.rint(arm / STEP) * STEP, np.rint(seen / COUNT) * COUNT])

    commands, frames, upright, offsets = np.zeros((end_ms + 1, count)), [], [], []
    now = before = read()
    policy.reset()
    for start_ms in range(0, end_ms, 20):
        if swaps and start_ms == 5000:
            length, damping = draw_length(), draw(0.1, 0.6)
            gravity, coupling = 9.81 / length, radius / length
        if swaps and start_ms == 10_000:
            found = [policy.controller.findings(row).swing_freq_rad_s for row in range(count)]
        if not (skips and frames and rng.random() < 0.025):
            angles = now[0], np.sin(now[1]), np.cos(now[1])
            frame = np.column_stack((*angles, *((now - before) / 0.008), applied))
            frames = [*frames[1:], frame] if frames else [frame] * 4
            action = policy(np.hstack(frames))[:, 0]
            applied = np.where(rng.random(count) < missed * (not skips), applied, action)
        for ms in range(start_ms, start_ms + 20):
            commands[ms] = 150 * applied
            wanted = arm_speed + 0.001 * commands[np.maximum(ms - delay, -1), range(count)]
            room = np.sqrt(2 * 150 * np.maximum([LIMIT + arm, LIMIT - arm], 0)).clip(0, 5)
            change = wanted.clip(-room[0], room[1]) - arm_speed
            sin, cos = np.sin(theta), np.cos(theta)
            pull = gravity * (np.cos(tilt) * sin + np.sin(tilt) * np.sin(arm - downhill) * cos)
            speed = speed + coupling * cos * change
            speed += 0.001 * (pull + arm_speed**2 * sin * cos - damping * speed)
            arm_speed = arm_speed + change
            arm, theta = arm + 0.001 * arm_speed, theta + 0.001 * speed
            if ms % 20 == 11:
                before = read()
        now = read()
        upright.append(np.cos(theta) > np.cos(np.radians(15)))
        offsets.append(np.abs(arm))
    held, offsets = np.mean(upright[-200:], axis=0) >= 0.95, np.mean(offsets[-200:], axis=0)
    return (held, offsets, found / np.sqrt(gravity)) if swaps else (held, offsets)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "skips", "least"),
    [("home-built", False, 0.99), ("wide", False, 0.96), ("wide", True, 0.96)],
)
def test_the_adaptive_policy_holds_500_rigs(name, skips, least):
    held, offsets = run(load("adaptive"), name, 500, skips)
    print(f"{name}: held {held.mean():.3f}, arm {offsets.mean():.3f} rad from the centre")
    assert held.mean() >= least and offsets.mean() <= 0.12


def test_the_model_is_no_easier_than_it_should_be():
    held = run(load("robust"), "wide", 100)[0].mean()
    print(f"robust holds {held:.2f}")
    assert 0 < held < 0.25


@pytest.mark.parametrize(
    ("count", "least"), [(60, 0.9), pytest.param(500, 0.95, marks=pytest.mark.long)]
)
def test_a_pendulum_that_is_swapped_is_held_and_known_5_s_later(count, least):
    held, _, shares = run(load("adaptive"), "wide", count, swaps=True)
    is_known = np.abs(shares - 1) < 0.1
    print(
        f"held {held.mean():.3f}, and with the frequency within 10% {np.mean(held & is_known):.3f}"
    )
    assert np.mean(held & is_known) >= least
