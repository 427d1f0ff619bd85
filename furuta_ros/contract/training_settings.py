"""The settings of `furuta train`, which a settings file may hold beside the contract's keys."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from furuta_ros.contract.keys import Keys

SETTINGS_FILE = "settings.yaml"
MAX_LAYERS, MAX_UNITS = 6, 1024


class TrainingSettings(Keys):
    """The recipe of any learning. `learning/sac/recipe.py` suits the unset keys to a contract."""

    adaptive: bool = False
    """Train the adaptive policy, for all rigs."""
    seed: int = Field(0, ge=0, le=2**32 - 1)
    """Random seed."""
    steps: int | None = Field(None, ge=1, le=10**9)
    """Train for this many steps. Unset: until the policy is reliable."""
    reward_terms: str = ""
    """The user's own terms that `--reward-term` named, between semicolons."""
    hidden: str = "64,64"
    """The units in each hidden layer of the actor and of the critics, as in `64,64`."""
    discount: float = Field(0.99, gt=0, le=0.9999)
    """What a reward is worth for each step that it lies ahead. Unset: a horizon of 2 s."""
    return_steps: int = Field(3, ge=1, le=50)
    """Steps of real reward that a critic's target sums before it trusts itself. Unset: 60 ms."""
    batch_size: int = Field(128, ge=2, le=8192)
    """Transitions in each update."""
    optimizer: Literal["soap", "adam"] = "adam"
    """What turns gradients into steps. adam needs more updates, but suits very wide layers."""
    learning_rate: float = Field(9e-3, gt=0, le=1)
    """The size of the critics' steps at the start of the first pass."""
    actor_rate_factor: float = Field(1.0, gt=0, le=100)
    """The learning rate of the actor and the temperature, over that of the critics."""
    actor_interval: int = Field(1, ge=1, le=100)
    """The actor and the temperature learn in one of this many updates."""
    target_rate: float = Field(0.12, gt=0, le=1)
    """The share by which the target critics move towards the critics in an update (τ)."""
    average_rate: float = Field(0.01, gt=0, le=1)
    """The same share for the moving average of the actor, which is what gets saved."""
    initial_temperature: float = Field(0.1, gt=0, le=100)
    """How much randomness in the actions is worth at the start."""
    target_entropy: float = Field(-1.0, ge=-20, le=0.69)
    """The randomness that the temperature is steered to keep."""
    smoothness: float = Field(0.5, ge=0, le=1000)
    """The cost of a change of action from one step to the next."""
    upright_smoothness: float = Field(0.0, ge=0, le=1000)
    """More of that cost near upright. It needs both speeds and the action in each frame."""
    fall_cost_s: float = Field(0.0, ge=0, le=10)
    """Leaving upright costs so many seconds of the reward for it. It needs whole frames too."""
    updates_per_round: int = Field(24, ge=1, le=10_000)
    """Updates for each round of 512 steps."""
    replay_capacity: int = Field(200_000, ge=10_000, le=2_000_000)
    """The number of newest transitions that are learned from."""
    trim_gain_per_s: float = Field(0.15, ge=0, le=10)
    """How fast the trim, which is the policy's only memory, centres the arm. 0 is no trim."""
    trim_limit: float = Field(0.4, gt=0, le=5)
    """The most that the trim adds to the action."""
    delay_practice: bool = True
    """Practise and test with more delay, and aim for little chatter. It needs 4 whole frames."""
    practice_spread: float = Field(1.3, ge=0, le=10)
    """Practice varies the pendulum's length and the bias this many times as widely as the rig."""
    curve_interval: int | None = Field(None, ge=512, le=10**9)
    """Add a point to the curve of success after every so many steps. It changes no learning."""

    @model_validator(mode="before")
    @classmethod
    def _leave_null_unset(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value is not None or key == "steps"}

    @field_validator("hidden", mode="before")
    @classmethod
    def _check_layers(cls, value: Any) -> str:
        words = re.split(r"[\s,x]+", str(value).strip("[](), "))
        are_sizes = all(word.isdecimal() and 0 < int(word) <= MAX_UNITS for word in words)
        if len(words) > MAX_LAYERS or not are_sizes:
            raise ValueError(
                f"it must be up to {MAX_LAYERS} sizes of 1 to {MAX_UNITS}, as in 64,64"
            )
        return ",".join(str(int(word)) for word in words)

    @property
    def layers(self) -> list[int]:
        return list(map(int, self.hidden.split(",")))

    @property
    def term_names(self) -> list[str]:
        return [name for name in self.reward_terms.split(";") if name]
