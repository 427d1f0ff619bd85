"""Keeps the modules of one user's file apart from those of every other.

Python keeps one module of each name for the whole process. So if two controllers in different
folders each `import helper`, the second would get the first one's.
"""

import contextlib
import pkgutil
import sys
import sysconfig
import threading
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType

LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))
"""The folders of this package, of Python's own modules and of the installed ones."""
_ONE_AT_A_TIME = threading.RLock()


class UserImports:
    """The modules that one user's file has imported from its folder, or from any that it adds.

    They are in `sys.modules`, and those folders are in `sys.path`, only while that file's code
    runs. A folder that is on the caller's own path stays shared with the caller.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder.resolve(), [str(folder)]
        self._modules: dict[str, ModuleType] = {}
        self._names = {each.name for each in pkgutil.iter_modules(self._path)}
        self._names |= {each.name for each in folder.glob("*/")}  # These need no __init__.py.

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        """Run the user's code in this block."""
        with _ONE_AT_A_TIME:
            wanted = self._names.union(self._modules) & sys.modules.keys()
            hidden = _take_out([name for name in wanted if self._is_anothers(name)])
            callers_path, callers_modules = sys.path[:], set(sys.modules)
            sys.path[:0] = self._path
            sys.modules.update(self._modules)
            try:
                yield
            finally:
                added = [e for e in sys.path if e not in callers_path and not _is_library(str(e))]
                self._keep_own(sys.modules.keys() - callers_modules, added, callers_path)
                sys.modules.update(hidden)
                known = {*callers_path, *self._path}  # What a library has added stays.
                sys.path[:] = [*callers_path, *(e for e in sys.path if e not in known)]

    def _keep_own(self, new: set[str], added: list[str], callers_path: list[str]) -> None:
        """Of the `new` modules, take out those that came from the folders `added` to the path."""
        self._path = list(dict.fromkeys([*added, *self._path]))
        names = {name for name in new if "." not in name}
        if unknown := names - self._modules.keys():
            own = {Path(e).resolve() for e in added} - {Path(e).resolve() for e in callers_path}
            names -= {name for name in unknown if _source_folder(name) not in own}
        self._modules = _take_out(names)

    def _is_anothers(self, name: str) -> bool:
        """Whether the imported module `name` is a user's, but not the one in our folder."""
        return name in self._modules or _source_folder(name) not in (None, self._folder)


def _source_folder(name: str) -> Path | None:
    """The folder from which a user's module was imported. None for a library's."""
    module = sys.modules[name]
    place = next(iter(getattr(module, "__path__", ())), None) or getattr(module, "__file__", None)
    if not isinstance(place, str) or _is_library(place):
        return None
    return Path(place).parent.resolve()


def _is_library(path: str) -> bool:
    return path.startswith(LIBRARIES) or "site-packages" in path or "dist-packages" in path


def _take_out(names: Collection[str]) -> dict[str, ModuleType]:
    """Remove these modules from `sys.modules`, with those inside them, and return them all."""
    packages = tuple(f"{name}." for name in names if hasattr(sys.modules[name], "__path__"))
    inside = [name for name in list(sys.modules) if name.startswith(packages)] if packages else []
    return {name: sys.modules.pop(name) for name in {*names, *inside}}
