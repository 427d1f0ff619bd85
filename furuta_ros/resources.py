"""Where the package's data (`config/`, `launch/`, `firmware/`, `policies/`) lies."""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree

from furuta_ros.errors import UserError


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
