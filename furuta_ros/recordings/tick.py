"""What one tick of a running rig came to. The message `RigStatus` carries the same fields."""

import enum
import math
from typing import Any, NamedTuple

from furuta_ros.contract import Sample


class RigState(enum.IntEnum):
    """As in RigStatus.msg."""

    RESETTING, READY, RUNNING, STOPPED, FAULT = range(5)


class Activity(enum.StrEnum):
    """What the runner does or waits for, where its state does not tell."""

    USUAL, CHECKING, PARKING, NEEDS_CENTRING = "", "checking", "parking", "needs centring"
    AWAITING_LIFT = "waiting for the pendulum to be lifted"


class Tick(NamedTuple):
    """One tick. RigStatus.msg explains the fields from `state` to `missed_ticks`."""

    sample: Sample | None
    """None if the rig could not be read."""
    time_s: float
    """It never goes back, though a twin's samples start from zero with each episode."""
    state: RigState = RigState.RUNNING
    episode: int = 1
    step: int = 0
    engaged: bool = False
    ended: str = ""
    reason: str = ""
    tick_s: float = 0.0
    answered: bool = False
    latency_s: float = 0.0
    applied_action: float = math.nan
    missed_ticks: int = 0
    arm_target_rad: float = math.nan

    def status_fields(self) -> dict[str, Any]:
        """The fields that a `RigStatus` has too."""
        return {name: getattr(self, name) for name in STATUS_FIELDS} | {"state": int(self.state)}


STATUS_FIELDS = Tick._fields[2:-1]
