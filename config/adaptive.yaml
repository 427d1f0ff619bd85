# The contract of `robust`. `furuta train` learns one policy for all rigs, which works its rig out.
control_freq_hz: 50
obs_history_len: 4
adaptive: true
