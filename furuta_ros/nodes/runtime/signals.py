"""What the signals that a node's process receives ask of it."""

import signal
import time
from types import FrameType

from furuta_ros.graph.orphans import END_AT_ONCE

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, END_AT_ONCE)
_ECHO_S = 0.1  # `ros2 launch` passes a Ctrl-C on to nodes that have just had it from the terminal.


class Signals:
    """Notes them down for the node's loop, so that none interrupts a callback."""

    def __init__(self) -> None:
        self.must_end = False
        self.is_interrupted = False
        """A first Ctrl-C has come, and has not been acted on."""
        self.is_paused = False
        """Likewise for Ctrl-Z. A node that it froze could not stop its motor."""
        self.exit_status = 0
        self._interrupted_s: float | None = None
        for number in (*ENDING, signal.SIGTSTP):
            signal.signal(number, self._note)
        # The launch held them until now.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [*ENDING, signal.SIGTSTP])

    def _note(self, number: int, _: FrameType | None) -> None:
        if number == signal.SIGTSTP:
            self.is_paused = True
        elif number != signal.SIGINT:
            self.must_end = True
            self.exit_status = 0 if number == END_AT_ONCE else 128 + number
        elif self._interrupted_s is None:
            self.is_interrupted, self._interrupted_s = True, time.monotonic()
        elif time.monotonic() > self._interrupted_s + _ECHO_S:
            self.must_end = True
