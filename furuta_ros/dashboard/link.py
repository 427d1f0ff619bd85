"""A control loop's link to its page. It never waits for the page, and outlives one that dies."""

import contextlib
from collections import deque
from collections.abc import Mapping
from typing import Any

from furuta_ros.analysis.verdict import NextSteps
from furuta_ros.dashboard.port import require_page
from furuta_ros.policy import Gain
from furuta_ros.policy.adaptive.controller import insight
from furuta_ros.policy.arm_target import target_dial
from furuta_ros.policy.controller import GAIN_PREFIX
from furuta_ros.policy.setup import Setup
from furuta_ros.processes import Helper
from furuta_ros.recordings.tick import Tick
from furuta_ros.runner.local import LocalRun

_MOST_WAITING = 200  # More ticks than this might not fit the pipe of a page that is stuck.


class PageLink:
    """Starts the page of this class in `helper_pages.py`. Raises `UserError` if it cannot."""

    def __init__(self, name: str, port: int, *arguments: Any) -> None:
        require_page(port)
        self._helper = Helper(f"furuta_ros.dashboard.helper_pages:{name}", port, *arguments)
        self._helper.ask("address")
        self.address: str = self._helper.answer()
        self._ticks: deque[Tick] = deque(maxlen=_MOST_WAITING)
        self._is_asked = False

    def exchange(self, tick: Tick, *news: Any) -> list[tuple[str, float]]:
        """Pass a tick on. Returns the orders that the page has given since the last time."""
        self._ticks.append(tick)
        orders: list[tuple[str, float]] = []
        with contextlib.suppress(OSError):
            if not self._is_asked or self._helper.has_answer():
                orders = self._helper.answer() if self._is_asked else []
                self._helper.ask("exchange", list(self._ticks), *news)
                self._ticks.clear()
                self._is_asked = True
        return orders

    def close(self, last_words: str = "Not live: the run has ended.") -> None:
        self._helper.ask("close", last_words)
        with contextlib.suppress(OSError):
            for _ in range(2 if self._is_asked else 1):
                if self._helper.has_answer(wait_s=3):
                    self._helper.answer()
        self._helper.close()


class RunLink(PageLink):
    """The link of a `LocalRun`, which also carries the page's orders out."""

    def __init__(
        self, port: int, setup: Setup, steps: NextSteps, dials: Mapping[str, Gain]
    ) -> None:
        """`dials` are the rig's own, which a twin has."""
        dials = {**dials, **setup.policy.dials, "arm_target_rad": target_dial(setup.rig)}
        super().__init__("RunPage", port, setup, steps, dials)
        self.is_watched, self._policy = False, setup.policy

    def follow(self, run: LocalRun, tick: Tick) -> None:
        runner = run.runner
        for name, value in self.exchange(tick, runner.activity, *insight(self._policy)):
            if name == "watched":
                self.is_watched = bool(value)
            elif name == "stop":
                runner.stop("stopped on the page")
            elif name in ("start", "reset"):
                if runner.is_held == (name == "start"):
                    runner.restart()
            elif name == "centred":
                runner.confirm_centre()
            elif name == "arm_target_rad":
                run.arm_target_rad = value
            else:
                (self._policy if name.startswith(GAIN_PREFIX) else runner.rig).set_dial(name, value)
