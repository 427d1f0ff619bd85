"""The controller that Quanser's courses teach, in volts: energy swing-up, and then state feedback.

    furuta eval examples/qube_classic.py:QubeClassic --config examples/qube_classic.yaml \
        --rig qube-servo-2 --no-randomize

Its gains are those that ran on a real QUBE-Servo 2 at the Max Planck Institute for Intelligent
Systems, 250 times a second.
"""

import numpy as np

FILTER_RAD_S = 50.0
MOST_VOLTS = 3.0


class QubeClassic:
    def __init__(self, contract):
        self.period_s, self.full_volts = 1 / contract.control_freq_hz, contract.max_voltage_v
        self.lagged = None

    def reset(self, ended=None):
        if ended is None:
            self.lagged = None
        elif self.lagged is not None:
            self.lagged[:, ended] = np.nan

    def __call__(self, observations):
        arm, theta = observations.motor_pos, observations.theta
        arm_speed, speed = self.speeds(np.array([arm, theta]))
        balance = 2 * arm - 35 * theta + 1.5 * arm_speed - 3 * speed

        energy_j = 0.015186 * (1 + np.cos(theta)) + 1.6641e-5 * speed**2  # 0 hanging at rest.
        push = 50 * (energy_j - 0.030) * np.sign(-speed * np.cos(theta))
        swing_up = 1.615 * np.clip(push, -6, 6)

        volts = np.where(np.abs(theta) < np.radians(20), balance, swing_up)
        return np.clip(volts, -MOST_VOLTS, MOST_VOLTS) / self.full_volts

    def speeds(self, angles):
        """Each angle's speed, from how far it is ahead of a copy that lags behind it."""
        lagged = angles if self.lagged is None else self.lagged
        lagged = np.where(np.isnan(lagged), angles, lagged)
        lead = (angles - lagged + np.pi) % (2 * np.pi) - np.pi  # θ wraps round at hanging.
        self.lagged = lagged + self.period_s * FILTER_RAD_S * lead
        return FILTER_RAD_S * lead
