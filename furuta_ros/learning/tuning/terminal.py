"""The person at a terminal, who sees the progress, agrees to the motor, and may press Ctrl-C."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

import click
from rich import progress as rich
from rich.console import Console

from furuta_ros.errors import UserError
from furuta_ros.learning.tuning.guide import Companion
from furuta_ros.signals import handling, stop_signals

_QUESTION = (
    "The motor is about to move, gently at first and then fast. Is the arm at its centre, with "
    "nothing in its way?"
)


class AtTerminal(Companion):
    """All that it shows goes to standard error."""

    def __init__(self, has_agreed: bool) -> None:
        self._has_agreed = has_agreed

    def tell(self, words: str) -> None:
        click.echo(words, err=True)

    def follow(self, shares: Iterator[float]) -> None:
        console = Console(stderr=True)
        columns = rich.BarColumn(), rich.TimeElapsedColumn()
        with rich.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=1.001)  # At its total the clock would stop.
            for share in shares:
                bar.update(task, completed=share)

    @contextlib.contextmanager
    def watching_the_motor(self) -> Iterator[threading.Event]:
        """A first Ctrl-C parks the arm. A second, or any other signal to end, stops at once."""
        self._ask()
        stop = threading.Event()

        def on_signal(number: int, _: object) -> None:
            if stop.is_set() or number != signal.SIGINT:
                raise KeyboardInterrupt
            stop.set()

        suspension = [signal.SIGTSTP] if sys.platform != "win32" else []  # Ctrl-Z.
        with handling(*stop_signals(), *suspension, by=on_signal):
            yield stop
        if stop.is_set():
            raise KeyboardInterrupt

    def _ask(self) -> None:
        if self._has_agreed:
            return
        click.echo(f"{_QUESTION} [y/N] ", err=True, nl=False)
        self._has_agreed = sys.stdin.readline().strip().lower() in ("y", "yes")
        if not self._has_agreed:
            raise UserError("the motor was not moved. Answer y, or give --yes, once all is clear")
