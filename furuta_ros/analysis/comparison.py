"""Results side by side, with a row of figures for each: as tables, and in a folder of seeds."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from furuta_ros.analysis.intervals import Interval, as_dicts, of_mean
from furuta_ros.contract.keys import require_version, write_json
from furuta_ros.errors import MALFORMED, UserError, reading

SEEDS_FILE, SEEDS_VERSION = "seeds.json", 1
SCORE_NAMES: tuple[str, ...] = (
    "success_rate",
    "held_rate",
    "time_to_upright_s",
    "upright_fraction",
)
SCORE_NAMES += ("balanced_fraction", "mean_abs_action_change", "arm_offset_rad", "mean_return")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"} | {"[": "{[}", "]": "{]}"}


class Figures(dict[str, Interval]):
    """Each score with its interval, by name. A figure that is not known has the value None."""

    error = ""
    """Why there are no scores, or why they must not be trusted."""

    @classmethod
    def failed(cls, error: object) -> "Figures":
        figures = cls(dict.fromkeys(SCORE_NAMES, Interval(None)))
        figures.error = " ".join(str(error).split())[:500]
        return figures

    @classmethod
    def mean_of(cls, runs: Sequence[Mapping[str, Interval]]) -> "Figures":
        """Over some runs of training, of which there is at least one."""
        return cls({name: of_mean(name, [run[name] for run in runs]) for name in runs[0]})

    def __missing__(self, name: str) -> Interval:
        return Interval(None)

    def plain(self) -> dict[str, Any]:
        """The figures without their intervals."""
        return {name: each.value for name, each in self.items()}


def write_seeds(folder: Path, mean: Figures, runs: Mapping[int, Figures]) -> None:
    """Save the scores of one condition's seeds, whose folders lie in `folder`."""
    seeds = {seed: each.plain() for seed, each in runs.items()}
    write_json(folder / SEEDS_FILE, SEEDS_VERSION, {"mean": as_dicts(mean), "seeds": seeds})


def seeds_files(folder: Path) -> list[Path]:
    """Those of a folder from `furuta study` or `furuta train --seeds`. Another has none."""
    return sorted([*folder.glob(SEEDS_FILE), *folder.glob(f"*/{SEEDS_FILE}")])


def read_seeds(path: Path) -> Figures:
    """The mean over the seeds."""
    with reading(path, "use"):
        try:
            stored = json.loads(path.read_bytes())
            require_version(stored["format_version"], SEEDS_VERSION, "it")
            ends = {
                name: [each[k] for k in Interval._fields] for name, each in stored["mean"].items()
            }
            return Figures({n: Interval(*(v and float(v) for v in e)) for n, e in ends.items()})
        except UserError:
            raise
        except MALFORMED:
            raise UserError("it is damaged") from None


def as_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """A table with a column for each key. Text that looks like a formula stays text."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(text := io.StringIO())
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
    for cells in lines:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@]", cell) else cell
            for cell in cells
        )
    return text.getvalue().encode(errors="backslashreplace")


def as_markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table for a README."""
    lines = [[re.sub(r"[\\|<*`]", r"\\\g<0>", cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def as_latex(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A `tabular` for a paper. It needs no package."""
    marks = str.maketrans(_LATEX)
    head, *body = (" & ".join(c.translate(marks) for c in row) + r" \\" for row in (header, *rows))
    lines = [rf"\begin{{tabular}}{{{'l' * len(header)}}}", head, r"\hline", *body, r"\end{tabular}"]
    return "\n".join(lines) + "\n"
