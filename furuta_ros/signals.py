"""Giving a signal, such as Ctrl-C, another meaning for a while."""

import contextlib
import signal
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
