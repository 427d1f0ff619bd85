"""A driver class. Its rig is simulated, so it runs anywhere: put your own hardware in its place.

furuta run --driver examples/my_driver.py:MyRig --duration 10
"""

import math
import time


class MyRig:
    command = "voltage"  # Or "torque", or "speed".
    limit = 12.0  # The largest command, in V, N·m or rad/s.

    def __init__(self):
        self.time_s, self.volts = time.perf_counter(), 0.0
        self.arm = self.pendulum = self.arm_speed = self.speed = 0.0

    def read(self):
        """The time in s, and the angles of the arm and the pendulum in rad, from any zero."""
        while self.time_s < time.perf_counter():
            self.simulate(0.0005)
        count = math.tau / 4096
        return self.time_s, round(self.arm / count) * count, round(self.pendulum / count) * count

    def write(self, volts):
        self.volts = volts

    def stop(self):
        self.volts = 0.0

    def simulate(self, step_s):
        """A DC motor turns an arm of 70 mm, whose pendulum swings at 11 rad/s."""
        sin, cos = math.sin(self.pendulum), math.cos(self.pendulum)
        swing = sin * (self.arm_speed**2 * cos - 121) - 0.4 * self.speed
        push = 25 * self.volts - 6 * self.arm_speed - 0.3 * cos * swing
        push += self.speed * sin * (0.3 * self.speed - 0.7 * cos * self.arm_speed)
        accel = push / (1 + 0.35 * sin**2 - 0.26 * cos**2)
        self.arm_speed += step_s * accel
        self.speed += step_s * (swing - 0.86 * cos * accel)
        self.arm += step_s * self.arm_speed
        self.pendulum += step_s * self.speed
        self.time_s += step_s
