# Henrique Ferrolho's 3D-printed pendulum, whose values are the defaults of every key.
format_version: 1
