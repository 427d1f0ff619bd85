"""The colcon route, on a machine without torch."""

import re
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

from packaging.requirements import Requirement

CHECKOUT = Path(__file__).resolve().parents[2]
MANIFEST = ElementTree.parse(CHECKOUT / "package.xml").getroot()
DECLARED = {entry.text for entry in MANIFEST if entry.tag in ("depend", "exec_depend")}
OLD_PATH = "from furuta_ros.graph.order import Order; print(Order)"


def test_colcon_builds_a_graph_that_runs_without_torch(ros_builder, copy_source, domain, tmp_path):
    copy_source(tmp_path / "src" / "furuta_ros")
    prefixes = [f"{name}_PREFIX_PATH={ros_builder.prefix}" for name in ("AMENT", "CMAKE")]
    ros_builder.run(*prefixes, "python", "-m", "colcon", "build", cwd=tmp_path)

    def sourced(*words, status=0):
        script = ("bash", "-c", '. install/setup.sh && exec "$@"', "bash")
        return ros_builder.run(*script, *words, status=status, cwd=tmp_path)

    output = sourced("furuta", "launch", "sim", "lockstep:=true", "duration:=6")
    assert "(6.0 s): success" in output
    assert MANIFEST.findtext("version") in sourced("furuta", "--version")
    for words in (
        ["train", "--out", "run"],
        ["distill", "src/furuta_ros/policies/robust", "--out", "run"],
        ["launch", "sim", "learn:=true", "out:=run"],
    ):
        (line,) = sourced("furuta", *words, status=2).splitlines()
        assert "needs torch" in line
        assert not (tmp_path / "run").exists()

    # A packaged `ros2` reads the launch files in a Python that is not the virtual environment's.
    outside = Path(sys.base_prefix, "bin", "python3")
    code = "import furuta_ros.graph.description as found; print(found.__file__)"
    assert sourced(outside, "-c", code).startswith(str(tmp_path / "install"))
    # The old import paths need our __init__.py, and not the empty one of the messages.
    assert "SequenceFilter" in sourced("python", "-c", OLD_PATH)


def test_the_manifest_declares_every_python_requirement(requirements):
    renamed = {"pyserial": "serial", "pyyaml": "yaml", "torch": "pytorch"}
    keyless = {"backports.zstd", "imageio-ffmpeg", "lz4", "safetensors"}
    names = {Requirement(line).name for line in requirements("base") + requirements("learning")}
    keys = {key.removesuffix("-pip") for key in DECLARED if key.startswith("python3-")}
    assert keys == {f"python3-{renamed.get(name, name)}" for name in names - keyless}


def test_the_manifest_declares_every_ros_package_that_is_imported():
    sources = [path for path in CHECKOUT.glob("furuta_ros/**/*.py") if path.parent.name != "msg"]
    pattern = r"^\s*(?:from|import) (\w+_msgs|\w+_srvs|\w+_interfaces|rclpy|launch\w*)\b"
    imported = {name for path in sources for name in re.findall(pattern, path.read_text(), re.M)}
    assert "rclpy" in imported and imported <= DECLARED


def test_pip_and_colcon_give_one_version():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert project["version"] == MANIFEST.findtext("version")
