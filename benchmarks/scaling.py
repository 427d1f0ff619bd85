"""Time and memory of `furuta train` as the steps grow tenfold, and past the buffer's capacity."""

import os
import subprocess
import tempfile
import time

from benchmarks.harness import FURUTA, print_table
from furuta_ros.learning.sac.returns import row_width
from furuta_ros.learning.training.task import default_settings

STEPS = (43_000, 430_000)
ROW_BYTES = 4 * row_width(24)


def measure(steps: int) -> tuple[int, str, int, int]:
    with tempfile.TemporaryDirectory() as folder:
        started_s = time.monotonic()
        command = [*FURUTA, "train", "--out", f"{folder}/run", "--steps", str(steps)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            _, status, usage = os.wait4(run.pid, 0)
        if status:
            raise RuntimeError("furuta train failed")
        elapsed_s = time.monotonic() - started_s
    buffer_mib = min(steps, default_settings().replay_capacity) * ROW_BYTES / 2**20
    return steps, f"{elapsed_s:.1f}", round(usage.ru_maxrss / 1024), round(buffer_mib)


def main() -> None:
    print_table(("steps", "s", "peak MiB", "of which the buffer"), map(measure, STEPS))
