"""A user's own controller, whether it is written for many rigs at once or for one."""

import contextlib
import copy
import dis
import inspect
import re
from collections import deque
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.observation import Observations, OneObservation
from furuta_ros.errors import UserError
from furuta_ros.policy.controller import Controller, Gain, Policy
from furuta_ros.policy.user_code import (
    CALL_LIMIT_PER_RIG_S,
    CALL_LIMIT_S,
    LOAD_LIMIT_S,
    UserCode,
    one_each,
    wanted_arguments,
)

OBJECT_NAME = "__main__:controller"
"""What a controller is called if it is given as an object, as from a notebook."""
# What NumPy says when an array is used as a number.
_AS_A_NUMBER = re.compile(
    "is ambiguous|to Python scalars|format string passed|define __round__|element with a sequence"
)
_REPLAYED_TICKS = 500


class UserController(UserCode, Controller):
    """A class that is named as `FILE.py:Class` or `module:Class`, or else a class or an object.

    Its `__init__` waits for the first call or reset. So it sees the gains that were set before,
    and a launch can check the class without taking the files or devices that it opens.

    If it turns out to use or return plain numbers, each rig gets an instance of its own.
    """

    def __init__(self, given: Any, contract: Contract, rig: RigParams) -> None:
        """Raises `UserError`."""
        super().__init__("controller", given if isinstance(given, str) else OBJECT_NAME)
        self._contract, self._rig, self._is_built = contract, rig, False
        self._is_for_one, self._instances, self._calls = False, list[Any](), 0
        self._count, self._earlier = 0, deque[Array](maxlen=_REPLAYED_TICKS)
        self.has_lost_state = False
        """That turned out only in the middle of this episode, so the instances began too late."""
        with self._watched(LOAD_LIMIT_S):
            self._source = self._find("class", inspect.isclass) if isinstance(given, str) else given
            is_class = inspect.isclass(self._source)
            self.__wrapped__: Any = self._source.__new__(self._source) if is_class else given
            call = type(self.__wrapped__).__call__
            if not callable(self.__wrapped__) or call is Controller.__call__:
                raise UserError(f"{self.name} has no method __call__(self, observations)")
            with contextlib.suppress(Exception):  # Few objects need this copy, and some allow none.
                self._source = self._source if is_class else copy.deepcopy(given)
        self._function = given if inspect.isfunction(given) else call
        self._point_at(self._function)

    def __call__(self, observations: Array) -> Array:
        if not self._is_built:
            self.reset()
        count, self._calls = len(observations), self._calls + 1
        if self._count not in (0, count) and not hasattr(self.__wrapped__, "reset"):
            self._start_again()  # It has no other way to forget the rigs that it last saw.
        self._count = count
        if not self._is_for_one:
            if (actions := self._answer_all(observations)) is not None:
                return actions
            self._is_for_one, self.has_lost_state = True, count > 1 and self._calls > 1
            self._start_again()  # Its state may hold arrays by now.
            while self._earlier:  # A real rig cannot begin its episode again.
                self._answer_each(self._earlier.popleft())
        return self._answer_each(observations)

    def reset(self, ended: Array | None = None) -> None:
        with self._watched(CALL_LIMIT_S if self._is_built and ended is None else LOAD_LIMIT_S):
            if not self._is_built:
                self._build(self.__wrapped__, dict(vars(self.__wrapped__)))
                self._is_built, ended = True, None
            if ended is not None and len(self._instances) > 1:
                for row in np.flatnonzero(ended):
                    self._instances[row] = self._another()
            elif ended is None or not self._is_for_one or np.any(ended):
                Policy(self._contract, self.__wrapped__).reset(None if self._is_for_one else ended)
            if ended is None:
                self._instances, self._calls, self.has_lost_state = [], 0, False
                self._earlier.clear()

    def _answer_all(self, observations: Array) -> Array | None:
        """None if it turns out to be written for one rig."""
        count = len(observations)
        with self._watched(CALL_LIMIT_S + CALL_LIMIT_PER_RIG_S * count):
            try:
                returned = self.__wrapped__(Observations(observations, self._contract))
                if returned is None or count == 1 or np.size(returned) != 1:
                    self._earlier += [observations.copy()] if count == 1 else []
                    return _actions(returned, count)
            except (TypeError, ValueError) as error:
                if not _AS_A_NUMBER.search(str(error)):
                    raise
        return None

    def _answer_each(self, observations: Array) -> Array:
        if len(self._instances) != (count := len(observations)):
            with self._watched(LOAD_LIMIT_S):
                if count > 1:
                    _require_no_shared_state(self._function)
                self._instances = [
                    self._another() if count > 1 else self.__wrapped__ for _ in range(count)
                ]
        seen = OneObservation(observations, self._contract)
        with self._watched(CALL_LIMIT_S + CALL_LIMIT_PER_RIG_S * count):
            answers = (each(seen[row : row + 1]) for row, each in enumerate(self._instances))
            return np.concatenate([_actions(each, 1) for each in answers])

    def _start_again(self) -> None:
        """Make the first instance as new. It stays the same object, with the same gains."""
        first, source = Policy(self._contract, instance := self.__wrapped__), self._source
        if source is instance or not hasattr(instance, "__dict__"):
            return
        gains = {name: getattr(instance, name) for name in first.gains}
        with self._watched(LOAD_LIMIT_S):
            vars(instance).clear()
            if not inspect.isclass(source):
                vars(instance).update(copy.deepcopy(vars(source), {id(source): instance}))
            self._build(instance, gains)
            first.reset()

    def _another(self) -> Any:
        source, first = self._source, Policy(self._contract, self.__wrapped__)
        instance: Any = source.__new__(source) if inspect.isclass(source) else copy.deepcopy(source)
        self._build(instance, {name: getattr(first.tunable, name) for name in first.gains})
        Policy(self._contract, instance).reset()
        return instance

    def _build(self, instance: Any, gains: dict[str, Any]) -> None:
        policy = Policy(self._contract, instance)
        if inspect.isclass(self._source):
            vars(instance).update(gains)
            offered = {"contract": self._contract, "rig": self._rig}
            instance.__init__(**wanted_arguments(type(instance), offered))
        if any(isinstance(value, Gain) for value in vars(instance).values()):
            raise UserError("declare each Gain in the class, not in __init__")
        for name in policy.gains:  # A dataclass's __init__ writes the defaults.
            policy.set_gain(name, gains.get(name, getattr(instance, name)))


def has_lost_state(policy: Policy) -> bool:
    """Whether the last batch of episodes must be run again, now that each rig has an instance."""
    inner = getattr(policy.controller, "balance", policy).controller
    return isinstance(inner, UserController) and inner.has_lost_state


def _require_no_shared_state(function: Any) -> None:
    code = getattr(function, "__code__", None)
    for step in dis.get_instructions(code) if code else ():
        is_nonlocal = step.opname == "STORE_DEREF" and step.argval in function.__code__.co_freevars
        if is_nonlocal or step.opname == "STORE_GLOBAL":
            raise UserError(
                f"all twins would share its variable {step.argval}; write a class, and keep that "
                f"as self.{step.argval}"
            )


def _actions(returned: Any, count: int) -> Array:
    is_number = count == 1 and returned is not None and np.ndim(returned) == 0
    actions = one_each([returned] if is_number else returned, count, "an action")
    return actions.clip(-1, 1).astype(np.float32)
