"""The twins that a policy practises in, made from a fitted rig, and its scores in them."""

from collections.abc import Mapping, Sequence

from furuta_ros.contract import Array, Contract, RigParams, Scores
from furuta_ros.contract.scores import summarize
from furuta_ros.policy.saved import controller_from
from furuta_ros.sim.evaluation import run_episodes

CHECK_EPISODE_S = 6.5
EXTRA_DELAY_S, PRACTICE_COM_SPREAD = 0.004, 0.18
_DEFAULT = RigParams.parse({})
_SPREADS = {"com_spread", "delay_below_s", "delay_above_s", "lag_below_s", "lag_above_s"}
# A fit puts into these whatever it has no model for, so they may be far from the truth.
_CATCH_ALLS = {"viscous_friction_nm_s", "dry_friction_nm", "magnet_bend_rad", "tilt_forward_rad"}


def practice_twins(fitted: RigParams) -> list[RigParams]:
    """The fitted rig, and the same with a usual bearing and magnet on a level base.

    A rig changes, so both are randomised at least as widely as the default rig.
    """
    keys = {key: max(getattr(fitted, key), getattr(_DEFAULT, key)) for key in _SPREADS}
    keys["delay_above_s"] += EXTRA_DELAY_S
    keys["friction_factor"] = _DEFAULT.friction_factor
    # Each start takes a new zero, so a bias within the usual spread is that start's luck.
    is_luck = abs(fitted.sensor_bias_rad) <= _DEFAULT.bias_spread_rad
    keys["sensor_bias_rad"] = 0.0 if is_luck else fitted.sensor_bias_rad
    keys["bias_spread_rad"] = _DEFAULT.bias_spread_rad
    twin = fitted.model_copy(update=keys)
    return [twin, twin.model_copy(update=_DEFAULT.model_dump(include=_CATCH_ALLS))]


def harder(twin: RigParams) -> RigParams:
    """A policy is weakest at the edge of what it has met, so it practises on more pendulums."""
    return twin.model_copy(update={"com_spread": max(twin.com_spread, PRACTICE_COM_SPREAD)})


def check(
    tensors: Mapping[str, Array],
    contract: Contract,
    twins: Sequence[RigParams],
    seed: int,
    episodes: int,
) -> Scores:
    """A policy's scores in the twins. Its episodes are never those of `furuta eval`."""
    contract = contract.replace(episode_length_s=CHECK_EPISODE_S, domain_randomization=True)
    rigs = [twins[index % len(twins)] for index in range(episodes)]
    return summarize(run_episodes(controller_from(tensors, contract), contract, rigs, 2**32 + seed))


def merit(scores: Scores) -> float:
    """From 0 to 1. A frame that shakes can keep any policy from success, so holding counts too."""
    return (scores.success_rate + scores.held_rate) / 2
