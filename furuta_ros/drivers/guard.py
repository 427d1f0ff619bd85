"""A process that stops the motor of a board with no watchdog, if its driver dies or freezes.

Each of the two watches the other. The guard is in a session of its own, out of reach of whatever
is done to the driver's process group.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from furuta_ros.contract import Fault, RigFault
from furuta_ros.errors import UserError
from furuta_ros.processes import SPAWN, starting_helpers

LONGEST_PATIENCE_S = 0.15
_ANSWER_S, _START_S = 0.11, 60.0

Stop = Callable[[Any, float], None]
"""Stops the motor through a device, so many seconds after it was reported. It must be picklable."""


class Guard:
    """The driver's side. While the motor is on, `report` and `check` at least once a tick."""

    def __init__(self, open_device: Callable[[], Any], stop: Stop, forks: bool = False) -> None:
        """It returns once the guard is ready, and has imported what `stop` needs.

        A guard that `forks` is a copy of this process, and shares all that is open here.
        """
        context: Any = multiprocessing.get_context("fork") if forks else SPAWN
        self._connection, theirs = SPAWN.Pipe()
        arguments = theirs, open_device, self._connection if forks else None
        self._process = context.Process(target=_guard, args=arguments, daemon=True)
        self._unanswered_s: deque[float] = deque()
        self._outdated = 0  # Answers that are about a motor which has since gone off.
        with theirs, starting_helpers():
            self._process.start()
        self.report(stop, None)
        self._connection.poll(_START_S)
        self.check()

    def report(self, stop: Stop, patience_s: float | None) -> None:
        """Have `stop` called unless another report comes within `patience_s`. None: never."""
        self._unanswered_s.append(time.perf_counter())
        if patience_s is None:
            self._outdated = len(self._unanswered_s)
        with contextlib.suppress(OSError):  # Then `check` says so.
            self._connection.send((stop, patience_s))

    def check(self) -> None:
        """Raise `RigFault` if the guard has stopped the motor, or no longer could."""
        now_s, has_stopped = time.perf_counter(), False
        try:
            while self._connection.poll():
                has_stopped |= self._connection.recv() and not self._outdated
                self._outdated = max(self._outdated - 1, 0)
                self._unanswered_s.popleft()
        except (EOFError, OSError):
            raise RigFault(Fault.GUARD_LOST) from None
        if has_stopped:
            raise RigFault(Fault.COMMAND_TIMEOUT, "the driver was held up, so its guard took over")
        if self._unanswered_s and now_s > self._unanswered_s[0] + _ANSWER_S:
            raise RigFault(Fault.GUARD_LOST)

    def close(self) -> None:
        """The motor must be off."""
        self._process.kill()
        self._process.join()
        self._connection.close()


def _guard(connection: Any, open_device: Callable[[], Any], inherited: Any) -> None:
    device, stop, patience_s, has_stopped = None, None, None, False
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if inherited:  # Or the driver's end of the pipe would outlive the driver.
        inherited.close()
    if sys.platform != "win32":  # There a port opens only once the driver has let go of it.
        os.setsid()
        device = open_device()

    def stop_the_motor() -> None:
        if stop and patience_s is not None:
            with contextlib.suppress(RigFault, UserError):
                stop(device or open_device(), time.perf_counter() - heard_s)

    try:
        while True:
            if connection.poll(patience_s):
                (stop, patience_s), heard_s = connection.recv(), time.perf_counter()
                connection.send(has_stopped)
                has_stopped = False
            else:
                stop_the_motor()
                patience_s, has_stopped = None, True
    except (EOFError, OSError, SystemExit):
        stop_the_motor()
