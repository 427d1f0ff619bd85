# STMicroelectronics' STEVAL-EDUKIT01, from the maker's public description of the kit.
# An inertia that was not published is worked out from the geometry. Each key that is not listed
# here has the stock rig's value.
format_version: 1
arm_length_m: 0.1145
pendulum_mass_kg: 0.02065
pendulum_com_m: 0.1325
pendulum_inertia_kg_m2: 1.21e-4
viscous_friction_nm_s: 2.94e-5
dry_friction_nm: 1.3e-4
steps_per_rev: 3200
