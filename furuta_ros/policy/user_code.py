"""A user's own controller class, run so that each of its failures names a file and a line."""

import contextlib
import importlib
import inspect
import signal
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.observation import Observations
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.policy.controller import Controller, Policy

# Code that takes longer than this has hung. A call has more time for each rig of its batch.
LOAD_LIMIT_S, CALL_LIMIT_S, CALL_LIMIT_PER_RIG_S = 60.0, 3.0, 0.02
_LIBRARIES = ("<", str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))


class UserController(Controller):
    """The class that `FILE.py:Class` or `package.module:Class` names. Raises `UserError`."""

    def __init__(self, name: str, contract: Contract, rig: RigParams) -> None:
        source, _, class_name = name.rpartition(":")
        if source.lower().endswith(".py") and not Path(source).expanduser().is_file():
            raise UserError(f"{source} does not exist")
        self._contract, self._place = contract, source
        with self._watched(LOAD_LIMIT_S):
            members = vars(_import(source)).items()
        classes = {k: v for k, v in members if inspect.isclass(v) and "__call__" in dir(v)}
        if class_name not in classes:
            advice = unknown_name("class", class_name, classes) if classes else "it has no class"
            raise UserError(f"{source}: {advice} (a controller is a class with a __call__ method)")
        if code := getattr(inspect.unwrap(classes[class_name].__call__), "__code__", None):
            self._place = f"{code.co_filename}, line {code.co_firstlineno}"
        with self._watched(LOAD_LIMIT_S):
            wanted = inspect.signature(classes[class_name]).parameters
            offered = {"contract": contract, "rig": rig}
            given = {key: value for key, value in offered.items() if key in wanted}
            required = [
                each for each in wanted.values() if "=" not in str(each) and "*" not in str(each)
            ]
            in_order = () if given else (contract, rig)[: len(required)]
            self.__wrapped__: Any = classes[class_name](*in_order, **given)
        self.reset()

    def __call__(self, observations: Array) -> Array:
        count = len(observations)
        with self._watched(CALL_LIMIT_S + CALL_LIMIT_PER_RIG_S * count):
            returned = self.__wrapped__(Observations(observations, self._contract))
            actions = np.asarray(returned, np.float64)
            if actions.shape not in ((count, 1), (count,)):
                found = "None" if returned is None else f"shape {actions.shape}"
                raise UserError(f"it returned {found}, not an action for each rig: ({count}, 1)")
            if not np.isfinite(actions).all():
                raise UserError("it returned NaN or infinity, and an action must be finite")
        return actions.reshape(count, 1).clip(-1, 1).astype(np.float32)

    def reset(self, ended: Array | None = None) -> None:
        with self._watched(CALL_LIMIT_S):
            Policy(self._contract, self.__wrapped__).reset(ended)

    @contextlib.contextmanager
    def _watched(self, limit_s: float) -> Iterator[None]:
        """Turn all that the user's code raises, and a hang, into one `UserError`."""

        def give_up(*_: object) -> None:
            raise SystemExit(f"it has not returned after {limit_s:.0f} s")  # No `except Exception`.

        has_alarm = (
            sys.platform != "win32" and threading.current_thread() is threading.main_thread()
        )
        if has_alarm:
            handler = signal.signal(signal.SIGALRM, give_up)
            timer = signal.setitimer(signal.ITIMER_REAL, limit_s, 0.1)
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                f
                for f in frames
                if not f.filename.startswith(_LIBRARIES) or f.filename in self._place
            ]
            place = f"{own[-1].filename}, line {own[-1].lineno}" if own else self._place
            is_ours = isinstance(error, UserError) or frames[-1].name == give_up.__name__
            cause = error if is_ours else f"{type(error).__name__}: {error}"
            raise UserError(f"the controller failed in {place}: {cause}") from error
        finally:
            if has_alarm:
                signal.setitimer(signal.ITIMER_REAL, *timer)
                signal.signal(signal.SIGALRM, handler)


def _import(source: str) -> ModuleType:
    """A module may lie in the current folder, and a file may import the files beside it."""
    path, is_file = Path(source).expanduser().absolute(), source.lower().endswith(".py")
    sys.path.append(str(path.parent))
    if not is_file:
        return importlib.import_module(source)
    module = sys.modules[f"controller_{path.stem}"] = ModuleType(f"controller_{path.stem}")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
