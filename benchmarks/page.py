"""What the page with two viewers adds to the loop's latency. Runs with and without take turns."""

import statistics

from benchmarks.harness import print_table
from benchmarks.loop import WEB, run_recorded

PAIRS, DURATION_S = 9, 10


def latency_ms(*words: str) -> float:
    ticks, _ = run_recorded(DURATION_S, *words)
    return 1e3 * statistics.median(tick.latency_s for tick in ticks if tick.answered)


def main() -> None:
    pairs = [(latency_ms(), latency_ms(*WEB)) for _ in range(PAIRS)]
    rows = [(without, shown, shown / without) for without, shown in pairs]
    print_table(("median latency (ms)", "with the page", "ratio"), rows)
    print(f"\nThe median ratio is {statistics.median(row[2] for row in rows):.3f}.")
