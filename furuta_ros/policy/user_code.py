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
from furuta_ros.policy.controller import Controller, Gain, Policy

# Code that takes longer than this has hung. A call has more time for each rig of its batch.
LOAD_LIMIT_S, CALL_LIMIT_S, CALL_LIMIT_PER_RIG_S = 60.0, 3.0, 0.02
_LIBRARIES = ("<", str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))


class UserController(Controller):
    """The class that `FILE.py:Class` or `package.module:Class` names. Raises `UserError`.

    Its `__init__` waits for the first call or reset. So it sees the gains that were set before,
    and a launch can check the class without taking the files or devices that it opens.
    """

    def __init__(self, name: str, contract: Contract, rig: RigParams) -> None:
        source, _, class_name = name.rpartition(":")
        if source.lower().endswith(".py") and not Path(source).expanduser().is_file():
            raise UserError(f"{source} does not exist")
        self._contract, self._rig, self._place, self._is_built = contract, rig, source, False
        with self._watched(LOAD_LIMIT_S):
            classes = dict(inspect.getmembers(_import(source), inspect.isclass))
            if class_name not in classes:
                raise unknown_name("class", class_name, classes or ["none"])
            chosen = classes[class_name]
            self.__wrapped__: Any = chosen.__new__(chosen)
            if not callable(self.__wrapped__) or chosen.__call__ is Controller.__call__:
                raise UserError(f"{class_name} has no method __call__(self, observations)")
        if code := getattr(inspect.unwrap(chosen.__call__), "__code__", None):
            self._place = f"{code.co_filename}, line {code.co_firstlineno}"

    def __call__(self, observations: Array) -> Array:
        if not self._is_built:
            self.reset()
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
        with self._watched(CALL_LIMIT_S if self._is_built else LOAD_LIMIT_S):
            policy = Policy(self._contract, self.__wrapped__)
            if not self._is_built:
                self._build(policy)
                self._is_built, ended = True, None
            policy.reset(ended)

    def _build(self, policy: Policy) -> None:
        instance, offered = self.__wrapped__, {"contract": self._contract, "rig": self._rig}
        gains, wanted = dict(vars(instance)), inspect.signature(type(instance)).parameters
        required = [name for name, each in wanted.items() if each.default is each.empty]
        required = [name for name in required if not str(wanted[name]).startswith("*")]
        if len(required) == 2 and set(required) != offered.keys():  # Both, by other names.
            offered = dict(zip(required, offered.values(), strict=True))
        instance.__init__(**{key: value for key, value in offered.items() if key in wanted})
        if any(isinstance(value, Gain) for value in vars(instance).values()):
            raise UserError("declare each Gain in the class, not in __init__")
        for name in policy.gains:  # A dataclass's __init__ writes the defaults.
            policy.set_gain(name, gains.get(name, getattr(instance, name)))

    @contextlib.contextmanager
    def _watched(self, limit_s: float) -> Iterator[None]:
        """Turn all that the user's code raises, and a hang, into one `UserError`."""

        def give_up(*_: object) -> None:
            if not sys.gettrace():  # A debugger may take its time. `except Exception` misses this.
                raise SystemExit(f"it has not returned after {limit_s:.0f} s")

        is_main = threading.current_thread() is threading.main_thread()
        if has_alarm := is_main and sys.platform != "win32":
            handler = signal.signal(signal.SIGALRM, give_up)
            timer = signal.setitimer(signal.ITIMER_REAL, limit_s, 0.1)
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [each for each in frames if self._is_users(each.filename)]
            place = f"{own[-1].filename}, line {own[-1].lineno}" if own else self._place
            is_ours = isinstance(error, UserError) or frames[-1].name == give_up.__name__
            cause = error if is_ours else f"{type(error).__name__}: {error}"
            raise UserError(f"the controller failed in {place}: {cause}") from error
        finally:
            if has_alarm:
                signal.setitimer(signal.ITIMER_REAL, *timer)
                signal.signal(signal.SIGALRM, handler)

    def _is_users(self, file: str) -> bool:
        return not file.startswith(_LIBRARIES) or self._place.startswith(file)


def _import(source: str) -> ModuleType:
    """A module may lie in the current folder, and a file may import the files beside it."""
    path, is_file = Path(source).expanduser().absolute(), source.lower().endswith(".py")
    sys.path.insert(0, str(path.parent))
    if not is_file:
        return importlib.import_module(source)
    module = sys.modules[f"controller_{path.stem}"] = ModuleType(f"controller_{path.stem}")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
