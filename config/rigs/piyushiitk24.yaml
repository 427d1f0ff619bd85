# The rig that Piyushiitk24 has published on GitHub, from its author's description.
# An inertia that was not published is worked out from the geometry. Each key that is not listed
# here has the stock rig's value.
format_version: 1
arm_length_m: 0.19
pendulum_mass_kg: 0.012
pendulum_com_m: 0.0877
pendulum_inertia_kg_m2: 1.0e-5
