"""The lines of a capture from the Arduino's serial monitor, turned into those of a table."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from furuta_ros.recordings.csv_header import MAX_TITLE_LINES, REQUIRED

_CLOCK = re.compile(r'^("?)\d\d?:\d\d:\d\d[.,]\d+ -> ')
_PAIR = re.compile(r"([A-Za-z_][\w/]{0,60}) ?[:=] ?([-+]?[\d.]+(?:[eE][-+]?\d+)?)")
_LONGEST_ROW = 2000


def table_lines(lines: Iterator[str]) -> tuple[Iterator[str], int]:
    """The lines without the monitor's clock, and how many were put in front of them.

    If most are rows of `name:value`, as for the Serial Plotter, the names become a header.
    """
    lines = (_CLOCK.sub(r"\1", line) if " -> " in line else line for line in lines)
    first = list(islice(lines, 2 * MAX_TITLE_LINES))
    labels = Counter(
        tuple(dict(_PAIR.findall(line[:_LONGEST_ROW]))) for line in first if line.strip()
    )
    names, count = max(labels.items(), key=lambda pair: pair[1], default=((), 0))
    if len(names) < len(REQUIRED) or count < 2:
        return chain(first, lines), 0
    return chain([",".join(names)], (_values(line, names) for line in chain(first, lines))), 1


def _values(line: str, names: tuple[str, ...]) -> str:
    """A line without the names is a message. One with stray digits is left to be refused."""
    pairs = dict(_PAIR.findall(line[:_LONGEST_ROW]))
    if pairs.keys() >= set(names) and re.search(r"\d", _PAIR.sub("", line[:_LONGEST_ROW])):
        return line
    return ",".join(pairs.get(name, "") for name in names) + "\n"
