"""New virtual environments, which borrow large packages from the one that runs the tests."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

CHECKOUT = Path(__file__).resolve().parents[2]
_INHERITED = (
    "_ROS_WHEELS_BOOTSTRAP_COMPLETE",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "AMENT_PREFIX_PATH",
)


class Venv:
    """Holds only what it is given, so an undeclared dependency is missed."""

    def __init__(self, prefix):
        venv.create(prefix, symlinks=True)
        self.prefix, self.python = prefix, prefix / "bin" / "python"
        self.site = prefix / Path(sysconfig.get_path("purelib")).relative_to(sys.prefix)

    def activated(self, *words):
        """A command line that runs `words` with this environment active, and no other."""
        unset = [f"--unset={name}" for name in _INHERITED]
        path = f"PATH={self.prefix / 'bin'}:{os.environ['PATH']}"
        return ["env", *unset, path, f"VIRTUAL_ENV={self.prefix}", *map(str, words)]

    def run(self, *words, status=0, cwd=None):
        """Returns both outputs."""
        done = subprocess.run(
            self.activated(*words),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            cwd=cwd or self.prefix,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def install(self, *words):
        """Before `borrow` only, or pip could write through the links."""
        self.run(sys.executable, "-m", "pip", "--python", self.python, "install", *words)

    def install_quickly(self, *words):
        """The same with uv, whose cache `make setup` has filled."""
        self.run(sys.executable, "-m", "uv", "pip", "install", "--python", self.python, *words)

    def borrow(self, requirements, **platform):
        """Link to the packages that pip would install on `platform`, given as marker variables."""
        present = {found.name for found in metadata.distributions(path=[str(self.site)])}
        for package in _resolved(requirements, platform):
            if package.name in present:
                continue
            outside = (f for f in package.files if f.parts[0] == ".." and "bin" not in f.parts)
            inside = {Path(f.parts[0]) for f in package.files if f.parts[0] != ".."}
            for name in (*outside, *inside - {Path("__pycache__")}):
                link = Path(os.path.normpath(self.site / name))
                if not link.exists():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(os.path.normpath(package.locate_file(name)))

    def install_wheel(self, wheel, **platform):
        """With what it requires, but no extra."""
        self.install("--no-deps", "--no-index", "--no-compile", wheel)
        (installed,) = metadata.distributions(path=[str(self.site)])
        self.borrow(installed.requires, **platform)


def _resolved(requirements, platform):
    found, queue = {}, [(text, "") for text in requirements]
    while queue:
        text, extra = queue.pop()
        wanted = Requirement(text)
        if wanted.marker and not wanted.marker.evaluate(platform | {"extra": extra}):
            continue
        package = metadata.distribution(wanted.name)
        for extra in ("", *wanted.extras):
            if (package.name, extra) not in found:
                found[package.name, extra] = package
                queue += [(text, extra) for text in package.requires or ()]
    return {package.name: package for package in found.values()}.values()


@pytest.fixture(scope="session")
def new_venv(tmp_path_factory):
    return lambda: Venv(tmp_path_factory.mktemp("venv"))


@pytest.fixture(scope="session")
def requirements():
    """`requirements("base")` gives the lines of `requirements/base.txt`."""

    def read(name):
        lines = (CHECKOUT / "requirements" / f"{name}.txt").read_text().splitlines()
        return [line for line in lines if not line.startswith(("#", "-"))]

    return read


@pytest.fixture(scope="session")
def ros_builder(new_venv, requirements):
    """ROS with its build tools and colcon, and the package's requirements."""
    builder = new_venv()
    needs = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["build-system"]["requires"]
    builder.install_quickly(*needs, f"numpy=={metadata.version('numpy')}")
    tools = ["build", "colcon-cmake", "colcon-ros", "hypothesis", "pytest"]
    builder.borrow([*tools, *requirements("base"), *requirements("ros-wheels")])
    return builder


@pytest.fixture(scope="session")
def copy_source():
    """Copies what a clone holds into a new folder."""

    def copy(folder):
        built = ("*.so", "*.egg-info", "__pycache__", ".*", "build", "dist", "install", "runs")
        shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns(*built))
        shutil.rmtree(folder / "furuta_ros" / "msg", ignore_errors=True)
        return folder

    return copy
