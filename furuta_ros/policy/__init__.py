"""Controllers, and saved policies."""

from furuta_ros.contract.observation import Observations
from furuta_ros.model.linear_model import LinearModel
from furuta_ros.policy.arm_target import Aimed
from furuta_ros.policy.choice import choose_policy
from furuta_ros.policy.classical import SwingUp
from furuta_ros.policy.controller import Controller, Gain, Policy
from furuta_ros.policy.saved import load
