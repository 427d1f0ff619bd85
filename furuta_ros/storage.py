"""Writing users' results: never half a file, and never over something that is already there."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from furuta_ros.errors import UserError

LOCK_FILE = ".lock"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write `path` anew, so that a crash or a full disk leaves the old file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step."""
    with replacing(path) as partial:
        partial.write_bytes(content)


def require_vacant(path: Path, advice: str = "choose another name") -> None:
    """Refuse an output path that holds more than an empty folder, or that cannot be written."""
    require_unlocked(path)
    _require_empty(path, advice)


def require_unlocked(folder: Path) -> None:
    """Refuse a folder that a running program holds."""
    if os.path.exists(folder / LOCK_FILE):  # noqa: PTH110
        os.close(take_lock(folder))


def take_lock(folder: Path) -> int:
    """Hold a folder until the descriptor that this returns is closed, or the process ends."""
    descriptor = os.open(folder / LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.fstat(descriptor).st_nlink:  # Its holder has just finished, and removed it.
            raise BlockingIOError
    except BlockingIOError:
        os.close(descriptor)
        raise UserError(
            f"another learner is using {folder}; wait until it ends, or choose another folder"
        ) from None
    except OSError:  # Some network file systems have no locks, and must do without.
        pass
    return descriptor


@contextlib.contextmanager
def holding(folder: Path, vacant_advice: str | None = None) -> Iterator[None]:
    """Be a folder's only writer. With the advice, it must be vacant. Leaves no empty folder."""
    if vacant_advice:
        require_vacant(folder, vacant_advice)
    made = [place for place in (folder, *folder.absolute().parents) if not place.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = take_lock(folder)
    try:
        if vacant_advice:
            _require_empty(folder, vacant_advice)
        yield
    finally:
        with contextlib.suppress(OSError):
            (folder / LOCK_FILE).unlink()
            for place in made:
                place.rmdir()
        os.close(descriptor)


def _require_empty(path: Path, advice: str) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest == path and (not path.is_dir() or {*os.listdir(path)} - {LOCK_FILE}):  # noqa: PTH208
        raise UserError(f"{path} already exists and would be overwritten; {advice}")
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"cannot write {path}: {nearest} is not a writable folder")


def free_name(stem: str, suffix: str) -> Path:
    """The first of `stem.suffix`, `stem-2.suffix` and so on that is not in the current folder."""
    names = (Path(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())
