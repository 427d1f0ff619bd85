# The "tiny" rig of Armandpl/furuta on GitHub, from its author's figures. Its owner skips the lowest
# 30% of the duty cycle, which is taken for a dead band. The delay is an assumption.
format_version: 1
motor: dc
supply_v: 12
motor_resistance_ohm: 6.66
motor_kt_nm_a: 0.014
gear_ratio: 9.68
dead_band_v: 3.6
arm_inertia_kg_m2: 3.8e-5
arm_viscous_friction_nm_s: 5.0e-6
arm_counts_per_rev: 465
arm_limit_deg: none
arm_length_m: 0.057
pendulum_mass_kg: 0.016
pendulum_com_m: 0.08
pendulum_inertia_kg_m2: 3.4e-5
viscous_friction_nm_s: 1.0e-6
dry_friction_nm: 0
pendulum_counts_per_rev: 8192
max_velocity_rad_s: 20
motor_lag_s: 0
lag_below_s: 0
lag_above_s: 0
delay_s: 0.004
delay_below_s: 0.004
bias_spread_rad: 0.01
