"""The control loop at 100 Hz with the learner busy, against a bare ring of as many hops."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import ENVIRONMENT, FURUTA, print_table

RATE_HZ, DURATION_S, NODES = 100, 60, 3
WEB = ("web:=true", "web_port:=0")


class Usage(NamedTuple):
    time_s: float
    cpu_s: float
    memory_mib: float


def usage_of_nodes(launch: int) -> dict[str, Usage]:
    usage = {}
    for child in Path(f"/proc/{launch}/task/{launch}/children").read_text().split():
        words = Path(f"/proc/{child}/cmdline").read_text().split("\0")
        fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
        cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        # Its own data only: the kernel drops the pages of libraries whenever it likes.
        sizes = re.findall(
            r"(?:RssAnon|VmSwap):\s*(\d+)", Path(f"/proc/{child}/status").read_text()
        )
        memory_mib = sum(map(int, sizes)) / 1024
        usage[words[words.index("--ros-args") - 1]] = Usage(time.monotonic(), cpu_s, memory_mib)
    return usage


def run_graph(folder: Path, duration_s: int, *more: str) -> list[dict[str, Usage]]:
    """Learn from nothing, and take the nodes' usage each second from the first episode's end."""
    arguments = ["policy:=none", "config:=classic", "learn:=true", f"out:={folder / 'run'}"]
    command, log = [*FURUTA, "launch", "sim", *arguments, *more], folder / "log"
    usage: list[dict[str, Usage]] = []
    clients = None
    with log.open("w") as sink, subprocess.Popen(command, env=ENVIRONMENT, stderr=sink) as launch:
        try:
            while len(usage) <= duration_s:
                time.sleep(1)
                if launch.poll() is not None:
                    raise RuntimeError(f"the graph ended early: {log.read_text()[-500:]}")
                if not clients and (page := re.search(r"http://\S+", log.read_text())):
                    clients = subprocess.Popen(
                        [sys.executable, "-m", "benchmarks.clients", page[0]]
                    )
                if clients and clients.poll() is not None:
                    raise RuntimeError(f"the page's viewers ended early: {log.read_text()[-500:]}")
                if usage or "] episode " in log.read_text():
                    usage.append(usage_of_nodes(launch.pid))
        finally:
            if clients:
                clients.kill()
                clients.wait()
            launch.send_signal(signal.SIGINT)
    return usage


def run_ring() -> list[float]:
    def start(index: int) -> subprocess.Popen[bytes]:
        numbers = map(str, (index, NODES, RATE_HZ, DURATION_S))
        command = [sys.executable, "-m", "benchmarks.ring", *numbers]
        return subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE)

    nodes = [start(index) for index in range(NODES)]
    try:
        trips_s: list[float] = json.loads(nodes[0].communicate(timeout=3 * DURATION_S)[0])
        return trips_s
    finally:
        for node in nodes:
            node.kill()
            node.wait()


def run_recorded(duration_s: int, *more: str) -> tuple[list[Any], list[dict[str, Usage]]]:
    """The status of each tick in an episode, and the nodes' usage. The twin waits for nobody."""
    from rosbags.highlevel import AnyReader

    with tempfile.TemporaryDirectory() as folder:
        words = (f"record:={folder}/bag", "strict_timing:=true", *more)
        usage = run_graph(Path(folder), duration_s, *words)
        with AnyReader([Path(folder) / "bag"]) as bag:
            wanted = [c for c in bag.connections if c.topic == "/rig/status"]
            statuses = [bag.deserialize(raw, c.msgtype) for c, _, raw in bag.messages(wanted)]
    return [status for status in statuses if status.step], usage


def main() -> None:
    ticks, usage = run_recorded(DURATION_S)
    ours_ms = np.percentile([tick.latency_s for tick in ticks if tick.answered], [50, 99]) * 1e3
    ring_ms = np.percentile(run_ring(), [50, 99]) * 1e3
    rate_hz = len(ticks) / sum(tick.tick_s for tick in ticks)
    print_table(
        ("rate (Hz)", "missed (%)", "median (ms)", "p99", "ring's median", "ring's p99", "× ring"),
        [
            (
                rate_hz,
                100 * ticks[-1].missed_ticks / len(ticks),
                *ours_ms,
                *ring_ms,
                ours_ms[0] / ring_ms[0],
            )
        ],
    )
    rows = []
    for name, last in usage[-1].items():
        first = usage[0][name]
        share = (last.cpu_s - first.cpu_s) / (last.time_s - first.time_s)
        rows.append((name, f"{share:.0%}", round(last.memory_mib)))
    print_table(("node", "CPU (of a core)", "memory (MiB)"), rows)
