# %% [markdown]
# # A tour of `furuta_ros.api`
# Run it as `python examples/api_tour.py FOLDER [STEPS]`, or cell by cell in an editor.

# %%
import sys
from pathlib import Path

import gymnasium

from furuta_ros import api

is_script = sys.argv[0].endswith("api_tour.py") and len(sys.argv) > 1
folder = Path(sys.argv[1] if is_script else "runs/tour")
steps = int(sys.argv[2]) if is_script and sys.argv[2:] else None  # None: until it is reliable.

# %% Train a policy. Any key of the contract or of the recipe is an argument.
training = api.train(folder / "policy", steps=steps, hidden=(64, 64), reward_motor_pos_weight=0.6)
print(f"Trained for {training.steps} steps in {training.elapsed_s:.0f} s")

# %% Score it on episodes that it has never seen.
result = api.evaluate(training.folder, episodes=32)
print("Success rate:", result.intervals["success_rate"])
print("Worst return:", min(episode.total_reward for episode in result.episodes))

# %% Run the bundled policy on a rig with a longer pendulum, and log that as a CSV file.
policy = api.load_policy("adaptive")
(folder / "long.yaml").write_text("pendulum_com_m: 0.07")
env = gymnasium.make(
    "furuta_ros.envs:Furuta-v0", policy=policy, rig=folder / "long.yaml", domain_randomization=False
)
observation, info = env.reset(seed=0)
lines = ["time_s,arm_rad,pendulum_rad,action"]
for _ in range(300):
    action = policy(observation[None])[0]
    lines.append(f"{info['time_s']},{info['state'][0]},{info['state'][1]},{action[0]}")
    observation, *_, info = env.step(action)
(folder / "log.csv").write_text("\n".join(lines))

# %% Read the log, and find the rig that made it.
recording = api.load_recording(folder / "log.csv")
found = api.identify(recording, policy="adaptive")
print(f"The pendulum's centre of mass is {1000 * found.rig.pendulum_com_m:.0f} mm from its pivot")
found.save(folder / "found.yaml")

# %% Set two policies and the log side by side, on that rig.
entries = {"mine": training.folder, "adaptive": policy, "the log": recording}
for title, figures in api.compare(entries, rig=found.rig, episodes=16).items():
    print(f"{title}: upright {figures['upright_fraction']}")
