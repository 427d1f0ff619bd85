"""The reader of Stable-Baselines3's checkpoints."""
