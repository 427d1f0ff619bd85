"""Writing users' results: never half a file, and never over something that is already there.

A command may be killed, or meet a full disk, at any moment. What it leaves must not block the same
command when it runs again, so work in progress is marked as such:

- A file is written as `.NAME.partial`, and gets its name once it is whole.
- A new folder holds `.unfinished`, which names the job that is filling it, until that job is done.

`.lock` only keeps two running commands apart. A killed one leaves it behind, so it proves nothing.
"""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from furuta_ros.errors import UserError

LOCK_FILE, UNFINISHED_FILE = ".lock", ".unfinished"
UNFINISHED_VERSION = 1
_JOB_PREFIX = f"format_version: {UNFINISHED_VERSION}\njob: "
_PARTIAL = ".partial"


@contextlib.contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Where to write each of `paths` anew, so that a crash or a full disk leaves the old ones.

    All are whole before the first takes its place, and the last takes its place last.
    """
    partials = [_partial(path) for path in paths]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partials
        for partial in partials:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        for partial, path in zip(partials, paths, strict=True):
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(paths[-1])) from error
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write files that belong together: all of them, or after a failure none."""
    with replacing(*contents) as partials:
        for partial, content in zip(partials, contents.values(), strict=True):
            partial.write_bytes(content)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step."""
    write_together({path: content})


def require_vacant(*paths: Path, advice: str = "choose another name") -> None:
    """Refuse an output path that holds more than an empty folder, or that cannot be written.

    Give files that are written together in the same order. If the last is still partial, a killed
    command left the others, and they are no obstacle.
    """
    was_killed = os.path.exists(_partial(paths[-1].absolute()))  # noqa: PTH110
    for path in paths[-1:] if was_killed else paths:
        require_unlocked(path)
        _require_empty(path, advice)


def require_unlocked(folder: Path) -> None:
    """Refuse a folder that a running program holds."""
    if os.path.exists(folder / LOCK_FILE):  # noqa: PTH110
        os.close(take_lock(folder))


def take_lock(folder: Path) -> int:
    """Hold a folder until the descriptor that this returns is closed, or the process ends."""
    descriptor = os.open(folder / LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o666)
    # With no link left, its holder has just finished, and removed it.
    if not (try_lock(descriptor) and os.fstat(descriptor).st_nlink):
        os.close(descriptor)
        raise UserError(
            f"another learner is using {folder}; wait until it ends, or choose another folder"
        )
    return descriptor


def try_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed. False if it is locked already."""
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems have no locks, and must do without.
        return not isinstance(error, BlockingIOError)
    return True


@contextlib.contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Be a folder's only writer. If it is new and nothing gets written, it is removed again."""
    made = [place for place in (folder, *folder.absolute().parents) if not place.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = take_lock(folder)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if not _holds_results(folder):
                finish_job(folder)
            (folder / LOCK_FILE).unlink()
            for place in made:
                place.rmdir()
        os.close(descriptor)


@contextlib.contextmanager
def creating(folder: Path, job: str, advice: str = "choose another --out") -> Iterator[None]:
    """Hold a new folder while `job` fills it. After an exception, the job stays unfinished."""
    require_available(folder, job, advice)
    with holding(folder):
        begin_job(folder, job, advice)
        yield
        finish_job(folder)


def require_available(folder: Path, job: str, advice: str) -> None:
    """Refuse a folder unless it is vacant, or the same job has left it unfinished."""
    require_unlocked(folder)
    if unfinished_job(folder) != job:
        _require_empty(folder, advice)


def begin_job(folder: Path, job: str, advice: str) -> None:
    """Mark a held folder as this job's. `job` is any text that tells it from other jobs."""
    if unfinished_job(folder) != job:
        _require_empty(folder, advice)
        write_atomically(folder / UNFINISHED_FILE, f"{_JOB_PREFIX}{job}".encode())


def finish_job(folder: Path) -> None:
    """From now on the folder is a result, which no command takes as its new folder."""
    (folder / UNFINISHED_FILE).unlink(missing_ok=True)


def unfinished_job(folder: Path) -> str:
    """The job that has begun to fill `folder` and is not done. Empty if there is none."""
    try:
        return (folder / UNFINISHED_FILE).read_text("utf-8", "replace").removeprefix(_JOB_PREFIX)
    except OSError:
        return ""


def free_name(stem: str, suffix: str) -> Path:
    """The first of `stem.suffix`, `stem-2.suffix` and so on that is not in the current folder."""
    names = (Path(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def _partial(path: Path) -> Path:
    return path.parent / f".{path.name}{_PARTIAL}"


def _holds_results(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()} - {LOCK_FILE, UNFINISHED_FILE}
    return any(not (name.startswith(".") and name.endswith(_PARTIAL)) for name in names)


def _require_empty(path: Path, advice: str) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest == path and (not path.is_dir() or _holds_results(path)):
        raise UserError(f"{path} already exists and would be overwritten; {advice}")
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"cannot write {path}: {nearest} is not a writable folder")
