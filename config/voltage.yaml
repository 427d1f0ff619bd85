# The action is a DC motor's voltage, so it needs a rig that has one, such as qube-servo-2.
control_freq_hz: 50
obs_history_len: 4
action_mode: voltage
max_velocity_rad_s: 20
