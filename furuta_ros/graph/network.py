"""Keeping the graph on this machine, unless the user opts in.

ROS's messages travel by a middleware, DDS. A configuration asks it to stay on loopback, but it
ignores one that it does not understand. So each node also looks at its own sockets.
"""

import contextlib
import ipaddress
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from furuta_ros.errors import UserError
from furuta_ros.resources import share_dir

FAST_DDS, CYCLONE_DDS = "rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"
_OLD_PROFILE, _NEW_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


def dds_environment(network: bool) -> dict[str, str]:
    """Variables for a node's process. With `network`, the user's own ROS settings come first.

    An empty value stands for a variable that must not be set.
    """
    middleware = _middleware(network)
    if network:
        has_own_profile = any(map(os.getenv, (_OLD_PROFILE, _NEW_PROFILE)))
        return {"FURUTA_NETWORK": "1"} | ({} if has_own_profile else _profile("network"))
    closed = _profile("loopback") | {
        "FURUTA_NETWORK": "0",
        "RMW_IMPLEMENTATION": middleware,
        "CYCLONEDDS_URI": str(share_dir() / "config" / "loopback_cyclone.xml"),
        # Any other range would add transports of its own, which listen on every address.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
    }
    others = ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "ROS_LOCALHOST_ONLY", _OLD_PROFILE)
    return {name: "" for name in others if name in os.environ} | closed


def require_loopback() -> None:
    """Raises `UserError` if another machine could reach a socket of this process."""
    for each in _open_sockets():
        if os.getenv("RMW_IMPLEMENTATION") == CYCLONE_DDS and each.type == socket.SOCK_DGRAM:
            # It listens on every address whatever it is told, so Linux must hold it to loopback.
            with contextlib.suppress(OSError):
                each.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    if found := sorted("{}:{}".format(*each.getsockname()) for each in _open_sockets()):
        raise UserError(
            f"this node listens on {', '.join(found[:4])}, where other machines could reach it, so "
            "the motor stays off. Either the middleware did not accept "
            f"{share_dir() / 'config'}/loopback*.xml, or your controller has opened a socket. "
            "To run on a network that you trust, add network:=true"
        )


def _open_sockets() -> Iterator[socket.socket]:
    """Those that take datagrams or connections from anyone, on more than loopback."""
    for link in list(Path("/proc/self/fd").iterdir()):
        try:
            if not str(link.readlink()).startswith("socket:"):
                continue
            each = socket.socket(fileno=os.dup(int(link.name)))
        except OSError:  # It has just been closed.
            continue
        with each:
            if each.family in (socket.AF_INET, socket.AF_INET6) and _is_open(each):
                yield each


def _is_open(each: socket.socket) -> bool:
    with contextlib.suppress(OSError):
        each.getpeername()
        return False
    address, port, *_ = each.getsockname()
    device = each.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).rstrip(b"\0")
    return bool(port) and device != b"lo" and not ipaddress.ip_address(address).is_loopback


def _middleware(network: bool) -> str:
    name = os.getenv("RMW_IMPLEMENTATION") or FAST_DDS
    cure = "Run `unset RMW_IMPLEMENTATION` to use Fast DDS"
    if name != FAST_DDS and not _is_installed(name):
        raise UserError(f"RMW_IMPLEMENTATION is {name[:80]}, which is not installed. {cure}")
    if not network and name not in (FAST_DDS, "rmw_fastrtps_dynamic_cpp", CYCLONE_DDS):
        raise UserError(
            f"RMW_IMPLEMENTATION is {name}, but only Fast DDS and Cyclone DDS can be kept to this "
            f"machine. {cure}, or add network:=true on a network that you trust"
        )
    return name


def _is_installed(library: str) -> bool:
    prefixes = [sys.prefix, *os.getenv("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    folders = [*(f"{each}/lib" for each in prefixes), *os.getenv("LD_LIBRARY_PATH", "").split(":")]
    return any(Path(folder, f"lib{library}.so").exists() for folder in folders)


def _profile(name: str) -> dict[str, str]:
    """Fast DDS 3 has renamed its library, this variable, and a setting in the file."""
    is_new = _is_installed("fastdds")
    path = share_dir() / "config" / (f"{name}_fastdds3.xml" if is_new else f"{name}.xml")
    return {_NEW_PROFILE if is_new else _OLD_PROFILE: str(path)}
