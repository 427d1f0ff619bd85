"""Many runs of training with one command: their design, running them, and their results."""
