"""The settings of `furuta train`, which a settings file may hold beside the contract's keys."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from furuta_ros.contract.keys import Keys

SETTINGS_FILE = "settings.yaml"
MAX_LAYERS, MAX_UNITS = 6, 1024


class TrainingSettings(Keys):
    """A key that is not set takes the value that suits the contract. A run saves them all."""

    adaptive: bool = False
    """Train the adaptive policy, for all rigs."""
    seed: int = Field(0, ge=0, le=2**32 - 1)
    """Of all chance in the run."""
    steps: int | None = Field(None, ge=1, le=10**9)
    """Train for this many steps. Unset: until the policy is reliable."""
    reward_terms: str = ""
    """The user's own terms that `--reward-term` named, between semicolons."""
    hidden: str | None = None
    """The units in each hidden layer of the actor and of the critics, as in `64,64`."""
    discount: float | None = Field(None, gt=0, le=0.9999)
    """What a reward is worth for each step that it lies ahead. Unset: a horizon of 2 s."""
    return_steps: int | None = Field(None, ge=1, le=50)
    """Steps of real reward that a critic's target sums before it trusts itself. Unset: 60 ms."""
    batch_size: int | None = Field(None, ge=2, le=8192)
    """Transitions in each update."""
    optimizer: Literal["soap", "adam"] | None = None
    """What turns gradients into steps. adam needs more updates, but suits very wide layers."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """The size of the critics' steps at the start of the first pass."""
    actor_rate_factor: float | None = Field(None, gt=0, le=100)
    """The learning rate of the actor and the temperature, over that of the critics."""
    actor_interval: int | None = Field(None, ge=1, le=100)
    """The actor and the temperature learn in one of this many updates."""
    target_rate: float | None = Field(None, gt=0, le=1)
    """The share by which the target critics move towards the critics in an update (τ)."""
    average_rate: float | None = Field(None, gt=0, le=1)
    """The same share for the moving average of the actor, which is what gets saved."""
    initial_temperature: float | None = Field(None, gt=0, le=100)
    """How much randomness in the actions is worth at the start."""
    target_entropy: float | None = Field(None, ge=-20, le=0.69)
    """The randomness that the temperature is steered to keep."""
    smoothness: float | None = Field(None, ge=0, le=1000)
    """The cost of a change of action from one step to the next."""
    upright_smoothness: float | None = Field(None, ge=0, le=1000)
    """More of that cost near upright. It needs both speeds and the action in each frame."""
    updates_per_round: int | None = Field(None, ge=1, le=10_000)
    """Updates for each round of 512 steps."""
    replay_capacity: int | None = Field(None, ge=10_000, le=2_000_000)
    """The number of newest transitions that are learned from."""

    @field_validator("hidden", mode="before")
    @classmethod
    def _check_layers(cls, value: Any) -> str | None:
        if value is None:
            return None
        words = re.split(r"[\s,x]+", str(value).strip("[](), "))
        if len(words) > MAX_LAYERS or not all(
            w.isdecimal() and 0 < int(w) <= MAX_UNITS for w in words
        ):
            raise ValueError(
                f"it must be up to {MAX_LAYERS} sizes of 1 to {MAX_UNITS}, as in 64,64"
            )
        return ",".join(str(int(word)) for word in words)

    @property
    def term_names(self) -> list[str]:
        return [name for name in self.reward_terms.split(";") if name]
