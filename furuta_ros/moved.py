"""The table of moved names, which keeps the import paths of earlier releases working.

Nothing in this package uses an old name. When you move or rename a public one, add a row.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from types import ModuleType
from typing import Any

# Old to new, within furuta_ros. A row is for a `module`, a `module:name`, or a renamed
# `module:Class.attribute`. `retired` holds the names that had no plain successor.
MOVED = {
    "analysis.arm_model": "analysis.identification.arm_track",
    "analysis.bag": "analysis.recordings.bag.episodes",
    "analysis.bag_files": "analysis.recordings.bag.files",
    "analysis.bag_metadata": "analysis.recordings.bag.metadata",
    "analysis.bag_tables": "analysis.recordings.bag.tables",
    "analysis.bag_tables:JOINTS": "contract.frame:JOINTS",
    "analysis.calibration": "analysis.identification.calibration",
    "analysis.commands": "analysis.identification.commands",
    "analysis.estimates": "analysis.identification.estimates",
    "analysis.fitting": "analysis.identification.fitting",
    "analysis.identify": "analysis.identification.measurement",
    "analysis.mcap_file": "analysis.recordings.bag.mcap_file",
    "analysis.npz_log": "analysis.recordings.npz_log",
    "analysis.pendulum_model": "analysis.identification.pendulum_track",
    "analysis.prediction": "analysis.identification.prediction",
    "analysis.prediction:plot_prediction": "analysis.plots.run:plot_prediction",
    "analysis.reading": "analysis.recordings.reading",
    "analysis.recording": "analysis.recordings.recording",
    "analysis.run_plot": "analysis.plots.run",
    "analysis.sweep_plot": "analysis.plots.sweep",
    "analysis.tracking": "analysis.identification.tracking",
    "analysis.video": "analysis.plots.video",
    "analysis.windows": "analysis.identification.windows",
    "cli.doctor": "cli.rig.doctor",
    "cli.emulate": "cli.rig.emulate",
    "cli.flash": "cli.rig.flash",
    "cli.report:namespace_option": "cli.options:namespace_option",
    "emulator.lockstep": "emulator.bench",
    "sim.model:PIVOT_CLEARANCE_M": "sim.drawing.shapes:PIVOT_CLEARANCE_M",
    "nodes.sim_twin:POKE_RAD_S": "sim.twin_rig:POKE_RAD_S",
    "graph.views:rviz_commands": "retired:rviz_commands",
    "graph.arguments:NODE_KEYS": "retired:NODE_KEYS",
    "graph.order": "graph.sequence_filter",
    "graph.order:Order": "graph.sequence_filter:SequenceFilter",
    "graph.resolution:Setup": "retired:Setup",
    "hardware.build": "hardware.tools.build",
    "hardware.doctor": "hardware.tools.doctor",
    "hardware.firmware_board": "hardware.firmware.board",
    "hardware.doctor:MOVE_RAD": "hardware.tools.small_move:MOVE_RAD",
    "hardware.doctor:MOVE_TICKS": "hardware.tools.small_move:MOVE_TICKS",
    "hardware.doctor:SWING_RAD": "hardware.tools.small_move:SWING_RAD",
    "hardware.flash": "hardware.tools.flash",
    "hardware.framing": "hardware.firmware.framing",
    "hardware.image": "hardware.tools.build",
    "hardware.link": "hardware.firmware.link",
    "hardware.lowlevel_board": "hardware.lowlevel.board",
    "hardware.lowlevel_checks": "hardware.lowlevel.checks",
    "hardware.lowlevel_motion": "hardware.lowlevel.motion",
    "hardware.lowlevel_wire": "hardware.lowlevel.wire",
    "hardware.messages": "hardware.firmware.messages",
    "hardware.program": "hardware.firmware.program",
    "hardware.program:Network": "retired:Network",
    "hardware.standalone": "hardware.firmware.standalone",
    "hardware.watched_rig": "hardware.firmware.watched_rig",
    "learning.cartpole": "learning.training.cartpole",
    "learning.collector": "learning.training.collector",
    "learning.device": "learning.sac.networks",
    "learning.distill": "learning.distill.dagger",
    "learning.distill_fit": "learning.distill.fit",
    "learning.distill_rounding": "learning.distill.rounding",
    "learning.fine_tuner": "learning.fine_tuning.tuner",
    "learning.fine_tuning.selector:PolicySelector.standing": "best",
    "learning.fine_tuning.tuner:FineTuner.guard": "selector",
    "learning.guard": "learning.fine_tuning.selector",
    "learning.guard:Guard": "retired:Guard",
    "learning.mlp": "learning.sac.networks",
    "learning.mlp:Adam": "learning.sac.optimizers:Adam",
    "learning.online_sac": "learning.fine_tuning.online_sac",
    "learning.recipe": "learning.sac.recipe",
    "learning.recipe:CENTRING_GAIN_PER_S": "policy.centring:GAIN_PER_S",
    "learning.recipe:CENTRING_LIMIT": "policy.centring:LIMIT",
    "learning.replay": "learning.sac.replay",
    "learning.returns": "learning.sac.returns",
    "learning.rig_run": "learning.fine_tuning.run",
    "learning.rig_run:RigRun": "retired:RigRun",
    "learning.rig_run:Standing": "learning.fine_tuning.run:BestScore",
    "learning.sac": "learning.sac.algorithm",
    "learning.schedule": "learning.training.schedule",
    "learning.schedule:Position": "learning.training.schedule:TrainingProgress",
    "learning.trainer": "learning.training.trainer",
    "learning.trainer:REPLAY_CAPACITY": "learning.training.schedule:REPLAY_CAPACITY",
    "learning.trainer:Progress": "learning.training.trainer:RoundReport",
    "learning.training_run": "learning.training.run",
    "learning.training_run:save_rig": "policy.saved:save_rig",
    "learning.worker": "learning.training.worker",
    "learning.worker:CHECK_EPISODE_S": "learning.training.course:CHECK_EPISODE_S",
    "nodes.base": "nodes.runtime.base",
    "nodes.episode_text": "nodes.observation_builder",
    "nodes.executor": "nodes.runtime.executor",
    "nodes.hardware_driver:NODE": "nodes.hardware_driver:HardwareDriver",
    "nodes.observation_builder:NODE": "nodes.observation_builder:ObservationBuilder",
    "nodes.parameters": "nodes.runtime.parameters",
    "nodes.policy:NODE": "nodes.policy:PolicyNode",
    "nodes.priority": "nodes.runtime.priority",
    "nodes.process": "nodes.runtime.process",
    "nodes.recorder:NODE": "nodes.recorder:Recorder",
    "nodes.sac_learner:NODE": "nodes.sac_learner:SacLearner",
    "nodes.sim_twin:NODE": "nodes.sim_twin:SimTwin",
    "nodes.topics:JOINTS": "contract.frame:JOINTS",
    "nodes.viewer:NODE": "nodes.viewer:Viewer",
    "policy.damper:MAX_BIAS_RAD": "retired:MAX_BIAS_RAD",
    "policy.pendulum_model": "policy.linear_model",
    "policy.pendulum_model:balancing_gains": "retired:balancing_gains",
    "policy.pendulum_model:predict": "contract.dynamics:predict",
    "policy.sb3": "policy.importers.sb3.checkpoint",
    "policy.sb3_contract": "policy.importers.sb3.contract",
    "policy.sb3_tensors": "policy.importers.sb3.tensors",
    "policy.tensor_file:write_large_tensors": "policy.tensor_file:write_tensors",
    "sim.render": "sim.drawing.render",
    "sim.sweep": "sim.evaluation",
    "sim.urdf": "sim.drawing.urdf",
}
_PACKAGE = "furuta_ros."
_MODULES = {_PACKAGE + old.partition(":")[0] for old in MOVED}


class OldPaths:
    """Python's import system asks this finder first. It answers for the modules in the table."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        old = name.removeprefix(_PACKAGE)
        # A module that has become a package still exists, under its old name.
        if old in MOVED and not MOVED[old].startswith(old + "."):
            return ModuleSpec(name, _Alias(name, ""))
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
        return spec


