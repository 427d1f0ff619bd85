"""The launch arguments, which are also the nodes' parameters."""

import re
from typing import Literal

from pydantic import Field, field_validator

from furuta_ros.contract.keys import Keys
from furuta_ros.policy.arm_target import MAX_TARGET_RAD

GAIN_PREFIX = "gains."


class Arguments(Keys):
    """The launch arguments. Any key of the contract, and `gains.NAME`, may be given too."""

    policy: str = ""
    """A folder, `FILE.onnx`, `FILE.py:Class`, `module:Class`, `classical`, `external` or `none`."""
    config: str = ""
    """A preset or settings file. Default: `robust`, or a saved policy's own."""
    rig: str = ""
    """A rig file, or a published rig's name. Default: the policy's own rig, if it has one."""
    port: str = ""
    """The real rig's serial port. Default: the only candidate."""
    standalone: bool = False
    """Real rig only: the board runs `policy`, which was flashed into it, and the graph watches."""
    duration: float | None = Field(None, ge=0.1, le=86400)
    """Seconds an episode. Without `episodes`, run one and exit."""
    episodes: int | None = Field(None, ge=1, le=1_000_000)
    """Run this many episodes and exit."""
    reset: Literal["hold", "settle", "damped"] = "hold"
    """Between episodes: hold the arm, leave the motor off, or damp the pendulum and centre."""
    arm_target_rad: float = Field(0.0, ge=-MAX_TARGET_RAD, le=MAX_TARGET_RAD)
    """Where the arm goes while the pendulum stands. The policy node's can be set while it runs."""
    learn: bool = False
    """Start the learner."""
    learner: Literal["twin", "model-free"] | None = None
    """Learn in a twin that is fitted to the rig, as `learn` does unasked, or on the rig alone."""
    out: str = ""
    """The learner's folder. An existing run is continued."""
    record: str = ""
    """A new folder for a rosbag2 (MCAP) of the graph."""
    lockstep: bool = False
    """Twin only: advance when the action arrives, publish the clock, and repeat exactly."""
    seed: int = Field(0, ge=0, le=2**32 - 1)
    """Of the twin, of exploration and of the learner."""
    rviz: bool = False
    """Show the rig in RViz, through robot_state_publisher."""
    viewer: bool = False
    """Show the rig in MuJoCo's viewer."""
    network: bool = False
    """Open the graph to other machines. Anyone who can reach it can then move the motor."""
    namespace: str = ""
    """A namespace for all nodes, topics and services."""

    @field_validator("namespace")
    @classmethod
    def _check_namespace(cls, name: str) -> str:
        pattern = r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?"
        if name.strip("/") and not re.fullmatch(pattern, name, re.ASCII):
            raise ValueError("a ROS name holds only letters, digits and _, with no digit first")
        return name.strip("/")


class NodeParameters(Arguments):
    """The launch arguments, and what the launch itself tells a node."""

    wait_for: str = ""
    """Set by the launch: nodes, separated by commas, that should be up before the first sample."""
