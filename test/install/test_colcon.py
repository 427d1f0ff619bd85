"""The colcon route."""

import re
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).resolve().parents[2]
MANIFEST = ElementTree.parse(CHECKOUT / "package.xml").getroot()
DECLARED = {entry.text for entry in MANIFEST if entry.tag in ("depend", "exec_depend")}


@pytest.mark.long
def test_colcon_builds_all_that_is_needed(ros_builder, new_venv, copy_source, domain, tmp_path):
    copy_source(tmp_path / "src" / "furuta_ros")
    prefixes = [f"{name}_PREFIX_PATH={ros_builder.prefix}" for name in ("AMENT", "CMAKE")]
    ros_builder.run(*prefixes, "python", "-m", "colcon", "build", "--symlink-install", cwd=tmp_path)
    (installed,) = tmp_path.glob("install/furuta_ros/lib/python*/*/furuta_ros")
    assert (installed / "graph/description.py").resolve().is_relative_to(tmp_path / "src")
    assert (tmp_path / "install/furuta_ros/share/furuta_ros/config/robust.yaml").is_symlink()
    # A later build, from a shell in which the virtual environment is not active.
    (installed / "virtual_env.txt").unlink()
    again = ("-m", "colcon", "build", "--symlink-install", "--cmake-force-configure")
    ros_builder.run("env", "-u", "VIRTUAL_ENV", *prefixes, "python", *again, cwd=tmp_path)

    def sourced(*words, status=0):
        script = ("bash", "-c", '. install/setup.sh && exec "$@"', "bash")
        return ros_builder.run(*script, *words, status=status, cwd=tmp_path)

    output = sourced("furuta", "launch", "sim", "lockstep:=true", "duration:=6")
    assert "(6.0 s): success" in output
    assert MANIFEST.findtext("version") in sourced("furuta", "--version")
    assert "Trained in" in sourced("furuta", "train", "--out", "run", "--steps", "512")

    # A packaged `ros2` reads the launch files in a Python that is not the virtual environment's.
    outside = Path(sys.base_prefix, "bin", "python3")
    code = "import furuta_ros.graph.description as found; print(found.__file__)"
    assert sourced(outside, "-c", code).startswith(str(tmp_path / "install"))
    # Kilted's `ros2` has by then loaded Ubuntu's typing_extensions, which is too old for pydantic.
    system = new_venv()
    system.install_quickly("typing_extensions==4.10.0")
    sourced(system.python, "-c", f"import typing_extensions; {code}")
    # It is lent to no other program, such as colcon.
    assert str(ros_builder.site) not in sourced(outside, "-c", "import sys; print(sys.path)")
    sourced("python", "-m", "colcon", "test", "--ctest-args", "-R", "tracker|arm_target")
    assert re.search(
        r"[1-9]\d* tests, 0 errors, 0 failures", sourced("python", "-m", "colcon", "test-result")
    )
    # This needs our __init__.py, and not the empty one of the messages.
    code = "import furuta_ros, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert sourced("env", "-u", "ORT_DISABLE_TELEMETRY", "python", "-c", code).strip() == "1"


def test_rosdep_is_asked_for_nothing_from_pip():
    """Ubuntu 24.04 refuses such an install, which makes all of `rosdep install` fail."""
    assert "python3-venv" in DECLARED and not [key for key in DECLARED if key.endswith("-pip")]


def test_the_lock_file_satisfies_every_requirement(requirements):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    wanted = [line for name in ("base", "ros-wheels") for line in requirements(name)]
    locked = [Requirement(line) for line in requirements("lock")]
    wanted += [line for extra in project["optional-dependencies"].values() for line in extra]
    for each in map(Requirement, wanted):
        pins = [pin for pin in locked if canonicalize_name(each.name) == pin.name]
        assert pins and all(next(iter(pin.specifier)).version in each.specifier for pin in pins), (
            each
        )


def test_the_manifest_declares_every_ros_package_that_is_imported():
    sources = [path for path in CHECKOUT.glob("furuta_ros/**/*.py") if path.parent.name != "msg"]
    pattern = r"^\s*(?:from|import) (\w+_msgs|\w+_srvs|\w+_interfaces|rclpy|launch\w*)\b"
    imported = {name for path in sources for name in re.findall(pattern, path.read_text(), re.M)}
    assert "rclpy" in imported and imported <= DECLARED


def test_pip_colcon_and_arduino_give_one_version():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert project["version"] == MANIFEST.findtext("version")
    library = (CHECKOUT / "firmware/arduino/library.properties").read_text()
    assert f"version={project['version']}\n" in library
