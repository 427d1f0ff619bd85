"""Recordings as CSV, with a row for each tick. docs/data.md describes the columns."""

import csv
import math
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract, Sample
from furuta_ros.contract.keys import encode_json, read_keys, read_small_file
from furuta_ros.contract.rig_file import WIRING_KEYS
from furuta_ros.errors import UserError
from furuta_ros.recordings.checks import whole_rows
from furuta_ros.recordings.csv_header import MAX_TITLE_LINES, REQUIRED, Header, find_header
from furuta_ros.recordings.layout import COLUMNS, Layout
from furuta_ros.recordings.recording import (
    Recording,
    Trajectory,
    parse_wiring,
    require_sample_count,
    with_speeds,
)
from furuta_ros.storage import replacing, require_vacant

CSV_VERSION = 1
MAX_MIB = 400
_WIRING = "wiring_"
_EMPTY = frozenset({"", "na", "n/a", "#n/a", "null", "none"})


def notes_file(path: Path) -> Path:
    """The file beside a CSV that holds what no row does: the contract and the wiring."""
    return path.with_name(f"{path.name}.json")


def write_csv(path: Path, recording: Recording) -> None:
    """Save the recording, and beside it its contract and wiring."""
    notes = recording.contract.model_dump() if recording.contract else {}
    notes |= {_WIRING + key: value for key, value in recording.wiring.items()}
    beside, content = notes_file(path), encode_json(CSV_VERSION, notes)
    # Notes that equal these lose nothing. They stay behind when a CSV file is deleted.
    if not (beside.is_file() and read_small_file(beside) == content):
        require_vacant(beside, path)
    with replacing(beside, path) as (notes_partial, partial):
        notes_partial.write_bytes(content)
        with partial.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_lines(recording))


def csv_lines(recording: Recording) -> Iterator[str]:
    """The episodes, numbered from 1, and the free swings between them, from -1 down."""
    numbered = [*enumerate(recording.episodes, 1)]
    numbered += [(-number, each) for number, each in enumerate(recording.free_swings, 1)]
    tables = []
    for number, (samples, actions, latency_s, accel) in sorted(
        numbered, key=lambda pair: pair[1].samples.time_s[0]
    ):
        time_s, arm, pendulum, *speeds = samples
        tables.append([time_s, arm, pendulum, actions, *speeds, latency_s, accel, number + 0 * arm])
    columns = dict(zip(COLUMNS.values(), np.hstack(tables), strict=True))
    kept = {k: v for k, v in columns.items() if k == "action" or not np.isnan(v).all()}
    yield ",".join(kept) + "\n"
    for row in np.transpose(list(kept.values())):
        yield ",".join(f"{value:.12g}" for value in row).replace("nan", "") + "\n"


def read_csv(path: Path, layout: Layout) -> Recording:
    """Row i's action answers row i's state. Raises `UserError`."""
    if path.stat().st_size > MAX_MIB << 20:
        raise UserError(f"it is over the limit of {MAX_MIB} MiB; split it")
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        require_sample_count(sum(map(_has_content, file)) - MAX_TITLE_LINES)
        file.seek(0)
        try:
            header = find_header(file, layout)
            lines, *columns = _numbers(file, header).T
        except csv.Error as error:
            raise UserError(f"it is no CSV file ({error})") from None
    given = {
        name: column * factor
        for (name, (_, factor)), column in zip(header.columns.items(), columns, strict=True)
    }
    table = {name: given.get(name, np.full(len(lines), np.nan)) for name in COLUMNS}
    if "episode" not in given:
        table["episode"] = np.ones(len(lines))
    trajectories = list(_trajectories(_checked(table | {"line": lines})))
    episodes = [trajectory for number, trajectory in trajectories if number >= 0]
    swings = [trajectory for number, trajectory in trajectories if number < 0]
    if not episodes:
        raise UserError("it holds fewer than two samples of any one episode")
    contract, wiring = _read_notes(notes_file(path))
    identity = contract.identity if contract else ""
    return Recording(path.name, episodes, None, identity, contract, wiring, swings)


def _has_content(line: str) -> bool:
    return bool(line.strip(' ,;"\t\r\n'))


