"""Readers of recorded runs. Each kind of file gives one `Recording`."""
