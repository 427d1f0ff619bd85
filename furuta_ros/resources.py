"""What this machine has: the package's data, optional libraries, cores and a screen."""

import importlib.util
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

from furuta_ros.errors import UserError

# What to give pip for a module that only some commands need.
_PACKAGES = {
    **dict.fromkeys(("onnx", "onnxruntime"), "onnx onnxruntime"),
    **dict.fromkeys(("minari", "h5py"), "'minari[hdf5]'"),
    "viser": "'viser==1.1.*'",
    "ray": "ray",
    "control": "control",
}


def share_dir() -> Path:
    """The checkout, or `share/furuta_ros` of a pip or colcon install. It may be read-only."""
    package = Path(__file__).resolve().parent
    for folder in (package.parent, *(prefix / "share/furuta_ros" for prefix in package.parents)):
        if (folder / "package.xml").is_file():
            return folder
    raise FileNotFoundError(f"no share/furuta_ros above {package}: install the package again")


def own_version() -> str:
    """This package's version, however it was installed."""
    return str(ElementTree.parse(share_dir() / "package.xml").findtext("version"))


def bundled_policy(name: str = "robust") -> Path:
    """The folder of a policy that ships with the package: `adaptive` or `robust`."""
    return share_dir() / "policies" / name


def how_to_install(module: str) -> str:
    """The advice for a missing module, with a command that suits this machine."""
    if module not in _PACKAGES:
        return "in the clone, run: pip install -r requirements/base.txt"
    words = [_PACKAGES[module]]
    if metadata.version("numpy").startswith("1."):  # A packaged Jazzy breaks under NumPy 2.
        words.append("'numpy<2'")
    return f"run: pip install {' '.join(words)}"


def has_ros() -> bool:
    """Whether the graph can run here, which takes ROS 2 and this package's messages."""
    return all(importlib.util.find_spec(name) for name in ("rclpy", "furuta_ros.msg"))


def as_typed(words: Sequence[str]) -> str:
    """A command, quoted for this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def available_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_screen() -> bool:
    """Whether a window can be opened."""
    return sys.platform != "linux" or bool(os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))


def require_display(purpose: str) -> None:
    """Refuse to open a window where there is no screen: the toolkits would abort the process."""
    if not has_screen():
        raise UserError(f"{purpose} needs a display, and DISPLAY is not set")
