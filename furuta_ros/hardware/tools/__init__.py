"""Tools for setting a rig up: building the firmware, flashing it and checking the wiring."""
