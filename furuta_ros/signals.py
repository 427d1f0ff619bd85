"""What signals, such as Ctrl-C, mean to our commands."""

import contextlib
import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType


@contextlib.contextmanager
def handling(
    *numbers: int, by: Callable[[int, FrameType | None], object] | signal.Handlers
) -> Iterator[None]:
    """Handle these signals with `by` inside the block, and as before once it has ended."""
    before = {number: signal.signal(number, by) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def stop_signals() -> list[int]:
    """The signals that ask a command to end: Ctrl-C, `kill`, and the closing of its terminal.

    Windows lacks the last. `nohup` has a command ignore it, and then it stays ignored.
    """
    hang_up = getattr(signal, "SIGHUP", None)
    is_heeded = hang_up and signal.getsignal(hang_up) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([hang_up] if hang_up and is_heeded else [])]


# After a Ctrl-C the driver parks the arm. After this signal it does not. Windows has no graph.
END_AT_ONCE = getattr(signal, "SIGUSR1", signal.SIGTERM)
_PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    """Even if the launcher is killed outright, no node goes on driving the motor."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


@contextlib.contextmanager
def parking_on_ctrl_c() -> Iterator[threading.Event]:
    """A first Ctrl-C sets the event. A second, or any other signal to stop, interrupts at once."""
    asked = threading.Event()

    def on_signal(number: int, _: object) -> None:
        if asked.is_set() or number != signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    suspension = [signal.SIGTSTP] if sys.platform != "win32" else []  # Ctrl-Z.
    with handling(*stop_signals(), *suspension, by=on_signal):
        yield asked
