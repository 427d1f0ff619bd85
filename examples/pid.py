"""Balance with two PID loops: `furuta eval examples/pid.py:Pid --gain kp=3`.

The inner loop holds the pendulum at a target angle. The outer loop leans that target towards the
centre, which brings the arm back there. Its integral makes up for a sensor that reads a little off.
"""

import numpy as np

from furuta_ros.policy import Gain, SwingUp


class Pid:
    kp = Gain(2.6, 0, 20, "Action for each rad of the pendulum's error.")
    kd = Gain(0.2, 0, 2, "Action for each rad/s of the pendulum's speed.")
    arm_kp = Gain(0.04, 0, 1, "Lean for each rad of the arm's angle.")
    arm_ki = Gain(0.03, 0, 1, "Lean for each rad·s of the arm's angle.")
    arm_kd = Gain(0.016, 0, 1, "Lean for each rad/s of the arm's speed.")

    def __init__(self, contract, rig):
        self.period_s = 1 / contract.control_freq_hz
        self.swing_up = SwingUp(contract, rig)

    def reset(self, ended=None):
        """Forget the integrals of the rigs that `ended` picks, or of all."""
        self.integral = 0.0 if ended is None else np.where(ended, 0.0, self.integral)

    def __call__(self, observations):
        arm, theta = observations.motor_pos, observations.theta
        is_near_upright = np.abs(theta) < 0.5
        self.integral = np.where(is_near_upright, self.integral + arm * self.period_s, 0.0)
        lean = (
            self.arm_kp * arm + self.arm_ki * self.integral + self.arm_kd * observations.motor_vel
        )
        balance = self.kp * (lean - theta) - self.kd * observations.pendulum_vel
        return np.where(is_near_upright, balance, self.swing_up(observations)[:, 0])
