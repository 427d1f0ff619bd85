"""Run any policy in the Gymnasium environment: `python examples/gymnasium_loop.py [POLICY]`."""

import sys

import gymnasium

from furuta_ros.contract import RigParams
from furuta_ros.policy import choose_policy
from furuta_ros.policy.choice import config_keys

name = sys.argv[1] if len(sys.argv) > 1 else "classical"
policy = choose_policy(name, RigParams(), config_keys(name))

with gymnasium.make("furuta_ros.envs:Furuta-v0", **policy.contract.model_dump()) as env:
    for episode in range(3):
        observation, _ = env.reset(seed=episode)
        policy.reset()
        rewards, ended = [], False
        while not ended:
            action = policy(observation[None])[0]  # A policy takes a batch, here of one rig.
            observation, reward, terminated, truncated, _ = env.step(action)
            rewards.append(reward)
            ended = terminated or truncated
        print(f"Episode {episode}: mean reward {sum(rewards) / len(rewards):.1f}, of at most 20")
