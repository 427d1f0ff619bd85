"""All that the release 709c181 offered still imports from its old path, with its old arguments."""

import ast
import importlib
import inspect
import re
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from furuta_ros.moved import MOVED

ROOT = Path(__file__).parents[1]
LIST = (ROOT / "test" / "fixtures" / "names-709c181.txt").read_text()
RELEASED = {
    module: re.findall(r"  ([\w.]+)(?:\((.*)\))?", names)
    for module, names in re.findall(r"^(furuta_ros.*)\n((?:  .*\n)*)", LIST, re.MULTILINE)
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_module_keeps_its_names_and_their_arguments(name):
    if name.endswith("ros_launch"):
        pytest.importorskip("launch_ros")
    module = importlib.import_module(name)
    for path, listed in RELEASED[name]:
        found = reduce(getattr, path.split("."), module)
        if not listed:
            continue
        old, signature = listed.split(", "), inspect.signature(found)
        names = [word.strip("*=") for word in old]
        assert [each for each in signature.parameters if each in names] == names, path
        signature.bind(**{word: 0 for word in old if word.isidentifier()})
        if signature.parameters[names[0]].kind is not inspect.Parameter.KEYWORD_ONLY:
            by_place = [word.strip("*=") for word in old if not word.startswith("**")]
            assert list(signature.parameters)[: len(by_place)] == by_place, path


def test_an_old_path_gives_the_module_itself_in_a_fresh_process():
    code = """
import sys
from furuta_ros.learning.sac import recipe
from furuta_ros.learning import distill, guard
import furuta_ros.hardware.messages
from furuta_ros.hardware.firmware import messages
assert furuta_ros.hardware.messages is messages and messages.__spec__.name == messages.__name__
assert distill.ROUNDS and guard.Guard and not hasattr(guard, "Gard") and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


def test_the_renamed_classes_behave_as_they_did(tmp_path):
    from furuta_ros.learning.guard import Guard
    from furuta_ros.learning.rig_run import RigRun, Standing
    from furuta_ros.policy.pendulum_model import balancing_gains

    from furuta_ros.graph.resolution import Setup, resolve

    guard = Guard(standing=Standing())
    guard.note_best(0.25)
    RigRun(tmp_path).write_standing(standing=guard.standing)
    assert RigRun(tmp_path).read_standing() == Standing(best_score_sum=0.25, best_trials=1)
    new = resolve({"duration": 2})
    old = Setup(new.arguments, new.rig, new.policy, new.policy_folder)
    assert (old.policy, old.policy_folder, old.episode_steps) == (
        new.policy,
        new.policy_folder,
        100,
    )
    gains = balancing_gains(new.rig, 0.02, np.array([100.0, 20000, 5, 0]))
    assert gains == pytest.approx([-7.291946, 403.450955, -5.201992, 31.080543], rel=1e-6)


def test_our_own_code_uses_no_old_path():
    old = {key for key, new in MOVED.items() if not new.startswith(key + ".")}
    folders = ("furuta_ros", "benchmarks", "examples", "launch", "test")
    for file in (each for folder in folders for each in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())) if file != Path(__file__) else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                for alias in node.names:
                    forms = (module, f"{module}.{alias.name}", f"{module}:{alias.name}", alias.name)
                    used = {str(form).removeprefix("furuta_ros.") for form in forms}
                    assert not used & old, file


def test_no_folder_is_crowded():
    for folder in {file.parent for file in (ROOT / "furuta_ros").rglob("*.py")}:
        assert len(list(folder.glob("[!_]*.py"))) <= 13, folder
