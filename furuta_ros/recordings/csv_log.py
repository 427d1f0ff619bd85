"""Recordings as CSV, with a row for each tick. docs/data.md describes the columns."""

import csv
import math
from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote, unquote

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.errors import UserError
from furuta_ros.recordings.checks import one_row_a_sample, whole_rows, without_wraps
from furuta_ros.recordings.csv_header import MAX_TITLE_LINES, REQUIRED, Header, find_header
from furuta_ros.recordings.layout import COLUMNS, Layout
from furuta_ros.recordings.monitor import table_lines
from furuta_ros.recordings.notes import MAX_NOTES_BYTES, decode_notes, encode_notes, with_notes
from furuta_ros.recordings.recording import Recording, Table, require_sample_count, runs_of
from furuta_ros.storage import replacing, require_vacant

MAX_MIB = 400
_LAST_ROWS = 30
_NOTES_COLUMN = "furuta_notes"
_EMPTY = frozenset({"", "na", "n/a", "#n/a", "null", "none"})


def notes_file(path: Path) -> Path:
    """The file beside a CSV that holds its notes, such as the contract and the faults."""
    return path.with_name(f"{path.name}.json")


def write_csv(path: Path, recording: Recording) -> None:
    """Save the recording, and beside it its notes."""
    beside, content = notes_file(path), f"{encode_notes(recording)}\n".encode()
    # Notes that equal these lose nothing. They stay behind when a CSV file is deleted.
    if not (beside.is_file() and beside.read_bytes() == content):
        require_vacant(beside, path)
    with replacing(beside, path) as (notes_partial, partial):
        notes_partial.write_bytes(content)
        with partial.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_lines(recording))


def csv_lines(recording: Recording, holds_notes: bool = False) -> Iterator[str]:
    """The file's lines. One that must travel alone `holds_notes` in a cell of its first row."""
    table = recording.table()
    kept = [name for name in COLUMNS if name == "action" or not np.isnan(table[name]).all()]
    # Quoted as in a web address, the notes hold no comma, and cannot be taken for a formula.
    notes = quote(encode_notes(recording))
    ends = (f",{_NOTES_COLUMN}", f",{notes}", ",") if holds_notes else [""] * 3
    yield ",".join(COLUMNS[name] for name in kept) + f"{ends[0]}\n"
    for number, row in enumerate(np.transpose([table[name] for name in kept])):
        cells = ",".join(f"{value:.12g}" for value in row).replace("nan", "")
        yield f"{cells}{ends[2 if number else 1]}\n"


def read_csv(path: Path, layout: Layout) -> Recording:
    """Row i's action answers row i's state. Raises `UserError`."""
    if path.stat().st_size > MAX_MIB << 20:
        raise UserError(f"it is over the limit of {MAX_MIB} MiB; split it")
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        require_sample_count(sum(map(_has_content, file)) - MAX_TITLE_LINES)
        file.seek(0)
        try:
            rows, added = table_lines(file)
            header = find_header(rows, layout)
            lines, *columns = _numbers(rows, header._replace(line=header.line - added)).T
            notes = _notes(path, file, header)
        except csv.Error as error:
            raise UserError(f"it is no CSV file ({error})") from None
    table = {"line": lines, "episode": np.ones(len(lines)), "action": np.full(len(lines), np.nan)}
    for (name, (_, factor)), column in zip(header.columns.items(), columns, strict=True):
        table[name] = column * factor
    table["time"] = without_wraps(table["time"], header.columns["time"][1])
    table, recording = _checked(one_row_a_sample(table)), with_notes(Recording(path.name), notes)
    if not recording.is_ours and _ends_cut_short(table):
        table = {name: column[:-1] for name, column in table.items()}
    recording = recording.with_endings_from(table["time"][:1].sum())
    recording = recording.with_table(table | {"time": _one_clock(table)})
    if not recording.episodes:  # A free swing is worth plotting and fitting too.
        recording = replace(recording, episodes=recording.pauses, pauses=[])
    if not recording.episodes:
        raise UserError("it holds fewer than two samples of any one episode")
    return recording


def _notes(path: Path, file: TextIO, header: Header) -> dict[str, Any]:
    """Those in the file's own cell, or else those beside it."""
    if _NOTES_COLUMN in (names := [cell.lower() for cell in header.cells]):
        file.seek(0)
        rows = csv.reader(islice(file, header.line, None), delimiter=header.delimiter)
        cells = ("".join(row[names.index(_NOTES_COLUMN) :][:1]).strip() for row in rows)
        return decode_notes(unquote(next(filter(None, cells), "")))
    if not notes_file(path).exists():
        return {}
    with notes_file(path).open("rb") as beside:
        return decode_notes(beside.read(MAX_NOTES_BYTES))


def _has_content(line: str) -> bool:
    return bool(line.strip(' ,;"\t\r\n'))


def _numbers(file: Iterator[str], header: Header) -> Array:
    """For each row that is not empty, its line's number and the values of the header's columns."""
    places = [place for place, _ in header.columns.values()]
    values, marks = array("d"), dict[str, int]()
    # A capture that was stopped in the middle of a row has no line ending there.
    whole = (line for line in file if line[-1:] in "\r\n" or _is_whole(line, header))
    rows = csv.reader(whole, delimiter=header.delimiter, skipinitialspace=True)
    for cells in rows:
        line, text = header.line + rows.line_num, "".join(cells[len(header.cells) :]).strip()
        is_short = len(cells) < len(header.cells) - header.cells.count("")
        if text or (is_short and "".join(cells).strip()):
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


def _is_whole(line: str, header: Header) -> bool:
    cells = next(csv.reader([line.strip()], delimiter=header.delimiter, skipinitialspace=True), [])
    return len(cells) >= len(header.cells) - header.cells.count("") and line[-1] not in "+-"


def _ends_cut_short(table: Table) -> bool:
    """Whether the last angles leap, as when the capture ends in the middle of a number."""
    angles = np.unwrap([table["arm"][-_LAST_ROWS:], table["pendulum"][-_LAST_ROWS:]])
    bends = np.abs(np.diff(angles, 2))
    return bends.shape[1] > 1 and bool((bends[:, -1] > 0.05 + 4 * bends[:, :-1].max(axis=1)).any())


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


def _one_clock(table: Table) -> Array:
    """The times from zero. They may start anew with each episode, which then follows after 1 s."""
    time_s, end_s, offset_s = table["time"].copy(), -1.0, -math.inf
    for rows in filter(len, runs_of(table["episode"])):
        if (is_stuck := np.diff(time_s[rows]) <= 0).any():
            raise UserError(
                f"the time does not advance at line {table['line'][rows][1:][is_stuck][0]:.0f}. If "
                "the clock restarted or logs were joined, number the runs in a column `episode`; "
                "otherwise save the time with more digits, or sort the rows"
            )
        if time_s[rows[0]] + offset_s <= end_s:
            offset_s = end_s + 1 - time_s[rows[0]]
        time_s[rows] += offset_s
        end_s = time_s[rows[-1]]
    return time_s