def _numbers(file: Iterator[str], header: Header) -> Array:
    """For each row that is not empty, its line's number and the values of the header's columns."""
    places = [place for place, _ in header.columns.values()]
    values, marks = array("d"), dict[str, int]()
    rows = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True)
    for cells in rows:
        line, text = header.line + rows.line_num, "".join(cells[len(header.cells) :]).strip()
        if text or (
            len(cells) < len(header.cells) - header.cells.count("") and "".join(cells).strip()
        ):
            raise UserError(
                f"line {line} has {len(cells)} cells, but the header has {len(header.cells)}. If "
                "decimals take a comma, put semicolons between the cells; if the line is no "
                "sample or is cut short, remove it"
            )
        text = "\0".join([cells[place] for place in places] if len(cells) > max(places) else ())
        for mark in ".,":
            if mark in text:
                marks.setdefault(mark, line)
        words = text.replace(",", ".").replace("−", "-").split("\0")
        try:
            row = [float(word) if word else math.nan for word in words]
        except ValueError:
            row = [_number(cells[p], header.cells[p], line) for p in places]
        if text.strip("\0 "):
            values.append(line)
            values.extend(row)
    if len(marks) == 2:
        raise UserError(
            f"line {marks['.']} has a point in a number and line {marks[',']} a comma, so one of "
            "them may group thousands; save it with one decimal mark, and no grouping"
        )
    table = np.frombuffer(values).reshape(-1, 1 + len(places))
    require_sample_count(len(table))
    return table


def _number(cell: str, name: str, line: int) -> float:
    if cell.strip().lower() in _EMPTY:
        return math.nan
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise UserError(f"line {line}: {name} is {cell[:40]!r}, which is no plain number") from None


def _checked(table: dict[str, Array]) -> dict[str, Array]:
    """The rows that are samples."""
    if (beyond := np.abs(table["action"]) > 1 + 1e-6).any():
        line, value = (table[name][beyond][0] for name in ("line", "action"))
        raise UserError(
            f"line {line:.0f}: the action is {value:g}, but actions run from -1 to 1; scale that "
            "column, or rename it if it is no action"
        )
    for name in (*REQUIRED, "episode"):
        if len(table[name]) and not np.isfinite(table[name]).any():
            raise UserError(f"its column for the {name} holds no number")
    is_whole = np.all([np.isfinite(table[name]) for name in (*REQUIRED, "episode")], axis=0)
    first_missing = f"line {table['line'][~is_whole][:1].sum():.0f}"
    is_whole = whole_rows(table["time"], is_whole, first_missing)
    return {name: column[is_whole] for name, column in table.items()}


def _trajectories(table: dict[str, Array]) -> Iterator[tuple[float, Trajectory]]:
    """Each run of rows with one episode's number. Time may start anew with each."""
    episode, end_s, offset_s = table["episode"], -math.inf, 0.0
    for rows in np.split(np.arange(len(episode)), np.flatnonzero(np.diff(episode)) + 1):
        own = {name: column[rows] for name, column in table.items()}
        if (is_stuck := np.diff(own["time"]) <= 0).any():
            raise UserError(
                f"the time does not advance at line {own['line'][1:][is_stuck][0]:.0f}. If the "
                "clock restarted or logs were joined, number the runs in a column `episode`; "
                "otherwise save the time with more digits, or sort the rows"
            )
        if len(rows) < 2:
            continue
        if not end_s < own["time"][0] + offset_s or end_s == -math.inf:
            offset_s = max(end_s + 1, 0.0) - own["time"][0]
        names = ("arm", "pendulum", "arm_speed", "pendulum_speed")
        samples = with_speeds(Sample(own["time"] + offset_s, *(own[name] for name in names)))
        end_s = samples.time_s[-1]
        yield own["episode"][0], Trajectory(samples, own["action"], own["latency"], own["accel"])


def _read_notes(path: Path) -> tuple[Contract | None, dict[str, Any]]:
    keys = read_keys(path, CSV_VERSION) if path.exists() else {}
    wiring = {key: keys.pop(_WIRING + key) for key in WIRING_KEYS if _WIRING + key in keys}
    return Contract.parse(keys, path) if keys else None, parse_wiring(wiring)
