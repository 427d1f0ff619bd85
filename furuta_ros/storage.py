"""Writing users' results: never half a file, and never over something that is already there."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from furuta_ros.errors import UserError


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
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest == path and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} already exists and would be overwritten; {advice}")
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"cannot write {path}: {nearest} is not a writable folder")


def free_name(stem: str, suffix: str) -> Path:
    """The first of `stem.suffix`, `stem-2.suffix` and so on that is not in the current folder."""
    names = (Path(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())
