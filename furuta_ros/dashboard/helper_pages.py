"""The pages that run in a helper process, so that they take no time from a control loop."""

from collections import deque
from collections.abc import Mapping
from functools import partial

import numpy as np

from furuta_ros.analysis.verdict import NextSteps
from furuta_ros.contract import RigParams
from furuta_ros.dashboard.live import LivePage, Order
from furuta_ros.dashboard.page import Facts, Page, Status
from furuta_ros.dashboard.plots import WINDOW_S
from furuta_ros.policy import Gain
from furuta_ros.policy.adaptive.controller import Findings
from furuta_ros.policy.setup import Setup
from furuta_ros.recordings.history import LAST_MINUTE_S, History
from furuta_ros.recordings.recording import Recording
from furuta_ros.recordings.tick import Activity, Tick


class RunPage(LivePage):
    """The page of `furuta run` and `furuta demo`."""

    def __init__(
        self, port: int, setup: Setup, steps: NextSteps, dials: Mapping[str, Gain]
    ) -> None:
        self._orders: deque[Order] = deque()
        super().__init__(port, setup, steps, self._orders.append)
        self.add_dials(dials)

    def address(self) -> str:
        return self.page.address

    def exchange(
        self, ticks: list[Tick], activity: Activity, findings: Findings | None, obstacle: str
    ) -> list[Order]:
        """Take the news of the rig, and give what has been asked of it."""
        for tick in ticks:
            self.hear(tick)
            self.history.add_sample(tick)
        self.activity, self.findings, self.warnings = activity, findings, {"policy": obstacle}
        orders = [self._orders.popleft() for _ in range(len(self._orders))]
        for order in orders:
            self.follow_dial(*order)
        return [*orders, ("watched", self.page.is_watched)]


class TrueRigPage:
    """The page of `furuta emulate`, which shows the rig's true state."""

    def __init__(self, port: int, rig: RigParams, period_s: float) -> None:
        self._page = Page(rig, port, has_actions=False)
        self._history = History(Recording("the true rig"), period_s, LAST_MINUTE_S)
        self._orders: deque[Order] = deque()
        self._facts, self._motor = Facts(self._page.gui), "off"
        self._page.put_in_bar("Reset board", partial(self._orders.append, ("reset", 0)))
        self._page.add_csv_button(self._history.recording)
        self.close = self._page.close

    def address(self) -> str:
        return self._page.address

    def exchange(self, ticks: list[Tick]) -> list[Order]:
        note = "This is where the rig truly is. A reset of the board switches the motor off."
        for tick in ticks:
            self._history.add(tick)
            self._motor = "on" if tick.engaged else "off"
        if ticks and (sample := ticks[-1].sample):
            arm_deg = np.degrees(sample.motor_pos[0])
            self._facts.show({"Arm": f"{arm_deg:+.0f}° from the centre"}, note)
        return [self._orders.popleft() for _ in range(len(self._orders))]

    def work(self) -> None:
        status = partial(Status, f"The emulated rig. Motor {self._motor}.", self._motor)
        self._page.refresh(status, partial(self._history.newest, WINDOW_S))
