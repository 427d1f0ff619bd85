"""Tuning a policy for one rig, and the steps of `furuta tune`."""
