"""The page of a running rig, whether a graph or `furuta demo` runs it."""

import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from furuta_ros.analysis.verdict import Code
from furuta_ros.contract.frame import is_upright
from furuta_ros.dashboard.page import Facts, Page, Status
from furuta_ros.dashboard.plots import WINDOW_S, add_plot
from furuta_ros.graph.resolution import GraphSetup
from furuta_ros.policy import Gain
from furuta_ros.policy.adaptive.controller import Findings
from furuta_ros.policy.controller import GAIN_PREFIX
from furuta_ros.recordings.history import History
from furuta_ros.runner.runner import RigState
from furuta_ros.sim.twin_rig import with_dial

_SILENCE_S = 1.0
_FACTS_S, _VERDICT_S = 0.5, 3.0
_MAX_EPISODES = 2000
_DEGREES = math.degrees(1)
# For each dial that is no gain: its label, and what turns its value into the label's unit.
_SHOWN = {
    "arm_target_rad": ("Arm target (°)", _DEGREES),
    "sim.pendulum_com_m": ("Length (mm)", 1000),
    "sim.delay_s": ("Delay (ms)", 1000),
    "sim.tilt_left_rad": ("Tilt (°)", _DEGREES),
}
_STATES = {
    RigState.RESETTING: "Waiting for the pendulum to hang still",
    RigState.READY: "Waiting for the policy",
    RigState.STOPPED: "Stopped",
    RigState.FAULT: "Fault",
}


class Remote(Protocol):
    """What the page can ask of the rig. None of it waits, and `stop` comes from another thread."""

    def stop(self) -> None: ...
    def start(self) -> None: ...
    def reset(self) -> None: ...
    def push(self, speed_rad_s: float) -> None: ...
    def set_dial(self, name: str, value: float) -> None: ...


