import io
import threading
import time

import numpy as np
import pytest

from furuta_ros.contract.rig_file import RigParams
from furuta_ros.drivers.firmware.build import firmware_image
from furuta_ros.emulator.bench import Bench
from furuta_ros.emulator.chip import Chip
from furuta_ros.emulator.realtime import Terminal, serve


class EmulatedRig:
    """What `furuta emulate` runs, in a thread, so that a test can watch it and cause faults."""

    def __init__(self, link, images, pendulum_rad, rig_keys):
        self.link, self.chip = link, Chip(images)
        self.bench = Bench(self.chip, RigParams(**rig_keys))
        self.bench.state[1] = pendulum_rad
        self._terminal, self._log = Terminal(link), io.StringIO()
        self._wall_s = []
        arguments = (self.chip, self.bench, self._terminal, 600, self._log, self._note_time)
        self._thread = threading.Thread(target=serve, args=arguments)
        self._thread.start()

    def true_states(self):
        """The log: row i holds the time, α, φ and `enabled` after i + 1 ms."""
        return np.loadtxt(self._log.getvalue().splitlines()[1:], delimiter=",")

    def time_ms_at(self, wall_s):
        """The emulated time at a reading of `time.time()`."""
        return int(np.searchsorted(self._wall_s, wall_s))

    def _note_time(self, *_):
        self._wall_s.append(time.time())

    def ms_until_off(self, start_ms):
        """Emulated time until the driver is disabled and the arm at rest, if that is soon."""
        self._wait_until(start_ms + 400)
        _, arm_rad, _, enabled = self.true_states()[start_ms : start_ms + 400].T
        busy = (enabled == 1) | (np.abs(arm_rad - arm_rad[-1]) > 0.001)
        return int(np.flatnonzero(busy).max(initial=-1)) + 1

    def steady_the_pendulum(self):
        """Damp it as a hand would, for longer than its rest takes to be noticed."""
        step = self.bench.step

        def damped(data):
            self.bench.state[3] *= 0.98
            return step(data)

        self.bench.step = damped
        self._wait_until(self.bench.time_ms + 1500)
        self.bench.step = step

    def unplug(self):
        if self._thread.is_alive():
            while self._thread.is_alive():
                self.bench.time_ms = 10**9  # Past its duration.
                self._thread.join(0.1)
            self._terminal.close()
            self.chip.close()

    def _wait_until(self, time_ms):
        while self.bench.time_ms <= time_ms:
            assert self._thread.is_alive()
            time.sleep(0.02)


@pytest.fixture
def emulated_rig(tmp_path):
    """Starts a rig on the serial port `.link`, with our firmware unless an image is given."""

    rigs = []

    def make(image=None, pendulum_rad=0.0, **rig_keys):
        link = tmp_path / f"nano-{len(rigs)}"
        rigs.append(EmulatedRig(link, [image or firmware_image()], pendulum_rad, rig_keys))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.unplug()
