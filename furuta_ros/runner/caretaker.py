"""Looking after a rig whose user takes the ticks, and may do other work in between."""

import contextlib
import threading
from collections.abc import Iterator

from furuta_ros.recordings.tick import RigState
from furuta_ros.runner.local import LocalRun

_LONGEST_PAUSE_S = 0.095  # From a command to the next. The board gives up 25 ms later.
_POLL_S = 0.004


class Caretaker:
    """A thread that holds the arm between episodes, and ends an episode that is left unattended."""

    def __init__(self, run: LocalRun) -> None:
        self._run, self._lock, self._is_closed = run, threading.Lock(), threading.Event()
        self._patience_s = max(_LONGEST_PAUSE_S - 1 / run.runner.contract.control_freq_hz, 0.01)
        threading.Thread(target=self._look_after, daemon=True).start()

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """The caller has the run to itself in this block."""
        with self._lock, self._run.stopping_on_errors():
            yield

    def close(self) -> None:
        self._is_closed.set()
        with self._lock:  # Its last tick is then over.
            pass

    def _look_after(self) -> None:
        runner = self._run.runner
        while not self._is_closed.wait(_POLL_S):
            with self.aside():
                if self._is_closed.is_set():
                    return
                if runner.state is RigState.RUNNING and runner.rig.idle_s() > self._patience_s:
                    runner.restart()
                if runner.manoeuvre:
                    self._run.tick()
