"""The page itself: what it shows, and the buttons and sliders that its owner puts on it."""

import html
import math
import queue
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import viser

from furuta_ros.contract import RigParams
from furuta_ros.dashboard.plots import Traces
from furuta_ros.dashboard.scene import RigScene
from furuta_ros.dashboard.server import Server
from furuta_ros.policy import Gain
from furuta_ros.recordings.csv_log import csv_lines
from furuta_ros.recordings.recording import Recording, Table, Trajectory

FRAME_S = 1 / 25
_PLOT_S = 0.2
_GOODBYE_S, _DRAG_S = 0.5, 0.5


class Status(NamedTuple):
    """The line in the bar."""

    text: str
    tone: str = "off"
    """`on` while the motor is, `off`, `fault`, `gap` where a recording has no picture, or `silent`
    if the picture is not live."""


class Facts:
    """Sentences and a table of named values. Whatever they hold is shown as plain text."""

    def __init__(self, gui: viser.GuiApi, is_fixed: bool = False) -> None:
        """One that `is_fixed` keeps its height, so that nothing below it moves."""
        self._class = "facts fixed" if is_fixed else "facts"
        self._handle = gui.add_html("")
        self.show({})

    def show(self, rows: Mapping[str, str], *notes: str, trouble: str = "") -> None:
        parts = [f'<p class="trouble">{html.escape(trouble)}</p>'] if trouble else []
        parts += [f"<p>{html.escape(note)}</p>" for note in notes if note]
        parts += [
            f"<div><span>{html.escape(name)}</span><span>{html.escape(value)}</span></div>"
            for name, value in rows.items()
        ]
        content = f'<section class="{self._class}">{"".join(parts)}</section>'
        if content != self._handle.content:
            self._handle.content = content


class Slider:
    """A slider that ends up on the true value, but is left alone while somebody moves it."""

    def __init__(
        self, gui: viser.GuiApi, label: str, dial: Gain, step: float, act: Callable[[float], None]
    ) -> None:
        """`act` hears only of changes that a user makes, and in the server's thread."""
        low, high = float(dial.low), float(dial.high)
        step = step or 10.0 ** math.floor(math.log10(high - low or 1) - 2)
        self.value = float(dial.default)
        """Set it to the true value."""
        self._handle = gui.add_slider(
            label, low, high, step, self.value, hint=dial.description or None
        )
        self._moved_s: float | None = None

        async def on_update(event: viser.GuiEvent[Any]) -> None:
            if event.client and math.isfinite(value := self._handle.value):
                self._moved_s, self.value = time.monotonic(), min(max(value, low), high)
                act(self.value)

        self._handle.on_update(on_update)

    def settle(self) -> None:
        handle: Any = self._handle
        if self._moved_s and time.monotonic() < self._moved_s + _DRAG_S:
            return
        if (
            self._moved_s
        ):  # An older value may have crossed the user's, and viser sends only changes.
            self._moved_s, handle.value = None, self.value + handle.step
        if handle.value != self.value:
            handle.value = self.value


class Page:
    """One page. What a user asks for on it is done in `refresh`, in the owner's own thread."""

    def __init__(self, rig: RigParams, port: int, has_actions: bool = True) -> None:
        self._server = Server(port)
        self.address, self.gui = self._server.address, self._server.viser.gui
        self.scene = RigScene(self._server.viser, rig)
        self._requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._button, self._plotted_s, self._drawn_s = "", 0.0, 0.0
        self._sliders: list[Slider] = []
        self._last_minute: Callable[[], Recording] | None = None
        panel = self.gui.add_panel()
        self.plots = panel.add_tab("Plots")
        with self.plots:
            self._traces = Traces(self.gui, has_actions, rig.arm_limit_deg or 360)
        panel.dock_left()
        panel.set_width(380)
        panel.expand()
        self.gui.main_panel.dock_right()
        self.gui.main_panel.set_width(350)

    @property
    def is_watched(self) -> bool:
        return bool(self._server.viser.get_clients())

    def put_in_bar(self, label: str, act: Callable[[], None]) -> None:
        """The button that is always in view. `act` is called at once, in another thread."""
        self._button, self._server.on_button = label, act

    def add_buttons(self, label: str, acts: Mapping[str, Callable[[], None]]) -> Any:
        """A row of buttons."""
        group = self.gui.add_button_group(label, list(acts))

        async def on_click(_: Any) -> None:
            self._requests.put(acts[group.value])

        group.on_click(on_click)
        return group

    def add_slider(
        self, label: str, dial: Gain, act: Callable[[float], None], step: float = 0.0
    ) -> Slider:
        """A slider. `act` hears only of changes that a user makes."""
        slider = Slider(self.gui, label, dial, step, lambda x: self._requests.put(partial(act, x)))
        self._sliders.append(slider)
        return slider

    def add_csv_button(self, last_minute: Callable[[], Recording]) -> None:
        """The browser saves the file, so it lands on the user's computer even through ssh."""
        self._last_minute = last_minute

        def send(client: viser.ClientHandle) -> None:
            if file := self._csv_file():
                client.send_file_download(
                    file["name"], file["text"].encode(), save_immediately=True
                )
            else:
                self.notify("There are no samples to save yet.")

        async def on_click(event: viser.GuiEvent[Any]) -> None:
            if event.client:
                self._requests.put(partial(send, event.client))

        self.gui.add_button("Save the last minute as CSV").on_click(on_click)

    def notify(self, words: str) -> None:
        """Say why a button has done nothing."""
        for client in self._server.viser.get_clients().values():
            client.add_notification("", words, auto_close_seconds=6)

    def refresh(
        self, status: Callable[[], Status], window: Callable[[], Table], end_s: float | None = None
    ) -> None:
        """Call it often. `window` gives the samples to plot, up to `end_s` or else the last."""
        while not self._requests.empty():
            self._requests.get()()
        for slider in self._sliders:
            slider.settle()
        if (now_s := time.monotonic()) < self._drawn_s + 0.75 * FRAME_S:
            return
        self._drawn_s = now_s
        self._server.bar = status()._asdict() | {"button": self._button, "beat": now_s}
        if not self.is_watched:
            return
        if len((shown := Trajectory.of(window())).actions):
            self.scene.pose(*(float(angle[-1]) for angle in shown.samples[1:3]))
        if now_s > self._plotted_s + _PLOT_S and (end_s or len(shown.actions)):
            self._plotted_s = now_s
            self._traces.show(shown, end_s or shown.samples.time_s[-1])

    def close(self, last_words: str) -> None:
        """Open pages keep the last picture, greyed out, and the last minute for saving."""
        file = self._csv_file() if self.is_watched else None
        self._server.bar = Status(last_words, "silent")._asdict() | {"file": file}
        if self.is_watched:
            time.sleep(_GOODBYE_S)
        self._server.close()

    def _csv_file(self) -> dict[str, str] | None:
        recording = self._last_minute and self._last_minute()
        if not (recording and (recording.episodes or recording.pauses)):
            return None
        text = "".join(csv_lines(recording, holds_notes=True))
        return {"name": time.strftime("furuta-%Y%m%d-%H%M%S.csv"), "text": text}
