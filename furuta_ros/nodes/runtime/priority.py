"""Keeping the nodes that are not in the control loop out of its way."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def give_way(only_when_idle: bool) -> None:
    """Let no thread of this process interrupt another process's, and lower the calling one.

    DDS's threads keep their share of the machine, so that no message is lost.
    """
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))
    # On Linux both of these concern the calling thread alone.
    os.nice(19 if only_when_idle else 5)
    if only_when_idle:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


class Batches:
    """Taking messages in batches, which costs less than waking for each."""

    def __init__(self, period_s: float) -> None:
        self._period_s, self._empty_spins = period_s, 0

    def counting(self, callback: Callable[[Any], None]) -> Callable[[Any], None]:
        """A subscription's callback that also calls `note_message`."""

        def counted(message: Any) -> None:
            self.note_message()
            callback(message)

        return counted

    def note_message(self) -> None:
        self._empty_spins = 0

    def rest(self) -> bool:
        """Call it once a spin. If no message is waiting it sleeps, and returns True."""
        # rclpy ends each sweep of the topics with an empty spin, so only a second one counts.
        self._empty_spins += 1
        if is_idle := self._empty_spins > 2:
            time.sleep(self._period_s)
        return is_idle