class LivePage:
    """Tell it what the rig does, and call `refresh` often."""

    def __init__(self, setup: GraphSetup, remote: Remote) -> None:
        self.history = History.of(setup)
        self.figures: dict[str, str] = {}
        """The loop's rate, latency and so on, by label."""
        self.findings: Findings | None = None
        self.warnings: dict[str, str] = {}
        """What is wrong, by who says so."""
        self._rig, self._remote, self._steps = setup.rig, remote, setup.next_steps
        self._verdict, self._judged_s = "", math.inf if setup.arguments.learn else 0.0
        self._state: RigState | None = None
        self._is_on, self._reason, self._episode = False, "", 0
        self._heard_s = self._told_s = 0.0
        self._sliders: dict[str, tuple[Any, float]] = {}
        self._scores: deque[tuple[int, float]] = deque(maxlen=_MAX_EPISODES)
        self._curve: Any = None
        self.page = page = Page(setup.rig, setup.arguments.web_port)
        page.put_in_bar("Stop", remote.stop)
        self._facts = Facts(page.gui)
        page.add_buttons("Run", {"Start": remote.start, "Reset": remote.reset})
        self._twin = page.gui.add_folder("The twin", visible=False)
        self._controller = page.gui.add_folder("The controller", visible=False)
        with self._controller:
            self._found = Facts(page.gui)
        page.add_csv_button(lambda: self.history.recording(between_episodes=True))

    def hear(self, time_s: float, tick: Any, is_on: bool, reason: str) -> None:
        """Take a `Tick` or a `RigStatus`."""
        self.history.add_status(time_s, tick, reason)
        self._state, self._episode = RigState(tick.state), tick.episode
        self._is_on, self._reason, self._heard_s = is_on, reason, time.monotonic()

    def add_dials(self, dials: Mapping[str, Gain]) -> None:
        """Give each of the policy's or the twin's writable numbers a slider."""
        for name, dial in dials.items():
            folder = self._twin if name.startswith("sim.") else self._controller
            folder.visible = True
            with folder:
                if name == "sim.poke_rad_s":
                    self._add_push(dial)
                else:
                    self._add_slider(name, dial)

    def follow_dial(self, name: str, value: float) -> None:
        """Show a value that was set, here or by someone else."""
        if name in self._sliders:
            slider, unit = self._sliders[name]
            if time.time() > slider.update_timestamp + 1:  # Otherwise it is being dragged.
                slider.value = round(value * unit, 9)
            if (rig := with_dial(self._rig, name, value)) != self._rig:
                self._rig = rig
                self.page.scene.draw(rig)

    def add_episode(self, number: int, upright_fraction: float) -> None:
        """Add a point to the learning curve."""
        if self._curve is None:
            with self.page.plots:
                title = "Learning: time upright (%)"
                self._curve = add_plot(self.page.gui, title, "#1b6e34", None, (0, 105), "episode")
                self._curve.order = 0
        self._scores.append((number, 100 * upright_fraction))
        self._curve.data = tuple(np.array(self._scores, dtype=float).T)

    def refresh(self) -> None:
        self.page.refresh(self._status(), partial(self.history.newest, WINDOW_S))
        if self.page.is_watched and time.monotonic() > self._told_s + _FACTS_S:
            self._tell_facts()

    def close(self, last_words: str) -> None:
        self._tell_facts()
        self.page.close(last_words)

    def _status(self) -> Status:
        if self._state is None:
            return Status("Waiting for the rig")
        if time.monotonic() > self._heard_s + _SILENCE_S:
            return Status("Not live: the rig node is silent.", "silent")
        doing = _STATES.get(self._state, "Swinging up")
        if self._state is RigState.RUNNING:
            theta = self.history.newest(0.5).samples.theta
            doing = "Balancing" if len(theta) and is_upright(theta).all() else doing
        tone = "fault" if self._state is RigState.FAULT else "on" if self._is_on else "off"
        return Status(f"{doing}. Motor {'on' if self._is_on else 'off'}.", tone)

    def _tell_facts(self) -> None:
        self._told_s = time.monotonic()
        troubles = [self._reason] * (self._state is not RigState.STOPPED)
        troubles += [
            text for text in self.warnings.values() if self._reason not in text or not self._reason
        ]
        sentences = [text[0].upper() + text[1:].rstrip(".") + "." for text in troubles if text]
        if self._state is RigState.FAULT:
            sentences.append("Put that right, and then press Start.")
        hint = "Press Start to go on." * (self._state is RigState.STOPPED)
        rows = {"Episode": str(self._episode)} | self.figures
        if self._told_s > self._judged_s + _VERDICT_S:
            self._judged_s, verdict = self._told_s, self.history.verdict(self._steps)
            is_news = verdict and verdict.code not in (Code.TOO_SHORT, Code.FAULT)
            self._verdict = str(verdict) if is_news else ""
        self._facts.show(rows, self._verdict, hint, trouble=" ".join(sentences))
        if found := self.findings:
            self._controller.visible = True
            rows = {
                "Swing frequency": f"{found.swing_freq_rad_s:.1f} rad/s",
                "Coupling": f"{found.coupling:.2f}",
                "Balance offset": f"{math.degrees(found.balance_offset_rad):+.1f}°",
                "Delay": f"{found.delay_s * 1e3:.0f} ms",
                "Damping": f"{found.damping_per_s:.1f} /s",
            }
            self._found.show(rows, "What the policy has worked out about the rig:")

    def _add_slider(self, name: str, dial: Gain) -> None:
        label, unit = _SHOWN.get(name, (name.removeprefix(GAIN_PREFIX), 1))
        shown, step = dial, 0.0
        if name in _SHOWN:
            low, high, step = math.ceil(dial.low * unit), math.floor(dial.high * unit), 1.0
            value = min(max(round(dial.default * unit), low), high)
            shown = replace(dial, default=value, low=low, high=high)

        def act(value: float) -> None:
            self._remote.set_dial(name, min(max(value / unit, dial.low), dial.high))

        self._sliders[name] = self.page.add_slider(label, shown, act, step), unit

    def _add_push(self, dial: Gain) -> None:
        strength = replace(dial, default=abs(dial.default), low=0)
        slider = self.page.add_slider("Push (rad/s)", strength, lambda _: None, 0.5)

        def push(side: int) -> None:
            self._remote.push(side * min(max(slider.value, 0), dial.high))

        self.page.add_buttons("Push to the", {"Left": partial(push, 1), "Right": partial(push, -1)})
