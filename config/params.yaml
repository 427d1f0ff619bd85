# A ROS parameter file. Copy it, change it, and give it to a launch:
#
#   furuta launch sim params_file:=params.yaml
#
# It takes any launch argument, any key of the contract, and a controller's gains. What the command
# itself gives comes first. Paths count from the folder that you launch in.

/**:                     # For every node. Parameters of other packages may stand here too.
  ros__parameters:
    policy: classical    # Or adaptive, robust, a folder, FILE.onnx or FILE.py:Class.
    duration: 10         # Seconds an episode. Leave it out to run until Ctrl-C.
    # rig: my_rig.yaml

policy:                  # A node's own section comes before `/**`.
  ros__parameters:
    arm_target_rad: 0.0
    # gains:
    #   NAME: 1.0

hardware_driver:         # Only `real` has this node, so `sim` skips the section.
  ros__parameters:
    port: /dev/ttyUSB0
