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


# After those signals the driver parks the arm. After this one it does not. Windows has no graph.
END_AT_ONCE = getattr(signal, "SIGUSR1", signal.SIGTERM)
_PR_SET_PDEATHSIG = 1


class StopAtOnce(KeyboardInterrupt):
    """A second Ctrl-C, or a Ctrl-Z: the motor goes off without parking."""


def die_with_parent(number: int = signal.SIGTERM) -> None:
    """Get this signal if the launcher dies, so that no node goes on driving the motor."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


@contextlib.contextmanager
def noting_signals(is_parking: Callable[[], bool]) -> Iterator[threading.Event]:
    """A signal to stop sets the event. A Ctrl-C after that or while parking raises `StopAtOnce`."""
    asked = threading.Event()
    suspension = [signal.SIGTSTP] if sys.platform != "win32" else []

    def on_signal(number: int, _: object) -> None:
        if number in suspension or (number == signal.SIGINT and (asked.is_set() or is_parking())):
            raise StopAtOnce
        asked.set()

    with handling(*stop_signals(), *suspension, by=on_signal):
        yield asked


@contextlib.contextmanager
def exiting_on_signals() -> Iterator[threading.Event]:
    """For a user's script: a signal to stop sets the event, and raises an exception.

    Ctrl-C raises `KeyboardInterrupt` as usual, and the others `SystemExit` instead of killing the
    script outright. Signals that the script handles itself are left alone.
    """
    asked = threading.Event()

    def on_signal(number: int, _: object) -> None:
        is_repeat = asked.is_set()  # A terminal that is closed often sends two.
        asked.set()
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        if not is_repeat:
            sys.exit(128 + number)

    usual = signal.SIG_DFL, signal.default_int_handler
    numbers = [number for number in stop_signals() if signal.getsignal(number) in usual]
    stack = contextlib.ExitStack()
    with contextlib.suppress(ValueError):  # Only the main thread may set a handler.
        stack.enter_context(handling(*numbers, by=on_signal))
    try:
        yield asked
    finally:
        with contextlib.suppress(ValueError):
            stack.close()
