"""The host's side of LowLevelServer, the sketch that the reference rig comes with."""
