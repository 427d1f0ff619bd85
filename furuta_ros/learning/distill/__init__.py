"""Distillation: teaching a network that fits the board to copy a trained policy."""
