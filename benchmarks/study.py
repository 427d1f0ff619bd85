"""`furuta study` beside a shell loop over `furuta train`, and its memory as the runs add up."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import FURUTA, furuta, print_table

RUNS, STEPS, SMALL_RUNS = 6, 122_880, 60


def memory_mib(pid: int) -> int:
    """What a process and its children hold."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    statuses = "".join(Path(f"/proc/{each}/status").read_text() for each in (pid, *children))
    return sum(map(int, re.findall(r"VmRSS:\s*(\d+)", statuses))) // 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, file, started_s = Path(name), Path(name, "study.yaml"), time.monotonic()
        for seed in range(RUNS):
            furuta("train", "--out", folder / str(seed), "--seed", seed, "--steps", STEPS)
        loop_s, started_s = time.monotonic() - started_s, time.monotonic()
        file.write_text(f"seeds: 0-{RUNS - 1}\nfixed: {{steps: {STEPS}}}")
        furuta("study", file, "--out", folder / "study")
        study_s = time.monotonic() - started_s
        rates = 60 * RUNS / study_s, 60 * RUNS / loop_s, loop_s / study_s
        print_table(("the study's runs a minute", "the loop's", "ratio"), [rates])

        file.write_text(f"seeds: 1-{SMALL_RUNS}\nepisodes: 4\nfixed: {{steps: 2048}}")
        command, rows = [*FURUTA, "study", str(file), "--out", str(folder / "many")], []
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as study:
            for line in study.stderr or ():
                if done := re.match(rb"\[(10|30|55)/", line):
                    rows.append((int(done[1]), memory_mib(study.pid)))
        print_table(("runs done", "MiB in all"), rows)
