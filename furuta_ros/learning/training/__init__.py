"""Training a policy from nothing, in the twin."""
