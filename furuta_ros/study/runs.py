"""A study's runs, on this machine's cores or on a Ray cluster.

A run is made in a scratch folder, and its files come back as bytes. So a cluster needs no shared
disk, and a run that was killed starts again and gives what it would have given.
"""

import contextlib
import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Generator, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from furuta_ros import api
from furuta_ros.analysis.comparison import Figures
from furuta_ros.analysis.intervals import Interval
from furuta_ros.contract.keys import encode_json, require_version
from furuta_ros.errors import MALFORMED, UserError
from furuta_ros.processes import in_parallel
from furuta_ros.resources import available_cores
from furuta_ros.storage import write_together
from furuta_ros.study.design import Condition

RESULT_FILE, RESULT_VERSION = "result.json", 1
SCRATCH_FOLDER = ".scratch"
_Files = dict[str, bytes]


class Run(NamedTuple):
    """One condition with one seed."""

    condition: Condition
    seed: int
    terms: _Files
    """The file of each reward term, by the term's name."""
    scratch: Path | None = None
    """Without it, the run is on another machine."""

    @property
    def plan(self) -> api.TrainingPlan:
        return self.condition.plan.for_seed(self.seed)

    @property
    def identity(self) -> str:
        """Equal for two runs exactly when they are trained and scored alike."""
        plan, scoring = self.plan, dict(self.condition.scoring)
        plan = replace(plan, settings=plan.settings.replace(reward_terms=""))
        scoring["rig"] = scoring["rig"].model_dump(exclude_defaults=True)
        terms = {name: source.splitlines() for name, source in self.terms.items()}
        return hashlib.sha256(
            ascii((plan.job, sorted(scoring.items()), terms)).encode()
        ).hexdigest()

    def stored_result(self) -> Figures | None:
        """None if it has yet to be done. Raises `UserError` if its folder holds another run."""
        if not (path := self.plan.out / RESULT_FILE).exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            version, identity = stored["format_version"], stored["identity"]
            figures = Figures({name: Interval(*each) for name, each in stored["figures"].items()})
        except MALFORMED:
            raise UserError(f"{path} is damaged; remove it, and that run is made again") from None
        require_version(version, RESULT_VERSION, path)
        if identity != self.identity:
            raise UserError(
                f"{path.parent} was made with other settings or reward terms than these, so the "
                "two cannot be in one table; give the values in its settings.yaml, or choose "
                "another --out"
            )
        return figures


def carry_out(runs: Iterable[Run], out: Path, ray: str = "") -> Generator[tuple[Run, Figures]]:
    """Make and save the runs. Yields each as it ends, which may be with an error."""
    shutil.rmtree(scratch := out / SCRATCH_FOLDER, ignore_errors=True)
    scratch.mkdir()
    here = (each._replace(scratch=scratch) for each in runs)
    results = (
        _on_ray(runs, ray) if ray else in_parallel(f"{__name__}:make", here, available_cores())
    )
    try:
        for run, files in results:
            if isinstance(files, Exception):
                yield run, Figures.failed(files)
            else:
                write_together({run.plan.out / name: each for name, each in files.items()})
                yield run, run.stored_result() or Figures()
    finally:
        results.close()
        shutil.rmtree(scratch, ignore_errors=True)


def make(run: Run) -> _Files | UserError:
    """Train and score. Returns the files of the run's folder, with its result last."""
    with contextlib.ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=run.scratch))).absolute()
        plan = replace(run.plan, out=place / "run")
        if not run.scratch:  # The user's own files are not here.
            stack.enter_context(contextlib.chdir(place))
            for name, source in run.terms.items():
                Path(f"{name}.py").write_bytes(source)
            names = ";".join(f"{name}.py:{name}" for name in run.terms)
            plan = replace(plan, settings=plan.settings.replace(reward_terms=names))
        try:
            if [term.source for term in plan.terms] != list(run.terms.values()):
                raise UserError("a reward term's file has changed since the study began")
            training = plan.run()
            figures = api.evaluate(plan.out, **run.condition.scoring).intervals
        except Exception as error:  # One run's failure must not end the others.
            return UserError(error if isinstance(error, UserError) else repr(error))
        for name, value in (("steps", training.steps), ("seconds", round(training.elapsed_s, 1))):
            figures[name] = Interval(value, value, value)
        paths = [path for path in plan.out.rglob("*") if path.is_file()]
        files = {path.relative_to(plan.out).as_posix(): path.read_bytes() for path in paths}
        result = {"identity": run.identity, "figures": figures}
        return files | {RESULT_FILE: encode_json(RESULT_VERSION, result)}


def _on_ray(runs: Iterable[Run], address: str) -> Generator[tuple[Run, Any]]:
    """Ray gives a run to another machine if its own is lost."""
    if address == "local":
        raise UserError("--ray takes a running cluster's address; without it, this machine is used")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise UserError(f"no Ray cluster answers at {address}: {error}") from None
    task, waiting, busy = ray.remote(num_cpus=1, max_retries=5)(make), iter(runs), dict[Any, Run]()
    try:
        while True:
            room = max(2 * int(ray.cluster_resources().get("CPU", 1)) - len(busy), 0)
            busy |= {task.remote(run): run for run in islice(waiting, room)}
            if not busy:
                return
            for done in ray.wait(list(busy), timeout=5)[0]:
                try:
                    result = ray.get(done)
                except ray.exceptions.RayError as error:
                    result = error
                yield busy.pop(done), result
    finally:
        ray.shutdown()
