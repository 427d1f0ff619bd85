"""Keeping the nodes that are not in the control loop out of its way."""

import contextlib
import os
from pathlib import Path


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
