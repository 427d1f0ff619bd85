"""The example's driver, whose state a test can watch in the file that `port` names."""

import math
import os
import time

from my_driver import MyRig


class Watched(MyRig):
    """The file's first byte is 1 while the motor is on, and its second once the pendulum stands."""

    def __init__(self, port):
        super().__init__()
        self.file, self.born_s = os.open(port, os.O_WRONLY | os.O_CREAT), self.time_s

    def write(self, volts):
        super().write(volts)
        os.pwrite(self.file, b"11" if math.cos(self.pendulum) < -0.99 else b"1", 0)

    def stop(self):
        super().stop()
        os.pwrite(self.file, b"0", 0)


class Breaking(Watched):
    """Its link breaks as the pendulum rises, in every copy. Only a new instance has a sound one."""

    def write(self, volts):
        if math.cos(self.pendulum) < 0:
            os.pwrite(self.file, b"x", 2)
        self.require_link()
        super().write(volts)

    def stop(self):
        if time.perf_counter() > self.born_s + 0.5:
            self.require_link()
        super().stop()

    def require_link(self):
        if os.fstat(self.file).st_size > 2:
            raise OSError("the link is broken")


class Hanging(Watched):
    def read(self):
        if math.cos(self.pendulum) < 0:
            time.sleep(60)
        return super().read()
