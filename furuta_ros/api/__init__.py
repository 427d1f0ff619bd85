"""What the commands do, as functions. They print nothing, and raise `UserError` on a mistake.

docs/api.md lists them. Each imports what is heavy, such as torch or MuJoCo, only when it is called.
"""

from furuta_ros.analysis.intervals import Interval
from furuta_ros.analysis.tracking import Tracking, tracking
from furuta_ros.api.comparing import compare
from furuta_ros.api.policies import Evaluation, evaluate, export_policy, load_policy
from furuta_ros.api.recordings import Identification, export_recording, identify, load_recording
from furuta_ros.api.rig import run
from furuta_ros.api.training import Training, TrainingPlan, plan_training, train
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.recordings.recording import Recording
