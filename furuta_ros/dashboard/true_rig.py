"""The emulated rig's true state on the page, from a process of its own.

The emulator keeps a millisecond's time, so it only sends datagrams, and never waits for the page.
"""

import contextlib
import math
import os
import socket
import struct
import subprocess
import sys
import time
from functools import partial

from furuta_ros.contract import Array, RigParams, Sample
from furuta_ros.errors import UserError
from furuta_ros.graph.views import require_page
from furuta_ros.recordings.history import History

_STATE = struct.Struct("<5d?")
_PERIOD_MS = 20


class TrueRigPage:
    """The emulator's handle on that process."""

    def __init__(self, rig: RigParams, port: int) -> None:
        require_page(port)
        self._link, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = [sys.executable, "-P", "-m", __name__, rig.model_dump_json(), str(port)]
        with theirs:
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)
        self.address = self._link.recv(256).decode()
        if not self.address:
            raise UserError("the page could not be started")
        self._link.setblocking(False)

    def exchange(self, time_ms: int, state: Array, is_on: bool) -> bool:
        """Call it every millisecond. True if the reset button has been pressed."""
        if time_ms % _PERIOD_MS == 0:
            with contextlib.suppress(OSError):
                self._link.send(_STATE.pack(time_ms / 1000, *state, is_on))
            with contextlib.suppress(OSError):
                return bool(self._link.recv(1))
        return False

    def close(self) -> None:
        self._link.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(3)
        self._process.kill()


def _show(rig: RigParams, port: int, link: socket.socket) -> None:
    from furuta_ros.dashboard.page import FRAME_S, Facts, Page, Status
    from furuta_ros.dashboard.plots import WINDOW_S

    def press() -> None:
        with contextlib.suppress(OSError):
            link.send(b"r")

    page, history = Page(rig, port, has_actions=False), History(1000 / _PERIOD_MS)
    page.put_in_bar("Reset board", press)
    facts = Facts(page.gui)
    page.add_csv_button(history.recording)
    note = "This is where the rig truly is. A reset of the board switches the motor off."
    link.send(page.address.encode())
    os.nice(5)
    drawn_s = 0.0
    with contextlib.suppress(ConnectionError):
        while message := link.recv(_STATE.size):
            time_s, arm, pendulum, *speeds, is_on = _STATE.unpack(message)
            history.add(Sample.single(time_s, arm, pendulum, *speeds))
            if time.monotonic() > drawn_s + 0.75 * FRAME_S:
                drawn_s, tone = time.monotonic(), "on" if is_on else "off"
                status = Status(f"The emulated rig. Motor {tone}.", tone)
                page.refresh(status, partial(history.newest, WINDOW_S))
                facts.show({"Arm": f"{math.degrees(arm):+.0f}° from the centre"}, note)
    page.close("Not live: the emulator has ended.")


if __name__ == "__main__":
    _show(RigParams.model_validate_json(sys.argv[1]), int(sys.argv[2]), socket.socket(fileno=0))
