# Quanser's QUBE-Servo 2, from the maker's public description. It has a DC motor, so only its
# geometry applies: this is its arm and pendulum on a stepper.
# An inertia that was not published is worked out from the geometry. Each key that is not listed
# here has the stock rig's value.
format_version: 1
arm_length_m: 0.085
pendulum_mass_kg: 0.024
pendulum_com_m: 0.0645
pendulum_inertia_kg_m2: 3.33e-5
