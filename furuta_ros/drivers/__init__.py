"""The serial link to a real rig, and its protocols."""
