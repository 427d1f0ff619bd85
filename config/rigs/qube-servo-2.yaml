# Quanser's QUBE-Servo 2. The mass, kt, supply and counts are the maker's. The rest was fitted by
# `furuta identify` to recordings that the Max Planck Institute for Intelligent Systems published
# (Data-Science-in-Mechanical-Engineering/vision-based-furuta-pendulum, MIT licence).
# Sources put the stops at 110° to 137°, so measure yours, and give it as arm_limit_deg.
format_version: 1
motor: dc
supply_v: 10
motor_resistance_ohm: 9.74
motor_kt_nm_a: 0.042
dead_band_v: 0.1
arm_inertia_kg_m2: 9.14e-5
arm_viscous_friction_nm_s: 8.0e-5
arm_dry_friction_nm: 3.8e-4
arm_spring_nm_rad: 1.6e-3
arm_counts_per_rev: 2048
arm_length_m: 0.0836
pendulum_mass_kg: 0.024
pendulum_com_m: 0.061
pendulum_inertia_kg_m2: 2.98e-5
viscous_friction_nm_s: 1.2e-7
dry_friction_nm: 1.1e-4
pendulum_counts_per_rev: 2048
max_velocity_rad_s: 20
motor_lag_s: 0
lag_below_s: 0
lag_above_s: 0
delay_s: 0.005
delay_below_s: 0.004
bias_spread_rad: 0.01
