"""The page's port, which can be checked before anything slow is loaded."""

import errno
import importlib.util
import socket

from furuta_ros.errors import UserError
from furuta_ros.resources import how_to_install

HOST, DEFAULT_PORT = "127.0.0.1", 8080


def require_page(port: int) -> None:
    """Raises `UserError` unless the page could start on `port`."""
    if importlib.util.find_spec("viser") is None:
        raise UserError(f"the page needs viser, which is missing; {how_to_install('viser')}")
    page_socket(port).close()


def page_socket(port: int) -> socket.socket:
    """A socket that listens on this machine alone. Raises `UserError`."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        if port == DEFAULT_PORT:  # Nobody has asked for that one, and the address is printed.
            return page_socket(0)
        is_taken = error.errno == errno.EADDRINUSE
        cause = "another program uses it" if is_taken else "it is not allowed"
        raise UserError(
            f"the page cannot have port {port}: {cause}. Choose another with web_port:= in a "
            "launch, or else with --web-port; 0 takes any free one"
        ) from None
