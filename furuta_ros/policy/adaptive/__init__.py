"""The adaptive policy, which works out its rig while it swings the pendulum up."""
