"""Ending nodes: none outlives what started it."""

import ctypes
import signal

# After a Ctrl-C the driver parks the arm. After this signal it does not. Windows has no graph.
END_AT_ONCE = getattr(signal, "SIGUSR1", signal.SIGTERM)
_PR_SET_PDEATHSIG = 1


def end_with_parent() -> None:
    """Even if the launcher is killed outright, no node goes on driving the motor."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
