"""The page of a running rig, whether a graph or a command runs it."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from furuta_ros.analysis.verdict import Code, NextSteps, judge_history
from furuta_ros.contract import Fault
from furuta_ros.contract.faults import Recovery, without_centring_advice
from furuta_ros.contract.frame import is_upright, theta_of
from furuta_ros.dashboard.page import Facts, Page, Slider, Status
from furuta_ros.dashboard.plots import WINDOW_S, add_learning_curve
from furuta_ros.policy import Gain
from furuta_ros.policy.adaptive.controller import Findings
from furuta_ros.policy.controller import GAIN_PREFIX
from furuta_ros.policy.setup import Setup
from furuta_ros.recordings.history import LAST_MINUTE_S, History
from furuta_ros.recordings.recording import Recording
from furuta_ros.recordings.tick import Activity, RigState, Tick
from furuta_ros.sim.twin_rig import with_dial

_SILENCE_S = 1.0
_FACTS_S, _VERDICT_S = 0.5, 3.0
_MAX_EPISODES = 2000
_DEGREES = math.degrees(1)
# For each dial that is no gain: its label, and what turns its value into the label's unit.
_SHOWN = {
    "arm_target_rad": ("Arm target (°)", _DEGREES),
    "sim.pendulum_com_m": ("Centre of mass (mm)", 1000),
    "sim.delay_s": ("Delay (ms)", 1000),
    "sim.tilt_left_rad": ("Tilt (°)", _DEGREES),
}
_STATES = {
    RigState.RESETTING: "Waiting for the pendulum to hang still",
    RigState.READY: "Waiting for the policy",
    RigState.STOPPED: "Stopped",
    RigState.FAULT: "Fault",
}
_ACTIVITIES = {
    Activity.CHECKING: "Checking the wiring",
    Activity.PARKING: "Parking the arm",
    Activity.AWAITING_LIFT: "Lift the pendulum upright, and hold it still",
}
_CENTRE = "Centre the arm by hand, and press Is centred. The rig then starts again."


Order = tuple[str, float]
"""What the page asks of the rig: `stop`, `start`, `reset`, `centred`, `push` or a dial's name,
and a value."""


class LivePage:
    """Tell it what the rig does, and call `work` often."""

    def __init__(
        self, port: int, setup: Setup, steps: NextSteps | None, obey: Callable[[Order], None]
    ) -> None:
        """Without `steps` it gives no verdict. `obey` may not wait, and may be in any thread."""
        period_s = 1 / setup.contract.control_freq_hz
        self.history = History(Recording.of_setup(setup), period_s, LAST_MINUTE_S)
        self.figures: dict[str, str] = {}
        """More rows for the table of facts, by label."""
        self.findings: Findings | None = None
        self.warnings: dict[str, str] = {}
        """What is wrong, by who says so."""
        self.activity = Activity.USUAL
        self.awaits_learner = False
        """Each episode waits for a learner, which is there."""
        self._rig, self._obey, self._steps = setup.rig, obey, steps
        self._tick: Tick | None = None
        self._heard_s: deque[float] = deque(maxlen=round(1 / period_s))
        self._verdict, self._judged_s, self._told_s, self._alive_s = "", 0.0, 0.0, 0.0
        self._sliders: dict[str, tuple[Slider, float]] = {}
        self._is_reopening = self._has_ended = False
        self._scores: deque[tuple[int, float]] = deque(maxlen=_MAX_EPISODES)
        self._curve: Any = None
        self.page = page = Page(setup.rig, port)
        page.put_in_bar("Stop", partial(obey, ("stop", 0)))
        self._notes = Facts(page.gui, is_fixed=True)
        self._run = page.add_buttons("Run", {"Start": self._start, "Reset": self._reset})
        self._centring = page.add_buttons("The arm", {"Is centred": self._confirm_centre})
        self._centring.visible = False
        self._twin = page.gui.add_folder("The twin", visible=False)
        self._controller = page.gui.add_folder("The controller", visible=False)
        page.add_csv_button(self.history.recording)
        self._facts, self._found = Facts(page.gui), Facts(page.gui)

    def hear(self, tick: Tick) -> None:
        """Take a tick's status. Its sample goes to `history`."""
        self.history.add_status(tick)
        self._tick, self._is_reopening = tick, self._is_reopening and self._is_held
        self._heard_s.append(time.monotonic())
        self.keep_alive()

    def keep_alive(self) -> None:
        """The rig is still there, though it may have nothing new to say."""
        self._alive_s = time.monotonic()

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
            slider.value = round(value * unit, 9)
            if (rig := with_dial(self._rig, name, value)) != self._rig:
                self._rig = rig
                self.page.scene.draw(rig)

    def add_episode(self, number: int, upright_fraction: float) -> None:
        """Add a point to the learning curve."""
        if self._curve is None:
            with self.page.plots:
                self._curve = add_learning_curve(self.page.gui)
        self._scores.append((number, 100 * upright_fraction))
        self._curve.data = tuple(np.array(self._scores, dtype=float).T)

    def work(self) -> None:
        """Call it often."""
        self.page.refresh(self._status, partial(self.history.newest, WINDOW_S))
        if self.page.is_watched and time.monotonic() > self._told_s + _FACTS_S:
            self._tell_facts()

    def close(self, last_words: str) -> None:
        self._has_ended, self._judged_s = True, -math.inf
        self._tell_facts()
        self.page.close(last_words)

    @property
    def is_live(self) -> bool:
        return time.monotonic() < self._alive_s + _SILENCE_S

    @property
    def is_motor_on(self) -> bool:
        return bool(self.is_live and self._tick and self._tick.engaged)

    @property
    def _is_held(self) -> bool:
        return bool(self._tick and self._tick.state in (RigState.STOPPED, RigState.FAULT))

    def _start(self) -> None:
        if self._is_held:
            self._obey(("start", 0))
        else:
            self.page.notify("The rig is not stopped. Reset begins a new episode.")

    def _reset(self) -> None:
        if self._is_held:
            self.page.notify("The rig is stopped. Press Start to go on.")
        elif self.activity:
            self.page.notify(f"The rig is still {self.activity}.")
        else:
            self._obey(("reset", 0))

    def _confirm_centre(self) -> None:
        self._is_reopening = True
        self._obey(("centred", 0))

    def _status(self) -> Status:
        if not (tick := self._tick):
            return Status("Waiting for the rig")
        if not self.is_live and self._is_reopening:
            return Status("Connecting, and waiting for the pendulum to hang still. Motor off.")
        if not self.is_live:
            return Status("Not live: the rig node is silent.", "silent")
        doing = _STATES.get(tick.state, "Swinging up")
        if tick.state is RigState.READY and self.awaits_learner:
            doing = "The learner is practising"
        doing = _ACTIVITIES.get(self.activity, doing) if tick.state is RigState.RESETTING else doing
        if tick.state is RigState.RUNNING:
            theta = theta_of(self.history.newest(0.5)["pendulum"])
            doing = "Balancing" if len(theta) and is_upright(theta).all() else doing
        motor = "on" if tick.engaged else "off"
        tone = "fault" if tick.state is RigState.FAULT else motor
        return Status(f"{doing}. Motor {motor}.", tone)

    def _rows(self, tick: Tick) -> dict[str, str]:
        rows, latency_s = {"Episode": str(tick.episode)}, self.history.newest(1.0)["latency"]
        if not self._rig.has_stepper:
            rows["Motor"] = f"DC, {self._rig.supply_v:g} V" if self._rig.supply_v else "Brushless"
        if span_s := self._heard_s and self._heard_s[-1] - self._heard_s[0]:
            rows["Rate"] = f"{(len(self._heard_s) - 1) / span_s:.0f} Hz"
        if np.isfinite(latency_s).any():
            rows["Latency"] = f"{1e3 * np.nanmedian(latency_s):.1f} ms"
        return rows | {"Missed ticks": str(tick.missed_ticks)} | self.figures

    def _tell_facts(self) -> None:
        self._told_s = time.monotonic()
        tick = self._tick or Tick(None, 0.0)
        needs_centring = self.activity is Activity.NEEDS_CENTRING
        self._centring.visible, self._run.visible = needs_centring, not needs_centring
        if self._steps and self._told_s > self._judged_s + _VERDICT_S:
            self._judged_s, verdict = self._told_s, judge_history(self.history, self._steps)
            is_news = verdict and verdict.code not in (Code.TOO_SHORT, Code.FAULT)
            self._verdict = str(verdict) if is_news else ""
        troubles = [] if tick.state is RigState.STOPPED else [without_centring_advice(tick.reason)]
        troubles += [w for w in self.warnings.values() if not tick.reason or tick.reason not in w]
        if needs_centring and not (
            (fault := Fault.of_reason(tick.reason)) and fault.recovery is Recovery.CENTRE
        ):
            troubles.append(f"the arm's zero is doubtful: {Fault.ZERO_DOUBTFUL.cause}")
        sentences = [text[0].upper() + text[1:].rstrip(".") + "." for text in troubles if text]
        self._notes.show(
            {}, self._verdict, trouble=" ".join(filter(None, [self._advice(tick), *sentences]))
        )
        self._facts.show(self._rows(tick))
        if found := self.findings:
            rows = {
                "Swing frequency": f"{found.swing_freq_rad_s:.1f} rad/s",
                "Coupling": f"{found.coupling:.2f}",
                "Balance offset": f"{math.degrees(found.balance_offset_rad):+.1f}°",
                "Delay": f"{found.delay_s * 1e3:.0f} ms",
                "Damping": f"{found.damping_per_s:.1f} /s",
            }
            self._found.show(rows, "What the policy has worked out about the rig:")

    def _advice(self, tick: Tick) -> str:
        """What to press. It comes first, so that it is always in view."""
        fault = Fault.of_reason(tick.reason)
        if self._has_ended or not self._is_held or (fault and fault.recovery is Recovery.RELAUNCH):
            return ""
        if self.activity is Activity.NEEDS_CENTRING:
            return (
                f"Put right what follows. {_CENTRE}"
                if fault and not fault.asks_for_centring
                else _CENTRE
            )
        return "Put right what follows, and press Start." if fault else "Press Start to go on."

    def _add_slider(self, name: str, dial: Gain) -> None:
        label, unit = _SHOWN.get(name, (name.removeprefix(GAIN_PREFIX), 1))
        shown, step = dial, 0.0
        if name in _SHOWN:
            low, high, step = math.ceil(dial.low * unit), math.floor(dial.high * unit), 1.0
            value = min(max(round(dial.default * unit), low), high)
            shown = replace(dial, default=value, low=low, high=high)

        def act(value: float) -> None:
            self._obey((name, min(max(value / unit, dial.low), dial.high)))

        self._sliders[name] = self.page.add_slider(label, shown, act, step), unit

    def _add_push(self, dial: Gain) -> None:
        strength = replace(dial, default=abs(dial.default), low=0)
        slider = self.page.add_slider("Push (rad/s)", strength, lambda _: None, 0.5)

        def push(side: int) -> None:
            self._obey(("push", side * min(max(slider.value, 0), dial.high)))

        self.page.add_buttons("Push to the", {"Left": partial(push, 1), "Right": partial(push, -1)})
