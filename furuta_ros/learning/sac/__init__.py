"""Soft actor-critic (SAC), the learning algorithm: its networks, update and replay buffer."""
