"""The contract: what a policy sees, does and is rewarded for. Its most used names are here."""

from furuta_ros.contract.faults import Fault, RigFault
from furuta_ros.contract.frame import Array, Sample
from furuta_ros.contract.observation import observation_fields
from furuta_ros.contract.rig_file import RigParams, accel_cap, check_pairing, read_rig, speed_cap
from furuta_ros.contract.scores import Scores
from furuta_ros.contract.settings import Contract
from furuta_ros.contract.transition import Transitions
