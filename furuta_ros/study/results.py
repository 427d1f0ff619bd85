"""A study's folder: which runs it still lacks, and the tables and the plot of those that it has."""

from collections.abc import Sequence
from pathlib import Path

from furuta_ros.analysis.comparison import (
    SCORE_NAMES,
    Figures,
    as_csv,
    as_latex,
    as_markdown,
    write_seeds,
)
from furuta_ros.contract.keys import read_keys, write_json
from furuta_ros.errors import UserError
from furuta_ros.learning.training.folder import read_curves
from furuta_ros.storage import require_vacant, write_together
from furuta_ros.study.design import Condition
from furuta_ros.study.runs import RESULT_FILE, Run

STUDY_FILE, STUDY_VERSION = "study.json", 1  # It is also the version of the tables beside it.
RESULTS_FILE = "results.csv"
_TABLE = ("success_rate", "mean_return", "time_to_upright_s", "mean_abs_action_change")
_TABLE_HEADER = ("seeds", "steps", "success", "return", "up (s)", "chatter")


class StudyFolder:
    """The runs of some conditions and seeds. Raises `UserError` if `out` holds anything else."""

    def __init__(self, out: Path, conditions: Sequence[Condition], seeds: Sequence[int]) -> None:
        self._out, self._conditions = out, conditions
        self._varied = ",".join(sorted(conditions[0].values))
        if not (out / STUDY_FILE).exists():
            require_vacant(out, advice="choose another --out")
        elif (varied := read_keys(out / STUDY_FILE, STUDY_VERSION).get("varied")) != self._varied:
            raise UserError(
                f"{out} holds a study that varies {varied or 'nothing'}; choose another --out"
            )
        terms = {term.name: term.source for term in conditions[0].plan.terms}
        if len(terms) < len(conditions[0].plan.settings.term_names):
            raise UserError("two reward terms have one name; rename one of the functions")
        self._seeds = {c.title: sorted({*seeds, *_stored_seeds(c.plan.out)}) for c in conditions}
        runs = (Run(c, seed, terms) for c in conditions for seed in self._seeds[c.title])
        self.runs = sorted(runs, key=lambda run: run.seed)
        self._results = {run.plan.out: run.stored_result() for run in self.runs}
        self.lacking = [run for run in self.runs if self._results[run.plan.out] is None]

    def begin(self) -> None:
        write_json(self._out / STUDY_FILE, STUDY_VERSION, {"varied": self._varied})

    def add(self, run: Run, figures: Figures) -> None:
        self._results[run.plan.out] = figures

    def finish(self) -> tuple[list[str], list[list[str]]]:
        """Write the results. Returns the header and the rows of the table of conditions."""
        from furuta_ros.analysis.plots.scores import plot_curves

        rows, table, curves = [], [], {}
        for condition in self._conditions:
            good: dict[int, Figures] = {}
            for seed in (seeds := self._seeds[condition.title]):
                folder = condition.plan.for_seed(seed).out
                figures = self._results[folder] or Figures.failed("it has not run")
                shown = {name: figures[name].value for name in (*SCORE_NAMES, "steps", "seconds")}
                rows.append({**condition.values, "seed": seed, **shown, "error": figures.error})
                good |= {} if figures.error else {seed: figures}
            if mean := Figures.mean_of(list(good.values())) if good else Figures():
                write_seeds(condition.plan.out, mean, good)
            curves[condition.title] = [read_curves(condition.plan.for_seed(s).out) for s in good]
            values = (str(value).lower() for value in condition.values.values())
            counts = f"{len(good)} of {len(seeds)}", f"{mean['steps'].value or 0:,.0f}"
            table.append([*values, *counts, *(str(mean[name]) for name in _TABLE)])
        header = [*self._conditions[0].values, *_TABLE_HEADER]
        texts = {"table.md": as_markdown(header, table), "table.tex": as_latex(header, table)}
        files = {name: text.encode() for name, text in texts.items()}
        files |= {"curves.png": plot_curves(curves), RESULTS_FILE: as_csv(rows)}
        write_together({self._out / name: content for name, content in files.items()})
        return header, table


def _stored_seeds(folder: Path) -> list[int]:
    """The seeds that earlier commands have finished. They stay in the tables."""
    names = (path.parent.name for path in folder.glob(f"seed-*/{RESULT_FILE}"))
    return [int(number) for name in names if (number := name.removeprefix("seed-")).isdecimal()]
