"""Running a policy on a rig."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from furuta_ros.drivers.address import Address
from furuta_ros.errors import UserError
from furuta_ros.policy.arm_target import choose_target
from furuta_ros.policy.rig_choice import RigArgument
from furuta_ros.policy.setup import resolve
from furuta_ros.recordings.recording import Recording


def run(
    policy: Callable[..., Any] | str | Path,
    *,
    duration_s: float,
    port: str = "",
    driver: str = "",
    rig: RigArgument = None,
    config: str | Path | None = None,
    gains: Mapping[str, Any] | None = None,
    start: str = "hanging",
    target: str | None = None,
    centred: bool = False,
) -> Recording:
    """Run one episode on a real or an emulated rig, as `furuta run` does. This moves the motor.

    Centre the arm and let the pendulum hang first. It says on standard error what the rig is doing.

    Args:
        policy, rig, config, gains, target: As for `evaluate`.
        duration_s: The episode's length, in s.
        port: The serial port. Default: the only USB one.
        driver: `quanser`, or a driver class.
        start: `hanging`, `swing-up` for ours to hand over at the top, or `lifted` by hand.
        centred: The arm is at its centre, even if the last run did not park it.

    Returns:
        The run, with any fault that ended it.
    """
    from furuta_ros.runner.local import open_run
    from furuta_ros.runner.runner import RunPlan

    setup = resolve(policy, config, rig, gains, {"episode_length_s": duration_s}, True, start=start)
    aim = choose_target(target, 0.0, setup.rig)
    setup.policy.reset()  # A user's __init__ may be slow, or fail.
    with open_run(setup, Address(str(port), driver), RunPlan(1, is_centred=centred)) as local:
        local.arm_target_rad = aim
        local.play(setup.policy)
    if not (recording := local.history.recording()).episodes:
        raise UserError(f"no episode has run: {local.runner.reason}")
    return recording
