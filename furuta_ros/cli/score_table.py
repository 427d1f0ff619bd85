"""Scores and reports, as people read them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from furuta_ros.analysis.comparison import Figures
from furuta_ros.analysis.summary import summary
from furuta_ros.analysis.tracking import tracking
from furuta_ros.analysis.verdict import Verdict
from furuta_ros.contract import Scores
from furuta_ros.contract.scores import FINAL_WINDOW_S, SUCCESS_SHARE, caveats, window_caveat
from furuta_ros.recordings.notes import printable
from furuta_ros.recordings.recording import Recording

_MOST_COLUMNS, _IN_A_LINE = 6, ("success_rate", "time_to_upright_s", "arm_offset_rad", "call_ms")
_SUCCESS = (
    f" An episode is a success if it is balanced for {SUCCESS_SHARE:.0%} of its last "
    f"{FINAL_WINDOW_S:g} s, with no hard stop."
)


def print_scores(columns: Mapping[str, Scores]) -> None:
    """Print one row a score, with a column for each title."""
    table = Table("", box=None)
    for title in columns:
        table.add_column(Text(title), justify="right")
    for name, *values in zip(Scores._fields, *columns.values(), strict=True):
        table.add_row(name, *map(_cell, values))
    Console().print(table)
    print(_SUCCESS)
    for title, scores in columns.items():
        for caveat in caveats(scores):
            print(f" Note on {title}: {caveat}.")


def print_comparison(entries: Mapping[str, Figures]) -> None:
    """Print a column for each entry with its intervals, or if they are many, a line for each."""
    if len(entries) > _MOST_COLUMNS:
        rows = ([t, *(str(each[name]) for name in _IN_A_LINE)] for t, each in entries.items())
        print_table(["", *_IN_A_LINE], rows)
    else:
        names = dict.fromkeys(name for each in entries.values() for name in each)
        rows = ([n, *(str(e[n]).replace(" [", "\n[") for e in entries.values())] for n in names)
        print_table(["", *entries], rows)
    print(_SUCCESS, " In brackets: the 95% confidence interval.", sep="\n")
    for title, figures in entries.items():
        if figures.error:
            print(printable(f" {title}: {figures.error}"))
        if count := figures["cut_short"].value:
            print(f" {title}: the computer was late, and cut {count} more episodes short.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """No cell is ever shortened."""
    table = Table(box=None)
    for column, title in enumerate(header):
        table.add_column(Text(title), justify="right" if column else "left")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=10_000).print(table)


def _cell(value: object) -> str:
    if value is None:
        return "none"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def print_report(
    recording: Recording, verdict: Verdict, as_json: bool, more: Sequence[str] = ()
) -> None:
    """Print how a run went. `more` are lines to go before the verdict."""
    figures = summary(recording, verdict)
    if as_json:
        print(json.dumps(figures))
        return
    if recording.was_driven:
        print_scores({recording.name: recording.scores()})
        if caveat := window_caveat(max(each["duration_s"] for each in figures["each_episode"])):
            print(f" Note: {caveat}.")
        if followed := tracking(recording.episodes):
            print(f" {followed}")
        print(_timing_text(figures), *_episode_lines(figures), *more, sep="\n")
    print(f"\nVerdict: {verdict}")


_MOST_LINES = 20


def _episode_lines(figures: dict[str, Any]) -> Iterator[str]:
    episodes, faults = figures["each_episode"], figures["faults"]
    if len(episodes) > 1 or faults:
        yield ""
        for number, each in enumerate(episodes[:_MOST_LINES], 1):
            outcome = "success" if each["success"] else "no success"
            yield (
                f" episode {number} at {each['start_s']:.1f} s, {each['duration_s']:.1f} s long: "
                f"{outcome}, upright {each['upright_fraction']:.0%}"
            ) + (f" ({each['ended']})" if each["ended"] else "")
    for fault in faults[:_MOST_LINES]:
        yield f" fault at {fault['time_s']:.1f} s: {fault['reason']}"
    if max(len(episodes), len(faults)) > _MOST_LINES:
        yield f" These are the first {_MOST_LINES}; --json lists them all."


def _timing_text(timing: dict[str, float | None]) -> str:
    count, duration_s, rate_hz = (timing[key] for key in ("samples", "duration_s", "rate_hz"))
    lines = ["", f" {count} samples over {duration_s:.1f} s, at {rate_hz:.1f} Hz"]
    if timing["missed_ticks"] is not None:
        lines[-1] += f"; missed ticks: {timing['missed_ticks']}"
    for name in ("tick", "latency"):
        if timing[f"{name}_median_ms"] is not None:
            keys = ("min", "median", "p99", "max", "std")
            cells = (f"{key} {timing[f'{name}_{key}_ms']:6.2f}" for key in keys)
            lines.append(f" {name + ' (ms)':13} {'  '.join(cells)}")
    return "\n".join(lines)
