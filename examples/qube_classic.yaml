# The contract of qube_classic.py.
control_freq_hz: 250
action_mode: voltage
max_voltage_v: 3
max_velocity_rad_s: 20
episode_length_s: 10
