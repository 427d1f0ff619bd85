"""A stand-in for the calls of Quanser's SDK that its public examples show. It drives the twin.

It checks each buffer's type and length. The amplifier's state outlives a process, so it is kept in
the file that STAND_IN_QUBE names. Nobody has confirmed the watchdog, so this one does nothing.
"""

import math
import os
import time
from pathlib import Path

import numpy as np

from furuta_ros.contract import read_rig
from furuta_ros.sim.physics import Physics
from furuta_ros.sim.servo_motor import ServoMotor


class HILError(Exception):
    def get_error_message(self):
        return self.args[0]


def _checked(channels, count, buffer, kind):
    assert channels.dtype == np.uint32 and buffer.dtype == kind
    assert len(channels) == len(buffer) == count
    return channels.tolist()


class HIL:
    def __init__(self, card, identifier):
        model = os.environ["STAND_IN_MODEL"]
        if (card, identifier) != (f"qube_servo{model}_usb", "0"):
            raise HILError("The card was not found.")
        rig = read_rig(f"qube-servo-{model}")
        self._physics, self._motor = Physics(rig, 1), ServoMotor(rig, 1)
        self._motor.equip(0, rig)
        self._time_s, self._volts, self._is_enabled = time.perf_counter(), 0.0, False
        self._file = os.open(Path(os.environ["STAND_IN_QUBE"]), os.O_WRONLY | os.O_CREAT)

    def read_encoder(self, channels, count, buffer):
        assert _checked(channels, count, buffer, np.int32) == [0, 1]
        self._run()
        angles = self._physics.state[0, :2] + self._physics.state[0, 2:] * (
            time.perf_counter() - self._time_s
        )
        counts = np.rint(angles * [-1, 1] * 2048 / math.tau) + np.array([2**23 - 40, 500])
        buffer[:] = (counts + 2**23) % 2**24 - 2**23  # The arm's 24 bits wrap near its centre.

    def read_digital(self, channels, count, buffer):
        assert set(_checked(channels, count, buffer, np.int8)) <= {0, 1, 2}
        buffer[:] = 0

    def write_analog(self, channels, count, buffer):
        assert _checked(channels, count, buffer, np.float64) == [0] and abs(buffer[0]) <= 10
        self._volts = buffer[0]

    def write_digital(self, channels, count, buffer):
        assert _checked(channels, count, buffer, np.int8) == [0]
        self._is_enabled = bool(buffer[0])
        os.pwrite(self._file, b"%d" % self._is_enabled, 0)

    def watchdog_set_analog_expiration_state(self, channels, count, buffer):
        assert _checked(channels, count, buffer, np.float64) == [0] and not buffer[0]

    def watchdog_set_digital_expiration_state(self, channels, count, buffer):
        assert _checked(channels, count, buffer, np.int32) == [0] and not buffer[0]

    def watchdog_start(self, timeout_s):
        raise HILError("The function is not supported.")

    def close(self):
        os.close(self._file)

    def _run(self):
        if steps := int(1000 * (time.perf_counter() - self._time_s)):
            self._time_s += steps / 1000
            share = np.array([-self._volts / 10 * self._is_enabled])
            self._physics.drive(self._motor.effective(share, self._physics.state[:, 2]), steps)
