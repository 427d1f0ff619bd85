"""The learners that ours is raced against: Stable-Baselines3 (SB3), and SBX, its JAX version."""
