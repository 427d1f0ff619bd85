"""What a controller is, the gains that it may declare, and the policy that holds it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from furuta_ros.contract import Array, Contract, observation_fields
from furuta_ros.errors import UserError, unknown_name

GAIN_PREFIX = "gains."


class Controller(Protocol):
    """A function from the observations of N rigs to their actions. It may keep state for each."""

    def __call__(self, observations: Array) -> Array:
        """Actions (N, 1) for observations (N, D). The next observation says what was applied."""

    def reset(self, ended: Array | None = None) -> None:
        """Forget the rigs that the mask `ended` picks. With no mask, forget all, and N too."""
        return


@dataclass(frozen=True, eq=False)
class Gain:
    """A number that can be tuned while a controller runs.

    Declare it in the class, as `kp = Gain(4, 0, 10)`. In a method, `self.kp` is its present value.

    Args:
        default: Its value unless another is set.
        low: The lowest value that it may be given.
        high: The highest.
        description: Its help text, in ROS and on the page.
    """

    default: float
    low: float
    high: float
    description: str = ""

    def __post_init__(self) -> None:
        self.check("its default", self.default)

    def __get__(self, controller: object, owner: type) -> float:
        """Once a gain is set, the controller's own attribute hides this default."""
        return float(self.default)

    def check(self, name: str, value: Any) -> float:
        """`value`, which may be text, as a number. Raises `UserError` unless it is in range."""
        try:
            if self.low <= (number := float(str(value))) <= self.high:
                return number
        except ValueError:
            pass
        limits = f"it must be a number from {self.low:g} to {self.high:g}"
        raise UserError(f"gain {name} is {str(value)[:80]!r}, but {limits}")


@dataclass(frozen=True)
class Policy(Controller):
    """A controller, and the contract under which it acts. A plain function is a controller too."""

    contract: Contract
    controller: Callable[[Array], Array]
    source: str = field(default="", compare=False)
    """The folder or file that it was loaded from, which may hold its own rig."""

    def __call__(self, observations: ArrayLike) -> Array:
        """Answer one tick's observations. A policy may remember, so call it once a tick.

        Args:
            observations: Those of N rigs, (N, D).

        Returns:
            Actions from -1 to 1, (N, 1).
        """
        values = np.asarray(observations, dtype=np.float32)
        if values.shape[1:] != (self._width,):
            raise ValueError(
                f"observations must have shape (N, {self._width}), not {values.shape}. For an "
                "environment that fits this policy, give gymnasium.make the argument policy="
            )
        return self.controller(values)

    @cached_property
    def _width(self) -> int:
        return len(observation_fields(self.contract))

    def reset(self, ended: Array | None = None) -> None:
        """Forget the past, as an episode starts.

        Args:
            ended: A boolean mask (N,) of the rigs to forget. Without it, all are, and N may change.
        """
        if reset := getattr(self.controller, "reset", None):
            reset() if ended is None else reset(ended)

    @property
    def tunable(self) -> object:
        """The object whose attributes the gains are."""
        return getattr(self.controller, "__wrapped__", self.controller)

    @property
    def gains(self) -> dict[str, Gain]:
        """The gains that the controller declares, by name."""
        members = inspect.getmembers_static(type(self.tunable))
        return {name: member for name, member in members if isinstance(member, Gain)}

    @property
    def dials(self) -> dict[str, Gain]:
        """The gains by their parameters' names, each with its present value as its default."""
        return {
            GAIN_PREFIX + name: replace(gain, default=getattr(self.tunable, name))
            for name, gain in self.gains.items()
        }

    def set_dial(self, name: str, value: float) -> None:
        self.set_gain(name.removeprefix(GAIN_PREFIX), value)

    def set_gain(self, name: str, value: Any) -> None:
        """Raises `UserError` for an unknown name, or a value out of range."""
        if not (gains := self.gains):
            raise UserError(f"there is no gain '{name[:80]}': this policy declares none")
        if name not in gains:
            raise unknown_name("gain", name, gains)
        vars(self.tunable)[name] = gains[name].check(name, value)
