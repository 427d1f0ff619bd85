"""The pendulum's equations, their linear form, and fitting them to motion. NumPy alone."""
