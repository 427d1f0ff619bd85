"""Scores, as people read them."""

from collections.abc import Mapping

from rich.console import Console
from rich.table import Table
from rich.text import Text

from furuta_ros.analysis.intervals import Interval
from furuta_ros.contract import Scores
from furuta_ros.contract.scores import FINAL_WINDOW_S, SUCCESS_SHARE, caveats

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


def print_intervals(columns: Mapping[str, Mapping[str, Interval]]) -> None:
    """The same, with each score's interval on a line below it."""
    table = Table("", box=None)
    table.columns[0].no_wrap = True
    for title in columns:
        table.add_column(Text(title), justify="right", overflow="fold")
    for name in next(iter(columns.values())):
        cells = (str(column[name]).replace(" [", "\n[") for column in columns.values())
        table.add_row(name, *map(Text, cells))
    Console(width=max(Console().width, 26 + 16 * len(columns))).print(table)
    print(_SUCCESS)
    print(" In brackets: the 95% confidence interval.")


def _cell(value: object) -> str:
    if value is None:
        return "none"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
