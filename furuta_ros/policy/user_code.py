"""A user's own controller, reward term or driver, run so that each failure names its line."""

import contextlib
import importlib
import inspect
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.contract.observation import Observations
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.policy.user_imports import LIBRARIES, UserImports

# Code that takes longer than this has hung. A call has more time for each rig of its batch.
LOAD_LIMIT_S, CALL_LIMIT_S, CALL_LIMIT_PER_RIG_S = 60.0, 3.0, 0.02


class UserCode:
    """Something that a user names as `FILE.py:name` or `package.module:name`."""

    def __init__(self, role: str, name: str) -> None:
        self._place, _, self.name = name.rpartition(":")
        self._role = role
        if self._place.lower().endswith(".py") and not Path(self._place).expanduser().is_file():
            raise UserError(f"{self._place} does not exist")
        # A file may import the files beside it, and a module may lie in the current folder.
        self._in_force: Callable[[], Any] = UserImports(
            Path(self._place).expanduser().absolute().parent
        ).in_force

    def _find(self, kind: str, is_of_kind: Callable[[Any], bool]) -> Any:
        members = dict(inspect.getmembers(_import(self._place), is_of_kind))
        if self.name not in members:
            raise unknown_name(kind, self.name, members or ["none"])
        return members[self.name]

    def _point_at(self, function: Any) -> None:
        """Blame this function for a failure that has no line of its own."""
        if code := getattr(inspect.unwrap(function), "__code__", None):
            self._place = f"{code.co_filename}, line {code.co_firstlineno}"

    @contextlib.contextmanager
    def _watched(self, limit_s: float) -> Iterator[None]:
        """Turn all that the user's code raises, and a hang, into one `UserError`."""

        def give_up(*_: object) -> None:
            if not sys.gettrace():  # A debugger may take its time. `except Exception` misses this.
                raise SystemExit(f"it has not returned after {round(limit_s) or limit_s} s")

        is_main = threading.current_thread() is threading.main_thread()
        if has_alarm := is_main and sys.platform != "win32":
            handler = signal.signal(signal.SIGALRM, give_up)
            timer = signal.setitimer(signal.ITIMER_REAL, limit_s, 0.1)
        try:
            with self._in_force():
                yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [each for each in frames if self._is_users(each.filename)]
            place = f"{own[-1].filename}, line {own[-1].lineno}" if own else self._place
            is_ours = isinstance(error, UserError) or frames[-1].name == give_up.__name__
            cause = error if is_ours else f"{type(error).__name__}: {error}"
            raise UserError(f"the {self._role} failed in {place}: {cause}") from error
        finally:
            if has_alarm:
                signal.setitimer(signal.ITIMER_REAL, *timer)
                signal.signal(signal.SIGALRM, handler)

    def _is_users(self, file: str) -> bool:
        return not file.startswith(("<", *LIBRARIES)) or self._place.startswith(file)


class UserRewardTerm(UserCode):
    """The function that `FILE.py:function` or `package.module:function` names."""

    def __init__(self, name: str, contract: Contract) -> None:
        if ":" not in name:
            raise UserError(f"name the reward term's function too, as in {name}:my_term")
        super().__init__("reward term", name)
        self._contract = contract
        with self._watched(LOAD_LIMIT_S):
            self._function = self._find("function", inspect.isfunction)
            self.source = Path(inspect.unwrap(self._function).__code__.co_filename).read_bytes()
        self._point_at(self._function)

    def __call__(self, observations: Array, actions: Array) -> Array:
        """The term (N,), for the actions (N,) and the observations (N, D) that they led to."""
        with self._watched(CALL_LIMIT_S):
            returned = self._function(Observations(observations, self._contract), actions.copy())
            return one_each(returned, len(actions), "a reward")[:, 0]


def wanted_arguments(chosen: type, offered: dict[str, Any]) -> dict[str, Any]:
    """Those of two arguments that a user's class takes. None does not replace a default."""
    wanted = inspect.signature(chosen).parameters
    required = [name for name, each in wanted.items() if each.default is each.empty]
    required = [name for name in required if not str(wanted[name]).startswith("*")]
    if len(required) == 2 and set(required) != offered.keys():  # Both, by other names.
        offered = dict(zip(required, offered.values(), strict=True))
    return {k: v for k, v in offered.items() if k in required or (k in wanted and v is not None)}


def one_each(returned: Any, count: int, what: str) -> Array:
    values = np.asarray(returned, np.float64)
    if values.shape not in ((count, 1), (count,)):
        found = "None" if returned is None else f"shape {values.shape}"
        raise UserError(f"it returned {found}, not {what} for each rig: ({count}, 1)")
    if not np.isfinite(values).all():
        raise UserError(f"it returned NaN or infinity, and {what} must be finite")
    return values.reshape(count, 1)


def _import(source: str) -> ModuleType:
    path = Path(source).expanduser().absolute()
    if not source.lower().endswith(".py"):
        return importlib.import_module(source)
    module = sys.modules[f"controller_{path.stem}"] = ModuleType(f"controller_{path.stem}")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
