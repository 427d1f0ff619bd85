"""What every node runs on: its process, executor, parameters and base class."""