class _Alias(SourceFileLoader):
    """A loader that gives the moved module itself, so that both paths lead to one object."""

    def exec_module(self, module: ModuleType) -> None:
        old = self.name.removeprefix(_PACKAGE)
        sys.modules[self.name] = importlib.import_module(_PACKAGE + MOVED[old])
        _add_old_names(sys.modules[self.name], old)


class _WithOldNames(SourceFileLoader):
    """A loader for a module that is still in its place, but has lost some names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_old_names(module, self.name.removeprefix(_PACKAGE))


def _add_old_names(module: ModuleType, old: str) -> None:
    rows = {key.partition(":")[2]: new for key, new in MOVED.items() if key.startswith(old + ":")}
    is_package = hasattr(module, "__path__")

    def find(name: str) -> Any:
        if name in rows:
            place, _, new_name = rows[name].partition(":")
            return getattr(importlib.import_module(_PACKAGE + place), new_name)
        # `from package import module` asks here first, and must not load what the package was.
        is_own = is_package and (name[0] == "_" or PathFinder.find_spec(name, module.__path__))
        if is_package and not is_own:
            return getattr(importlib.import_module(_PACKAGE + MOVED[old]), name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    if rows or is_package:
        vars(module)["__getattr__"] = find
    for name, new in rows.items():
        if "." in name:
            owner, attribute = name.split(".")
            setattr(getattr(module, owner), attribute, property(attrgetter(new)))
