"""The checks of `furuta doctor`."""
