"""Finding a CSV file's header, and in it each quantity's column and unit."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from furuta_ros.errors import UserError
from furuta_ros.recordings.layout import COLUMNS, Layout

MAX_TITLE_LINES = 100
REQUIRED = ("time", "arm", "pendulum")
_SPELLINGS = {"°": "deg", "º": "deg", "µ": "u", "μ": "u", "²": "2", "^": ""}
_TIMES = dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0) | {"us": 1e-6, "ns": 1e-9}
_TIMES |= dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3) | {"micros": 1e-6}
_ANGLES = dict.fromkeys(("rad", "rads", "radians"), 1.0)
_ANGLES |= dict.fromkeys(("deg", "degs", "degree", "degrees"), math.pi / 180)
_SPEEDS = {f"{angle}_{per}": size for angle, size in _ANGLES.items() for per in ("s", "per_s")}
# For each quantity, its units and their sizes in seconds or radians.
_UNITS = {"time": _TIMES, "latency": _TIMES, "arm": _ANGLES, "pendulum": _ANGLES}
_UNITS |= {"arm_speed": _SPEEDS, "pendulum_speed": _SPEEDS, "arm_target": _ANGLES}
_UNITS |= {"accel": {f"{speed}2": size for speed, size in _SPEEDS.items()}}
_VOLTS = dict.fromkeys(("v", "volt", "volts"), 1.0) | {"mv": 1e-3}
_UNITS |= {"voltage": _VOLTS}
_FOREIGN_UNITS = {"rpm", "rps", "rev", "revs", "turns", "mrad", "counts", "ticks", "steps", "min"}
_PLOTJUGGLER = {"^__time$": "time_s", r"^\S*joint_states/(\w+?)(_joint)?/position$": r"\1_rad"}
_PLOTJUGGLER |= {r"^\S*joint_states/(\w+?)(_joint)?/velocity$": r"\1_speed_rad_s"}


class Header(NamedTuple):
    """A header row, and how to read the rows below it."""

    line: int
    delimiter: str
    cells: list[str]
    columns: dict[str, tuple[int, float]]
    """For each quantity that it has: its place, and the factor to seconds or radians."""


def find_header(lines: Iterator[str], layout: Layout) -> Header:
    """Read up to the first line that names the time and both angles. Raises `UserError`."""
    best: list[str] = []
    lacking, most = list(REQUIRED), (0, 1)
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for delimiter in ",;\t ":
            rows = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            cells = [cell.strip() for cell in next(rows, [])]
            found = {quantity: _places(cells, quantity, layout) for quantity in COLUMNS}
            missing = [name for name in {*REQUIRED, *layout.columns} if not found[name]]
            if not missing:
                return Header(number, delimiter, cells, _columns(cells, found, layout))
            if delimiter == " " and sum(map(bool, found.values())) < 2:  # It is a sentence.
                continue
            if (rank := (sum(map(bool, found.values())), sum(map(_is_word, cells)))) > most:
                best, lacking, most = cells, sorted(missing, key=list(COLUMNS).index), rank
    if "\0" in "".join(best) or not best:
        raise UserError(
            "it has no header row such as time_s,arm_rad,pendulum_rad,action; add one, and save "
            "it as CSV in UTF-8"
        )
    raise UserError(
        f"its header has no column for {', '.join(lacking)}; it has {', '.join(best)[:300]!r}. "
        f"Name them with --columns {','.join(f'{name}=HEADER' for name in lacking)}"
    )


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha()


def _plain(text: str) -> str:
    """`arm_deg`, from `Arm (°)`. PlotJuggler's names are in ROS's units."""
    for pattern, name in _PLOTJUGGLER.items():
        text = re.sub(pattern, name, text, flags=re.IGNORECASE)
    return "_".join(re.findall(r"[^\W_]+", text.lower().translate(str.maketrans(_SPELLINGS))))


def _places(cells: list[str], quantity: str, layout: Layout) -> list[int]:
    name = _plain(layout.columns.get(quantity, quantity))
    plain = list(map(_plain, cells))
    if quantity in layout.columns and name in plain:
        return [place for place, cell in enumerate(plain) if cell == name]
    forms = {name, *(f"{name}_{unit}" for unit in _UNITS.get(quantity, ()))}
    return [place for place, cell in enumerate(plain) if cell in forms]


def _columns(
    cells: list[str], found: dict[str, list[int]], layout: Layout
) -> dict[str, tuple[int, float]]:
    columns: dict[str, tuple[int, float]] = {}
    for quantity, places in found.items():
        if places[1:]:
            names = " and ".join(repr(cells[place]) for place in places[:2])
            raise UserError(f"both {names} could be the {quantity}; rename or remove one")
        if places and any(places[0] == place for place, _ in columns.values()):
            raise UserError(f"--columns gives {cells[places[0]]!r} for two quantities")
        if places:
            columns[quantity] = places[0], _factor(cells[places[0]], quantity, layout)
    return columns


def _factor(cell: str, quantity: str, layout: Layout) -> float:
    if not (units := _UNITS.get(quantity)):
        return 1.0
    if "\N{REPLACEMENT CHARACTER}" in cell:
        raise UserError(
            f"the header {cell!r} is not UTF-8, so its unit is lost; save it as CSV UTF-8"
        )
    if foreign := _FOREIGN_UNITS & set(_plain(cell).split("_")[1:]):
        raise UserError(
            f"the header {cell!r} is in {min(foreign)}; convert it to {COLUMNS[quantity]}"
        )
    if units is _VOLTS:
        return units.get(_plain(cell).rpartition("_")[2], 1.0)
    is_time = units is _TIMES
    flag = "--time-unit" if is_time else "--angle-unit"
    given = layout.time_unit if is_time else layout.angle_unit
    by_flag = (_TIMES if is_time else _ANGLES).get(given or "")
    plain = f"_{_plain(cell)}"
    own = next((size for unit, size in units.items() if plain.endswith(f"_{unit}")), None)
    if own and by_flag not in (None, own) and quantity in REQUIRED:
        raise UserError(f"the header {cell!r} contradicts {flag} {given}")
    if factor := own or by_flag:
        return factor
    raise UserError(
        f"the header {cell!r} states no unit; write it as {COLUMNS[quantity]}, or give {flag}"
    )
