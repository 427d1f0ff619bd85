"""Each node's memory over ten times the length of the loop benchmark, with the page open."""

import tempfile
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.loop import DURATION_S, WEB, run_graph


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        usage = run_graph(Path(folder), 10 * DURATION_S, *WEB)
    points = (usage[60], usage[300], usage[-1])
    rows = [(name, *(f"{point[name].memory_mib:.1f}" for point in points)) for name in usage[-1]]
    print_table(("node", "MiB after 1 min", "after 5 min", "at the end"), rows)
