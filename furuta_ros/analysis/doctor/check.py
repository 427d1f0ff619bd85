"""The result of a check, and the person who may be asked during one."""

from typing import Any, NamedTuple


class Check(NamedTuple):
    """The result of one check."""

    name: str
    finding: str
    advice: str = ""
    """Empty if the check passed."""
    warning: str = ""
    """What could be better, in a check that passed."""
    mend: tuple[tuple[str, Any], ...] = ()
    """The keys of the rig file that it has found, with their values."""

    def __str__(self) -> str:
        verdict = "FAIL" if self.advice else "warn" if self.warning else "ok"
        more = self.advice or self.warning
        return f"{verdict:<5}{self.name}: {self.finding}" + (f"\n     {more}" if more else "")


class Bystander:
    """The person at the rig. This one hears nothing and has no answers."""

    def tell(self, words: str) -> None:
        """Say what is about to happen."""

    def saw_counter_clockwise(self) -> bool | None:
        """Whether the arm first turned that way, seen from above."""
        return None

    def measures_arm_m(self) -> float | None:
        """The distance from the motor's axis to the pendulum."""
        return None

    def does_by_hand(self, task: str) -> bool:
        """Whether they have done it."""
        return False


def to_set(name: str, finding: str, key: str, value: float) -> Check:
    """A failed check that one key of the rig file cures."""
    advice = f"set {key}: {str(value).lower()} in the rig file"
    return Check(name, finding, advice, mend=((key, value),))
