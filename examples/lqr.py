"""Balance with a linear-quadratic regulator (LQR): `furuta eval examples/lqr.py:Lqr`."""

import numpy as np

from furuta_ros.policy import Gain, LinearModel, SwingUp


class Lqr:
    arm_cost = Gain(0.02, 0.001, 1.0, "The cost of the arm's squared angle, beside 1 for θ².")

    def __init__(self, contract, rig):
        self.model = LinearModel(contract, rig)  # model.A and model.B include the rig's delay.
        self.swing_up = SwingUp(contract, rig)

    def __call__(self, observations):
        # The costs of the arm's angle, the pendulum's angle, and their two speeds.
        k = self.model.lqr(self.arm_cost, 1.0, 0.001, 0.0)
        balance = -self.model.state(observations) @ k.T
        is_near_upright = np.abs(observations.theta[:, None]) < 0.5
        return np.where(is_near_upright, balance, self.swing_up(observations))
