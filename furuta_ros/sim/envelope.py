"""The range of rigs that a policy was made for."""

import math
from pathlib import Path
from typing import NamedTuple

from furuta_ros.contract import RigParams
from furuta_ros.policy.choice import Kind, is_adaptive, kind_of
from furuta_ros.policy.rig_choice import choose_rig
from furuta_ros.sim.population import POPULATIONS


class Envelope(NamedTuple):
    """Limits on what a recording shows of a rig: its swing, its coupling and its delay."""

    slowest_swing_rad_s: float
    fastest_swing_rad_s: float
    least_coupling: float
    most_coupling: float
    longest_delay_s: float
    """From a sample until the arm follows the command that answers it."""

    @classmethod
    def of_rigs(cls, *rigs: RigParams) -> "Envelope":
        """What training meets on these rigs, with their randomisation."""
        stretched = [(rig, 1 + side * rig.com_spread) for rig in rigs for side in (-1, 1)]
        swings = [rig.swing_freq_rad_s / math.sqrt(factor) for rig, factor in stretched]
        couplings = [rig.coupling / factor for rig, factor in stretched]
        delays = (r.delay_s + r.delay_above_s + r.motor_lag_s + r.lag_above_s for r in rigs)
        return cls(min(swings), max(swings), min(couplings), max(couplings), max(delays))

    @classmethod
    def of_policy(cls, name: str | Path, rig: RigParams) -> "Envelope":
        """That of a trained policy. Any other controller is told that it runs on `rig`."""
        if is_adaptive(str(name)):
            return cls.of_rigs(*POPULATIONS["wide"].draw_many(100, seed=0))
        is_trained = kind_of(str(name)) in (Kind.SAVED, Kind.ONNX)
        return cls.of_rigs(choose_rig(None, name).params if is_trained else rig)
