"""What the views need: RViz for `rviz:=true`, and a port for the page."""

import errno
import importlib.util
import os
import socket
from pathlib import Path

from furuta_ros.errors import UserError
from furuta_ros.resources import share_dir

HOST = "127.0.0.1"
# Transforms stay in the rig's namespace, so that two rigs do not mix their frames.
_OWN_TRANSFORMS = ("--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static", "--")


def rviz_command() -> tuple[str, ...]:
    """RViz, with this package's layout. Raises `UserError` if it is absent."""
    layout = str(share_dir() / "config" / "furuta.rviz")
    for prefix in filter(None, os.getenv("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (program := Path(prefix, "lib", "rviz2", "rviz2")).is_file():
            return (str(program), "-d", layout, *_OWN_TRANSFORMS)
    raise UserError(
        "rviz:=true needs rviz2, which no sourced ROS 2 installation has. "
        "Install ros-jazzy-rviz2, or use web:=true"
    )


def require_page(port: int) -> None:
    """Raises `UserError` unless the page could start on `port`."""
    if importlib.util.find_spec("viser") is None:
        raise UserError(
            "the page needs viser, which is not installed; run: pip install 'viser==1.1.*'"
        )
    page_socket(port).close()


def page_socket(port: int) -> socket.socket:
    """A socket that listens on this machine alone. Raises `UserError`."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = (
            "another program uses it" if error.errno == errno.EADDRINUSE else "it is not allowed"
        )
        raise UserError(
            f"the page cannot have port {port}: {cause}. Choose another with web_port:= in a "
            "launch, or else with --web-port; 0 takes any free one"
        ) from None
